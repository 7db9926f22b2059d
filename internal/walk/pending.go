package walk

import (
	"strings"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// A text is what is left of the input or of one link's target. It has at least
// one component.
type text struct {
	rest         string
	typed        bool // It is the input itself.
	untrusted    bool // It is the target of a link inside the root, met in a name.
	endsJunction bool // It is the "." that marks where a junction has led.
}

func (w *walker) push(t text) {
	if t.rest = strings.TrimLeft(t.rest, "/"); t.rest != "" {
		w.pending = append(w.pending, t)
	}
}

// next takes one component, and returns what is left of the text that it came from.
func (w *walker) next() (name string, from text) {
	last := len(w.pending) - 1
	from, w.pending = w.pending[last], w.pending[:last]
	name, rest, slash := strings.Cut(from.rest, "/")
	from.rest = rest
	w.push(from)
	w.Slash = w.Slash || slash && len(w.pending) == 0
	return name, from
}

// Windows may apply a ".." in a link's target to the path as it is spelled, or to
// the real path. The two differ if the ".." comes after another link in the same
// target, or climbs out of a junction, so both of those are refused.
var errAmbiguousOnWindows = fault.Because(syscall.EINVAL, `a ".." in the target of a link has two meanings`)

// beforeWindowsLink refuses the first case, and prepares for up to refuse the second.
func (w *walker) beforeWindowsLink(link sys.Info, from text) error {
	if !from.typed && pathtext.HasDotDot(from.rest) {
		return errAmbiguousOnWindows
	}
	if link.Junction && len(w.pending) > 0 {
		w.push(text{rest: ".", endsJunction: true})
	}
	return nil
}
