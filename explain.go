package containment

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/walk"
)

// Trace is the record of one walk. It shows host paths, outside the root too,
// so it is for operators and not for clients.
type Trace struct {
	Steps    []Step
	Resolved string // where the path lands, inside or not; "" if it cannot be resolved
	Err      error  // what Check returns
}

// Step is one component of a path, or of the target of a link in it.
type Step struct {
	Component string
	At        string // the real path that the component names; for a link, the link's own
	Target    string // set for a link
	Inside    bool   // whether At is inside the root
}

// Explain is [Check] with every step recorded, to show which link led out.
func Explain(base, path string) Trace {
	var t Trace
	var shared strings.Builder
	w, err := walkUnder("check", base, path, func(w *walk.Position, s walk.Step) error {
		at := w.Abs()
		if (s.Target != "" || s.Failed) && s.Component != "." && s.Component != ".." {
			at = filepath.Join(at, s.Component)
		}
		t.Steps = append(t.Steps, Step{s.Component, share(&shared, at), s.Target, w.Inside()})
		return nil
	})
	if t.Err = err; w != nil && w.Landed {
		t.Resolved = w.Abs()
	}
	return t
}

// share returns a copy of s that overlaps earlier ones where it can, so that the
// steps down a deep path do not take up quadratic memory.
func share(b *strings.Builder, s string) string {
	if !strings.HasPrefix(b.String(), s) {
		if !strings.HasPrefix(s, b.String()) {
			b.Reset()
		}
		b.WriteString(s[b.Len():])
	}
	return b.String()[:len(s)]
}

// String returns a line for each step and then the verdict. Unprintable names
// are quoted.
func (t Trace) String() string {
	var b strings.Builder
	for _, s := range t.Steps {
		side := "outside"
		if s.Inside {
			side = "inside"
		}
		fmt.Fprintf(&b, "%-7s  %-12s  %s", side, fault.Quote(s.Component), fault.Quote(s.At))
		if s.Target != "" {
			fmt.Fprintf(&b, " -> %s", fault.Quote(s.Target))
		}
		b.WriteByte('\n')
	}
	if t.Resolved != "" {
		fmt.Fprintf(&b, "lands on %s\n", fault.Quote(t.Resolved))
	}
	if t.Err != nil {
		return b.String() + "refused: " + fault.StripPath(t.Err).Error()
	}
	return b.String() + "contained"
}
