package containment

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// Mkdir makes a directory. perm may hold only the bits 0o777.
func (r *Root) Mkdir(name string, perm fs.FileMode) error {
	return fault.Path("mkdir", name, r.mkdir(name, perm))
}

func (r *Root) mkdir(name string, perm fs.FileMode) error {
	if perm&^fs.ModePerm != 0 {
		return errPerm
	}
	return r.at(name, keepFinal, func(e sys.Entry) error { return e.Mkdir(perm) })
}

// MkdirAll makes a directory and any parents that it lacks, at the target of a
// dangling link too. The whole name is checked first, so one that is refused
// leaves nothing behind; "missing/../dir" does not exist.
func (r *Root) MkdirAll(name string, perm fs.FileMode) error {
	err := r.mkdir(name, perm)
	switch {
	case errors.Is(err, fs.ErrExist):
		// As with os.MkdirAll, a link that leads nowhere is simply in the way.
		fi, statErr := r.stat(name, followFinal)
		if statErr == nil && !fi.IsDir() {
			err = syscall.ENOTDIR
		} else if statErr == nil || errors.Is(statErr, fs.ErrPermission) {
			err = statErr
		}
	case errors.Is(err, fs.ErrNotExist):
		err = r.do(name, createTail, func(name string, how sys.How) error {
			if how&sys.Resolved == 0 {
				return sys.ErrWalk
			}
			return r.mkdirEach(name, perm)
		})
	}
	return fault.Path("mkdir", name, err)
}

// mkdirEach goes down a link-free name and makes what is missing.
func (r *Root) mkdirEach(name string, perm fs.FileMode) error {
	dir, err := r.tree.Entry(".", sys.Resolved)
	if err != nil {
		return err
	}
	defer func() { dir.Close() }()
	for component := range strings.SplitSeq(name, "/") {
		e := dir.Sibling(component)
		child, err := e.Child(".")
		if errors.Is(err, syscall.ENOENT) {
			if err = e.Mkdir(perm); err == nil || errors.Is(err, fs.ErrExist) {
				child, err = e.Child(".")
			}
		}
		if err != nil {
			return err
		}
		dir.Close()
		dir = child
	}
	return nil
}

// Remove removes a file, a link or an empty directory. A name whose last
// component is "." or ".." is refused: with [ErrIsRoot] for the root, with
// [ErrEscapes] outside it, and otherwise with [ErrInvalidName].
func (r *Root) Remove(name string) error {
	return fault.Path("remove", name, r.atOwnEntry(name, func(e sys.Entry) error {
		if err := checkSlash(name, e); err != nil {
			return err
		}
		return e.Remove()
	}))
}

// RemoveAll removes name and all below it, following no link. It succeeds if
// name does not exist, and refuses what [Root.Remove] refuses. It removes what
// it can, and returns the first error.
func (r *Root) RemoveAll(name string) error {
	err := r.atOwnEntry(name, sys.Entry.RemoveAll)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fault.Path("removeall", name, err)
}

// Rename moves oldname to newname, as os.Rename does. For either name, it
// refuses what [Root.Remove] refuses.
func (r *Root) Rename(oldname, newname string) error {
	return fault.Link("rename", oldname, newname, r.atOwnEntry(oldname, func(from sys.Entry) error {
		return r.atOwnEntry(newname, func(to sys.Entry) error {
			if err := checkSlash(oldname, from); err != nil {
				return err
			}
			// "new/" names a directory: one that is there, or the one being moved.
			if checkSlash(newname, to) != nil {
				if err := checkSlash(newname, from); err != nil {
					return err
				}
			}
			return from.Rename(to)
		})
	}))
}

// Link makes newname a hard link to oldname. If that is a symbolic link, so is
// newname.
func (r *Root) Link(oldname, newname string) error {
	return fault.Link("link", oldname, newname, r.at(oldname, keepFinal, func(from sys.Entry) error {
		return r.at(newname, keepFinal, func(to sys.Entry) error {
			if err := cmp.Or(checkSlash(oldname, from), checkNewSlash(newname, to)); err != nil {
				return err
			}
			return from.Link(to)
		})
	}))
}

// Symlink makes newname a link to oldname. Any target is stored; it is following
// the link that is checked.
func (r *Root) Symlink(oldname, newname string) error {
	return fault.Link("symlink", oldname, newname, r.at(newname, keepFinal, func(e sys.Entry) error {
		if err := checkNewSlash(newname, e); err != nil {
			return err
		}
		return e.Symlink(oldname)
	}))
}

// atOwnEntry is at for operations that take an entry away. By a name that ends
// in "." or "..", they would take away a directory that it does not spell.
func (r *Root) atOwnEntry(name string, op func(sys.Entry) error) error {
	if pathtext.EndsInEntry(name) {
		return r.at(name, keepFinal, op)
	}
	w, err := r.locate(name)
	switch {
	case err == nil && w.AtRoot():
		return ErrIsRoot
	case err == nil, errors.Is(err, ErrUnresolved), errors.Is(err, ErrSymlink):
		return pathtext.ErrDotEntry
	}
	return err
}

// checkSlash demands that e be a directory if name ends in a slash. The slash is
// never passed on, because some systems follow a link for it.
func checkSlash(name string, e sys.Entry) error {
	if !pathtext.EndsInSlash(name) {
		return nil
	}
	info, err := e.Lstat()
	if err == nil && info.Kind != sys.Directory {
		return syscall.ENOTDIR
	}
	return err
}

// checkNewSlash refuses a slash after the name for a new link, as Linux does.
func checkNewSlash(name string, e sys.Entry) error {
	if !pathtext.EndsInSlash(name) {
		return nil
	}
	_, err := e.Lstat()
	return cmp.Or[error](err, syscall.EEXIST)
}
