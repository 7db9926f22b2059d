//go:build !(linux || darwin || freebsd || netbsd || openbsd) || containment_portable

package confine

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/containment/containment/internal/sys"
)

// A tree is an open directory, to which an os.Root confines every call.
type tree struct {
	root *os.Root
	at   sys.Origin
}

func openTree(path string, at sys.Origin) (*tree, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &tree{root, at}, nil
}

// sub opens the directory name, following no link, as a tree.
func (t *tree) sub(name, _ string) (*tree, error) {
	e, err := t.entry(name, resolved)
	if err != nil {
		return nil, err
	}
	defer e.close()
	child, err := e.enter()
	if err != nil {
		return nil, err
	}
	return &tree{child.dir, sys.At("", filepath.Join(t.at.Real, name))}, nil
}

func (t *tree) close() { _ = t.root.Close() }

// origin is a path here, so it serves only while that leads to the tree.
func (t *tree) origin() (sys.Origin, error) {
	held, err := t.root.Stat(".")
	if err != nil {
		return t.at, err
	}
	found, err := os.Stat(t.at.Real)
	if sys.UnlessNameError(err) == nil && (err != nil || !os.SameFile(held, found)) {
		err = errMoved
	}
	return t.at, err
}

func (*tree) isDir(string, Mode) bool { return false }

// entry opens the directory that holds the last component of name.
func (t *tree) entry(name string, _ Mode) (Entry, error) {
	dir, last, err := split(name)
	if err != nil {
		return Entry{}, err
	}
	return descend(Entry{top: t.root, dir: t.root}, dir, last)
}

// open opens name, and also returns the size of the file.
func (t *tree) open(name string, mode Mode, req Request) (*os.File, int64, error) {
	e, err := t.entry(name, mode)
	if err != nil {
		return nil, 0, err
	}
	defer e.close()
	if req.Want.refuses(sys.Special) {
		req.Flag |= neverBlock // The flags can stay set, since a regular file ignores them.
	}
	f, size, err := e.open(req)
	if err == nil && mode&resolved != 0 {
		f = t.reopenAsTyped(f, req)
	}
	return f, size, err
}

// reopenAsTyped returns f, which was reached through a link, under the caller's name.
// Only opening it again can rename it, so it stays as it is if os.Root cannot follow
// that link, or if it is a FIFO or a device, for which a second open has effects.
func (t *tree) reopenAsTyped(f *os.File, req Request) *os.File {
	fi, err := f.Stat()
	if err != nil || sys.KindOf(fi) == sys.Special {
		return f
	}
	named, err := t.root.OpenFile(withoutSlash(req.Name), req.Flag&^(os.O_CREATE|os.O_EXCL|os.O_TRUNC), 0)
	if err != nil {
		return f
	}
	if got, err := named.Stat(); err == nil && os.SameFile(got, fi) {
		f, named = named, f
	}
	_ = named.Close()
	return f
}

// stat describes name, if it can under the caller's spelling typed.
func (t *tree) stat(name string, mode Mode, typed string, follow bool) (fs.FileInfo, error) {
	e, err := t.entry(name, mode)
	if err != nil {
		return nil, err
	}
	defer e.close()
	fi, kind, err := e.lstat()
	switch {
	case err != nil:
		return nil, err
	case kind == sys.Symlink && follow:
		return nil, ErrNeedsResolve
	}
	return statAsTyped(t.root, typed, fi, follow), nil
}
