package containmenttest

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/containment/containment/internal/oracle"
)

// patience is how long a call of Go code may take before it is announced.
const patience = 2 * time.Second

// A caller makes the calls of one run. Its zero value suits Go code.
type caller struct {
	command *command      // nil for Go code
	places  oracle.Places // for the command
	started bool
	stage   string // what is being tried, in words
	calls   int
	err     error // why the run must end; no call is made once it is set
}

// call calls the code under test. The call stays on the caller's goroutine, where it may
// use t.Fatal, so it cannot be abandoned. One that takes long is announced on standard
// error, because the log of a test is lost when go test gives up on it.
//
// If onHang is not nil, it runs after the announcement, and ends before call does.
func (c *caller) call(describe func() Finding, onHang, call func()) {
	switch {
	case c.err != nil:
	case c.command != nil:
		c.callCommand(describe, call)
	default:
		watch(patience, call, func() {
			fmt.Fprintf(os.Stderr, "containmenttest: this call has not returned after %v, and may hang\n%s\n", patience, describe().details())
			if onHang != nil {
				onHang()
			}
		})
	}
}

func (c *caller) callCommand(describe func() Finding, call func()) {
	cmd := c.command
	if c.err = context.Cause(cmd.ctx); c.err == nil && !c.started && cmd.Start != nil {
		c.err = cmd.Start(c.places)
	}
	if c.err != nil {
		return
	}
	if c.started = true; cmd.Progress != nil {
		cmd.Progress(c.stage, c.calls)
	}
	c.calls++
	watch(cmd.Timeout, call, func() {
		c.err = fmt.Errorf("this call has not returned after %v: %w\n%s", cmd.Timeout, context.DeadlineExceeded, describe().details())
		if cmd.Hung != nil {
			cmd.Hung()
		}
	})
	if c.err == nil {
		c.err = context.Cause(cmd.ctx)
	}
}

// stop ends the process of a command.
func (c *caller) stop() {
	if c.started && c.command.Stop != nil {
		c.command.Stop()
	}
	c.started = false
}

// watch runs call, and also late if call takes longer than a limit that is not zero. It
// returns once both have.
func watch(limit time.Duration, call, late func()) {
	if limit > 0 {
		done := make(chan struct{})
		timer := time.AfterFunc(limit, func() {
			defer close(done)
			late()
		})
		defer func() {
			if !timer.Stop() {
				<-done
			}
		}()
	}
	call()
}
