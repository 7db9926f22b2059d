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
	root, err := walk.OpenBase(base)
	if err != nil {
		return Trace{Err: fault.Path("check", base, err)}
	}
	var t Trace
	var shared strings.Builder
	_, err = root.Contains(path, walk.Options{Visit: func(p *walk.Position, s walk.Step) error {
		at := p.Abs()
		if (s.Target != "" || s.Failed) && s.Component != "." && s.Component != ".." {
			at = filepath.Join(at, s.Component)
		}
		t.Steps = append(t.Steps, Step{s.Component, share(&shared, at), s.Target, p.Inside()})
		return nil
	}})
	t.Err = fault.Path("check", path, err)
	// A walk with no root tells a path that lands outside from one that fails there.
	if end, err := walk.Path(path, walk.Options{Shares: root.Shares}); err == nil {
		t.Resolved = end.Abs()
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
// are quoted. In a step, a path of more than 256 bytes is cut to its end, and a
// component or a target to its start.
func (t Trace) String() string {
	var b strings.Builder
	for _, s := range t.Steps {
		side := "outside"
		if s.Inside {
			side = "inside"
		}
		fmt.Fprintf(&b, "%-7s  %-12s  %s", side, fault.QuoteShort(s.Component), quoteEnd(s.At))
		if s.Target != "" {
			fmt.Fprintf(&b, " -> %s", fault.QuoteShort(s.Target))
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

// quoteEnd keeps the output linear in the length of the path that was explained.
func quoteEnd(path string) string {
	const most = 256
	if len(path) <= most {
		return fault.Quote(path)
	}
	end := path[len(path)-most:]
	return "..." + fault.Quote(end[max(0, strings.IndexByte(end, filepath.Separator)):])
}
