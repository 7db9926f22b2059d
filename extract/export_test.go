package extract

import (
	"os"

	"github.com/containment/containment/internal/confine"
)

// TrySetModTime lets the tests see whether this system can date a link.
var TrySetModTime = confine.TrySetModTime

// Retry is the loop that waits for a passing error to end.
var Retry = confine.Retry

// OnStep makes hook run before each step of publishing, until restore is called.
func OnStep(hook func() error) (restore func()) {
	old := beforeStep
	beforeStep = hook
	return func() { beforeStep = old }
}

// OnFlush makes hook run in place of the sync of each entry, until restore is called.
func OnFlush(hook func(*os.File) error) (restore func()) {
	old := flushFile
	flushFile = hook
	return func() { flushFile = old }
}

// BatchAfter sets how many entries come before the first batch, until restore is called.
func BatchAfter(entries int) (restore func()) {
	old := batchAfter
	batchAfter = entries
	return func() { batchAfter = old }
}

// CanWriteBatches lets the tests see whether this system has batches.
var CanWriteBatches = confine.CanWriteBatches
