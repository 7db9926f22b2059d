//go:build !(linux || darwin || freebsd || netbsd || openbsd) || containment_portable

package sys

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// A Tree is an open directory, which an os.Root confines every call to. The
// caller must keep Close from racing with the other methods.
type Tree struct {
	root   *os.Root
	origin Origin
}

// OpenTree opens the directory at path, whose Origin locate finds.
func OpenTree(path string, locate func() (Origin, error)) (*Tree, error) {
	origin, err := locate()
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &Tree{root, origin}, nil
}

// Sub opens the directory name, which has no link in it, as a tree.
func (t *Tree) Sub(name, _ string) (*Tree, error) {
	e, err := t.Entry(name, Resolved)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	child, err := e.Child(".")
	if err != nil {
		return nil, err
	}
	return &Tree{child.dir, Origin{filepath.Join(t.origin.path, name)}}, nil
}

// Close closes the tree.
func (t *Tree) Close() { _ = t.root.Close() }

// Origin returns the tree's directory as the start of a walk.
func (t *Tree) Origin() Origin { return t.origin }

// Entry opens the directory that holds the last component of name.
func (t *Tree) Entry(name string, _ How) (Entry, error) {
	dir, last, err := split(name)
	if err != nil {
		return Entry{}, err
	}
	return descend(Entry{top: t.root, dir: t.root}, dir, last)
}

// Open opens name, and also returns the size of the file.
func (t *Tree) Open(name string, how How, req Request) (*os.File, int64, error) {
	e, err := t.Entry(name, how)
	if err != nil {
		return nil, 0, err
	}
	defer e.Close()
	return e.open(req)
}

// Stat describes name, if it can under the caller's spelling shown.
func (t *Tree) Stat(name string, how How, shown string, follow bool) (fs.FileInfo, error) {
	e, err := t.Entry(name, how)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	fi, kind, err := e.lstat()
	switch {
	case err != nil || !follow:
		return fi, err
	case kind == Symlink:
		return nil, ErrWalk
	case path.Base(shown) != e.name:
		if named, err := t.root.Stat(shown); err == nil && os.SameFile(named, fi) {
			return named, nil
		}
	}
	return fi, nil
}
