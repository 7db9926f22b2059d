package confine

import (
	"cmp"
	"errors"
	"io/fs"
	"syscall"

	"github.com/containment/containment/internal/sys"
)

// dirToEmpty is a directory whose entries are being removed.
type dirToEmpty struct {
	name string
	id   sys.ID
	left []string
}

// RemoveAll removes e and all below it, and returns the first error. It enters no mount.
func (e Entry) RemoveAll() error { return e.removeAll(false) }

// ForceRemoveAll is RemoveAll for a tree in which the owner may lack permissions.
func (e Entry) ForceRemoveAll() error { return e.removeAll(true) }

// removeOrList removes e or, if it is a directory with entries, enters and lists it.
func (e Entry) removeOrList(force bool) (Entry, *dirToEmpty, error) {
	err := e.Remove()
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return Entry{}, nil, nil
	}
	if !e.mayEnterAfter(err) {
		return Entry{}, nil, err
	}
	if force {
		e.unlock()
	}
	inside, dir, err := e.list()
	if err == ErrNeedsResolve || errors.Is(err, syscall.ENOTDIR) { //nolint:errorlint // It is never wrapped.
		return Entry{}, nil, e.Remove() // The entry is no directory, or no longer one.
	}
	if err != nil {
		return Entry{}, nil, err
	}
	info, err := inside.Lstat() // Unlike fstat, this proves that ".." can be taken.
	var names []string
	if err == nil {
		names, err = dir.Readdirnames(-1)
	}
	if err != nil {
		inside.close()
		return Entry{}, nil, err
	}
	return inside, &dirToEmpty{e.name, info.ID, names}, nil
}

// mayEnterAfter reports whether e, which could not be removed, is known to be no mount
// point. rmdir answers EBUSY for one, and never that it has entries. But it checks
// permissions first, so any other answer leaves the question open.
func (e Entry) mayEnterAfter(failed error) bool {
	if errors.Is(failed, fs.ErrExist) || errors.Is(failed, syscall.EBUSY) {
		return errors.Is(failed, fs.ErrExist)
	}
	mounted, err := e.IsMountPoint()
	return err == nil && !mounted
}

// unlock gives the owner of a directory what it takes to empty it. If that fails, so may the removal.
// It cannot go by the mode, since CIFS does not show there that a directory is read-only.
func (e Entry) unlock() {
	if info, err := e.Lstat(); err == nil && info.Kind == sys.Directory {
		_ = e.Chmod(info.Perm | 0o700)
	}
}

// firstLasting keeps the first error of a removal. That an entry has gone is none.
func firstLasting(first, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return first
	}
	return cmp.Or(first, err)
}
