package confine

import (
	"io/fs"
	"sync/atomic"
)

// A Closer puts off releasing a resource until the calls that use it have
// returned. The zero Closer is closed.
type Closer struct {
	release *func() // a pointer, so that a struct with a Closer is comparable

	// state is twice the number of calls in progress, plus one after Close.
	state atomic.Int64
}

// Open makes the Closer usable. release runs once, after Close and the last call.
func (c *Closer) Open(release func()) { c.release = &release }

// Begin starts a call, or fails with fs.ErrClosed. End must follow its success.
func (c *Closer) Begin() error {
	for {
		state := c.state.Load()
		if state&1 != 0 || c.release == nil {
			return fs.ErrClosed
		}
		if c.state.CompareAndSwap(state, state+2) {
			return nil
		}
	}
}

// End finishes a call.
func (c *Closer) End() {
	if c.state.Add(-2) == 1 {
		(*c.release)()
	}
}

// Close refuses later calls. It may be called more than once.
func (c *Closer) Close() {
	if c.state.Or(1) == 0 && c.release != nil {
		(*c.release)()
	}
}
