package walk

import (
	"errors"
	"path/filepath"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// Base is a root directory that a program named by a path.
type Base struct {
	ID     sys.ID
	Real   string   // set by Locate, and always on Windows
	Shares []string // for Options
	path   string
}

// OpenBase finds path as the OS finds it. Every failure is ErrBadRoot.
func OpenBase(path string) (Base, error) {
	if err := pathtext.Check(path); err != nil {
		// Not wrapped: this is the program's mistake, not a client's bad name.
		return Base{}, fault.Because(fault.ErrBadRoot, err.Error())
	}
	info, err := sys.StatDir(path)
	if err != nil {
		return Base{}, fault.Wrap(fault.ErrBadRoot, err)
	}
	if !info.ID.Known() {
		return Base{}, errNoIdentity
	}
	b := Base{ID: info.ID, path: path}
	if onWindows {
		err = b.Locate()
		b.Shares = []string{Volume(path), Volume(b.Real)}
	}
	return b, err
}

// Locate finds the real path of the base.
func (b *Base) Locate() error {
	if b.Real != "" {
		return nil
	}
	if ProveReal(b.path) {
		b.Real = filepath.Clean(b.path)
		return nil
	}
	w, err := Path(b.path, Options{Trusted: true})
	if err == nil && w.Here().ID != b.ID {
		// A magic link into another mount namespace, say.
		err = errors.New("it has no path of its own")
	}
	if err != nil {
		return fault.Because(fault.ErrBadRoot, err.Error())
	}
	b.Real = w.Abs()
	return nil
}

// Origin returns the base as the start of a name. It must have been located.
func (b *Base) Origin() sys.Origin { return sys.At(b.path, b.Real) }
