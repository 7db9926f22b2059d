package main

import (
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/containment/containment/internal/fault"
)

func isTerminal(f *os.File) bool {
	fi, err := f.Stat()
	return err == nil && fi.Mode()&fs.ModeCharDevice != 0 && os.Getenv("TERM") != "dumb"
}

// progress is one line on a terminal that is rewritten as work goes on. Anywhere
// else it prints nothing.
type progress struct {
	console console
	last    time.Time
	shown   bool
}

// update shows what line returns, at most ten times a second.
func (p *progress) update(line func() string) {
	if !p.console.terminal || time.Since(p.last) < 100*time.Millisecond {
		return
	}
	p.last, p.shown = time.Now(), true
	// Line wrap is off meanwhile, so that one erase always clears it.
	_, _ = fmt.Fprintf(p.console.err, "\r\x1b[K\x1b[?7l%s\x1b[?7h", fault.QuoteShort(line()))
}

// clear erases the line. Call it before other output, and at the end.
func (p *progress) clear() {
	if p.shown {
		p.shown = false
		_, _ = fmt.Fprint(p.console.err, "\r\x1b[K")
	}
}
