package extract

import (
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
)

// A count gets one more goroutine for so many files that batches wrote. Those prove that
// other threads may use the tree. A helper starts by looking its directory up, so it
// gets none that lies deep.
const filesPerHelper, maxHelperDepth = 300, 4

// count fails if staged entries are missing.
func (d *destination) count() error {
	return patiently(min(d.batched/filesPerHelper, maxBatches), d.countWith)
}

func (d *destination) countWith(maxHelpers int) error {
	var (
		found   atomic.Int64
		failed  atomic.Pointer[error]
		helpers sync.WaitGroup
		busy    = make(chan struct{}, maxHelpers)
		below   func(dir string)
	)
	below = func(dir string) {
		err := walkBelow(d.home, dir, func(name string, e fs.DirEntry) (descend bool, _ error) {
			if found.Add(1); !e.IsDir() || strings.Count(dir, "/")+strings.Count(name, "/") >= maxHelperDepth {
				return true, nil
			}
			select {
			case busy <- struct{}{}:
				helpers.Go(func() {
					below(dir + "/" + name)
					<-busy
				})
				return false, nil
			default:
				return true, nil
			}
		})
		if err != nil {
			failed.Store(&err)
		}
	}
	below(d.staging)
	helpers.Wait()
	if err := failed.Load(); err != nil {
		return *err
	}
	// There can be more: macOS adds files of its own on some file systems.
	if found.Load() < int64(d.staged) {
		return errDisturbed
	}
	return nil
}
