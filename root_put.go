package containment

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"syscall"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// Put replaces a file with the content of src, atomically and durably: readers,
// and a restart after a crash, find the old content or the new. It writes where
// [Root.WriteFile] would, but to a new file, so other hard links keep the old
// content and the owner is the caller. An existing file's permission bits are
// kept; a new file gets perm, before the umask. Anything there that is not a
// regular file is [ErrNotRegular].
//
// The content goes first to a file named ".containment-*.tmp" in the same
// directory. A failure removes it and leaves the old content; a process that is
// killed may leave it behind. An error from syncing the directory comes after
// the new content is in place. On Windows, and where the directory cannot be
// read, only the file is synced.
func (r *Root) Put(name string, src io.Reader, perm fs.FileMode) error {
	return fault.Path("put", name, r.put(name, createFinal, src, perm))
}

// PutNew is [Root.Put] for a name that must not be taken, even by a link: else
// it fails with fs.ErrExist. Of concurrent calls for one name, exactly one
// succeeds. Except on Linux, the file system must support hard links.
func (r *Root) PutNew(name string, src io.Reader, perm fs.FileMode) error {
	return fault.Path("put", name, r.put(name, keepFinal, src, perm))
}

func (r *Root) put(name string, u use, src io.Reader, perm fs.FileMode) error {
	if perm&^fs.ModePerm != 0 {
		return errPerm
	}
	replace := u == createFinal
	return r.at(name, u, func(e sys.Entry) error {
		old, err := e.Lstat()
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err
		case pathtext.EndsInSlash(name) && (replace || pathtext.EndsInEntry(name)):
			return syscall.EISDIR
		case err != nil:
			return writeThenRename(e, src, perm, false, replace)
		case !replace:
			return syscall.EEXIST
		case old.Kind == sys.Symlink:
			return sys.ErrWalk
		case old.Kind != sys.Regular:
			return sys.NotRegular(old.Kind)
		}
		return writeThenRename(e, src, old.Perm.Perm(), true, true)
	})
}

// writeThenRename consumes src, so it never answers sys.ErrWalk. If exact is
// set, the umask does not apply to perm.
func writeThenRename(e sys.Entry, src io.Reader, perm fs.FileMode, exact, replace bool) error {
	temp := e.Sibling(confine.TempName())
	f, err := temp.Create(perm)
	if err != nil {
		return err
	}
	renamed := false
	defer func() { // Also when src panics.
		if !renamed {
			_ = f.Close()
			_ = temp.Remove()
		}
	}()

	if _, err := io.Copy(f, src); err != nil {
		return err
	}
	if exact {
		if err := f.Chmod(perm); err != nil {
			return err
		}
	}
	if err := cmp.Or(f.Sync(), f.Close()); err != nil {
		return err
	}
	if replace {
		err = temp.Rename(e)
	} else {
		err = temp.RenameNew(e)
	}
	if errors.Is(err, sys.ErrWalk) {
		return sys.ErrRaces
	}
	if err != nil {
		return err
	}
	renamed = true
	return e.SyncDir()
}
