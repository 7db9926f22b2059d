package walk

import (
	"strings"
)

// A text is what is left of the input or of one link's target. It has at least
// one component.
type text struct {
	rest         string
	isInput      bool // the input itself, and no target
	isClientLink bool // the target of a link inside the root, which a client may have made
	endsJunction bool // the "." that marks where a junction has led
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
