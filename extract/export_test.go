package extract

import "github.com/containment/containment/internal/confine"

// TrySetModTime lets the tests see whether this system can date a link.
var TrySetModTime = confine.TrySetModTime

// Retry is the loop that waits for a scanner on Windows.
var Retry = retry

// OnStep makes hook run before each step of publishing, until restore is called.
func OnStep(hook func() error) (restore func()) {
	old := beforeStep
	beforeStep = hook
	return func() { beforeStep = old }
}

// BatchAfter sets how many entries come before the first batch, until restore is called.
func BatchAfter(entries int) (restore func()) {
	old := batchAfter
	batchAfter = entries
	return func() { batchAfter = old }
}

// CanWriteBatches lets the tests see whether this system has batches.
var CanWriteBatches = confine.CanWriteBatches
