package confine

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/containment/containment/internal/sys"
)

// WhileBusy is Retry for an op that fails on Windows while somebody holds a file open.
func WhileBusy(op func() error) error {
	return Retry(func(err error) bool { return errors.Is(err, sys.ErrBusy) }, op)
}

// Retry repeats op, for two seconds at most, while isPassing is true of its error. The
// pauses are random, so that calls which are in each other's way do not stay in step.
func Retry(isPassing func(error) bool, op func() error) error {
	const patience, longestPause = 2 * time.Second, 64 * time.Millisecond
	for waited, limit := time.Duration(0), time.Millisecond; ; limit = min(2*limit, longestPause) {
		if err := op(); err == nil || waited >= patience || !isPassing(err) {
			return err
		}
		pause := rand.N(limit) //nolint:gosec // Nothing depends on its being secret.
		time.Sleep(pause)
		waited += pause
	}
}
