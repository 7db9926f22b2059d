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

// call calls the code under test, unless the run must end.
func (c *caller) call(describe func() Finding, onHang, call func()) {
	switch {
	case c.err != nil:
	case c.command != nil:
		c.callCommand(describe, call)
	default:
		watch(describe, onHang, call)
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
	call()
	if cause := context.Cause(cmd.ctx); cause != nil {
		c.err = fmt.Errorf("%w\n%s", cause, describe().details())
	}
}

// stop ends the process of a command.
func (c *caller) stop() {
	if c.started && c.command.Stop != nil {
		c.command.Stop()
	}
	c.started = false
}

// watch makes a call, and announces it if it takes long. The call stays on the caller's
// goroutine, where it may use t.Fatal, so it cannot be abandoned. The message goes to
// standard error, because the log of a test is lost when go test gives up on it.
//
// If onHang is not nil, it runs after the announcement, and ends before watch does.
func watch(describe func() Finding, onHang, call func()) {
	announced := make(chan struct{})
	timer := time.AfterFunc(patience, func() {
		defer close(announced)
		f := describe()
		f.Mistake = fmt.Sprintf("containmenttest: this call has not returned after %v, and may hang", patience)
		fmt.Fprintln(os.Stderr, f)
		if onHang != nil {
			onHang()
		}
	})
	defer func() {
		if !timer.Stop() {
			<-announced
		}
	}()
	call()
}
