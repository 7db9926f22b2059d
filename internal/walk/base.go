package walk

import (
	"cmp"
	"path/filepath"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// A Base is the root of a walk.
type Base struct {
	sys.Info
	Path   string   // the path by which the program named the root
	Shares []string // the volumes that Path leads to on Windows

	origin    sys.Origin
	ancestors []sys.ID // the directories above, the parent first; found on first use
}

// errNoIdentity refuses a root that could not be told from other directories.
var errNoIdentity = fault.Because(fault.ErrBadRoot, "its file system does not number its files")

// OpenBase finds path as the OS finds it. Every failure is ErrBadRoot.
func OpenBase(path string) (Base, error) {
	if err := pathtext.Check(path); err != nil {
		// Wrapping err would make the program's mistake pass for a client's bad name.
		return Base{}, fault.Because(fault.ErrBadRoot, err.Error())
	}
	info, err := sys.StatDir(path)
	if err != nil {
		return Base{}, fault.BadRoot(err)
	}
	if !info.ID.Known() {
		return Base{}, errNoIdentity
	}
	b := Base{Info: info, Path: path, origin: sys.At(path, "")}
	if !sys.Descriptors { // Without descriptors, every lookup goes by the real path.
		_, err = b.RealPath()
	}
	if onWindows {
		b.Shares = []string{Volume(path), Volume(b.origin.Real)}
	}
	return b, err
}

// HeldBase returns a root that the caller holds open as origin.
func HeldBase(origin sys.Origin, path string, shares []string) (Base, error) {
	info, err := origin.Stat()
	if err != nil {
		return Base{}, new(walker).fail(err)
	}
	if !info.ID.Known() {
		return Base{}, errNoIdentity
	}
	return Base{Info: info, Path: path, Shares: shares, origin: origin}, nil
}

// Origin returns the directory of the base.
func (b *Base) Origin() sys.Origin { return b.origin }

// RealPath returns the path of the base without links. Every failure is ErrBadRoot.
func (b *Base) RealPath() (string, error) {
	if b.origin.Real != "" {
		return b.origin.Real, nil
	}
	path, ok := "", false
	if !b.origin.IsOpen() { // The path of a held root may lead elsewhere by now.
		path, ok = proveRealDir(b.Path)
	}
	if !ok {
		end, err := Path(b.Path, Options{Trusted: true})
		switch {
		case sys.IsServerFault(err):
			return "", fault.Wrap(fault.ErrBadRoot, err)
		case err != nil:
			return "", fault.Because(fault.ErrBadRoot, err.Error())
		case end.Here().ID != b.ID: // It may be a magic link into another mount namespace.
			return "", fault.Because(fault.ErrBadRoot, "it has no path of its own")
		}
		path = end.Abs()
	}
	switch {
	case b.origin.IsOpen():
		b.origin.Real = path
	case filepath.IsAbs(b.Path):
		b.origin = sys.At(path, path)
	default: // A relative path stays in use, since the directories above it may be closed.
		b.origin = sys.At(b.Path, path)
	}
	return path, nil
}

// recognizeRoot notices that the walk has come into the root from outside. It goes
// by identity, so a linked alias, a bind mount and another letter case all count.
func (w *walker) recognizeRoot() {
	if w.Inside() || !w.isRoot() {
		return
	}
	w.root = len(w.levels) - 1
	if w.isName {
		w.startAtRoot() // A name goes on from the root's own descriptor.
	}
}

func (w *walker) isRoot() bool { return w.Here().ID.Is(w.base.ID) && w.confirm(0) }

// checkAboveRoot returns ErrEscapes unless the position is an ancestor of the root.
func (w *walker) checkAboveRoot() error {
	if len(w.levels) == 1 { // The walk came here by ".." alone, or this is the top.
		return nil
	}
	if w.base.ancestors == nil {
		if err := w.base.findAncestors(); err != nil {
			return err
		}
	}
	for i, id := range w.base.ancestors {
		if id.Is(w.Here().ID) && w.confirm(i+1) {
			return nil
		}
	}
	return fault.ErrEscapes
}

// findAncestors climbs from the root as far as it may, or to the top, which is
// its own parent.
func (b *Base) findAncestors() error {
	for dir, id := b.origin, b.ID; ; dir = dir.Parent() {
		parent, err := dir.Parent().Stat()
		if err != nil || parent.ID == id && sys.SameDir(dir, dir.Parent()) {
			return sys.UnlessNameError(err)
		}
		id, b.ancestors = parent.ID, append(b.ancestors, parent.ID)
	}
}

// confirm reports whether the position is the directory that lies height levels
// above the root, given that their IDs are equal. IDs can repeat.
func (w *walker) confirm(height int) bool {
	here := w.origin()
	// Equal real paths settle it. Only the walk of a path knows all of its own.
	if !w.isName && !pathtext.HasDotDot(w.base.Path) && filepath.Clean(w.base.Path) == here.Real {
		return true
	}
	above := func() sys.Origin {
		dir := w.base.origin
		for range height {
			dir = dir.Parent()
		}
		return dir
	}
	if same, _ := sys.SameHandle(above(), here); same {
		return true
	}
	_, _ = w.base.RealPath() // This fills in origin.Real, unless the root has been moved.
	if !w.isName && w.base.origin.Real == here.Real {
		return true
	}
	same, err := sys.CompareDirs(above(), here)
	w.unsure = cmp.Or(w.unsure, sys.UnlessNameError(err))
	return same
}
