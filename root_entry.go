package containment

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// Mkdir makes a directory. perm may hold only the bits 0o777 and fs.ModeDir, which
// is ignored, so the mode of another directory can be passed as it is.
func (r *Root) Mkdir(name string, perm fs.FileMode) error {
	return fault.Path("mkdir", name, r.dir().Mkdir(name, perm))
}

// MkdirAll makes a directory and any parents that it lacks. It takes perm as
// [Root.Mkdir] does. The whole name is checked first, so one that is refused leaves
// nothing behind, and "missing/../dir" is fs.ErrNotExist.
//
// If a parent is a dangling link, MkdirAll makes the link's target. If name itself
// is a dangling link, the error is fs.ErrExist, as it is from os.MkdirAll.
func (r *Root) MkdirAll(name string, perm fs.FileMode) error {
	return fault.Path("mkdir", name, r.dir().MkdirAll(name, perm))
}

// MkdirParents makes the directories that are missing above the file name, so that
// [Root.Put] can write it. It takes perm as [Root.Mkdir] does.
//
// Use it in place of MkdirAll(path.Dir(name)), which cleans the name and never sees its
// last component. MkdirParents checks the whole name first, and makes nothing if Put
// would refuse it as escaping, invalid or reserved, or because it ends in a slash. Like
// Put it follows a final link. What it has made survives a crash, and stays if Put fails.
func (r *Root) MkdirParents(name string, perm fs.FileMode) error {
	return fault.Path("mkdir", name, r.dir().MkdirParents(name, perm))
}

// Remove removes a file, a link or an empty directory. A name whose last
// component is "." or ".." is refused: with [ErrIsRoot] for the root, with
// [ErrEscapes] outside it, and otherwise with [ErrInvalidName].
func (r *Root) Remove(name string) error {
	return fault.Path("remove", name, r.dir().AtRemovable(name, func(e confine.Entry) error {
		if err := checkSlash(name, e); err != nil {
			return err
		}
		return confine.WhileBusy(e.Remove)
	}))
}

// RemoveAll removes name and all below it, following no link. It succeeds if
// name does not exist, and refuses what [Root.Remove] refuses. It removes what
// it can, and returns the first error.
//
// Unlike os.RemoveAll, it never enters a mount. A volume that is mounted at or below
// name keeps its files, and the error is EBUSY. A temporary directory (see [IsTemporary])
// is removed even if it holds read-only directories, since no method could unlock those.
func (r *Root) RemoveAll(name string) error {
	remove := confine.Entry.RemoveAll
	if IsTemporary(filepath.Base(name)) {
		remove = confine.Entry.ForceRemoveAll
	}
	err := confine.WhileBusy(func() error { return r.dir().AtRemovable(name, remove) }) // One wait serves all files.
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fault.Path("removeall", name, err)
}

// Rename moves oldname to newname, as os.Rename does. For either name, it
// refuses what [Root.Remove] refuses.
//
// On Windows, it waits up to two seconds for a file that somebody holds open, as
// RenameNew, Remove, RemoveAll and Put do. If the file stays open, [HTTPStatus] answers 409.
func (r *Root) Rename(oldname, newname string) error {
	return r.rename(oldname, newname, confine.Entry.Rename)
}

// RenameNew is [Root.Rename] for a newname that must not be taken, even by a link
// or an empty directory: else it fails with fs.ErrExist. Of concurrent calls for one
// newname, exactly one succeeds.
//
// It works for files and directories on Linux, macOS and Windows. Where the system
// or the file system cannot do it in one step, as on the BSDs, NFS and 9p, it changes
// nothing and fails with errors.ErrUnsupported. Where the file system ignores letter
// case, a change of case alone is fs.ErrExist on Linux, and may succeed on macOS and
// Windows. Use Rename for that.
func (r *Root) RenameNew(oldname, newname string) error {
	return r.rename(oldname, newname, confine.Entry.RenameNew)
}

func (r *Root) rename(oldname, newname string, move func(from, to confine.Entry) error) error {
	return fault.Link("rename", oldname, newname, r.dir().AtMovable(oldname, func(from confine.Entry) error {
		return r.dir().AtMovable(newname, func(to confine.Entry) error {
			if err := checkSlash(oldname, from); err != nil {
				return err
			}
			// "new/" names a directory: one that is there, or the one being moved.
			if err := checkSlash(newname, to); sys.IsServerFault(err) {
				return err
			} else if err != nil {
				if err := checkSlash(newname, from); err != nil {
					return err
				}
			}
			return move(from, to)
		})
	}))
}

// Link makes newname a hard link to oldname. If that is a symbolic link, so is
// newname.
func (r *Root) Link(oldname, newname string) error {
	err := r.dir().At(oldname, confine.KeepFinal, func(from confine.Entry) error {
		return r.dir().At(newname, confine.KeepFinal, func(to confine.Entry) error {
			if err := cmp.Or(checkSlash(oldname, from), checkNewSlash(newname, to)); err != nil {
				return err
			}
			return from.Link(to)
		})
	})
	return fault.Link("link", oldname, newname, r.dir().BlameRoot(err))
}

// Symlink makes newname a link to oldname. Any target is stored; it is following
// the link that is checked.
func (r *Root) Symlink(oldname, newname string) error {
	err := r.dir().At(newname, confine.KeepFinal, func(e confine.Entry) error {
		if err := checkNewSlash(newname, e); err != nil {
			return err
		}
		return e.Symlink(oldname)
	})
	return fault.Link("symlink", oldname, newname, r.dir().BlameRoot(err))
}

// checkSlash demands that e be a directory if name ends in a slash. The slash is
// never passed on, because some systems follow a link for it.
func checkSlash(name string, e confine.Entry) error {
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
func checkNewSlash(name string, e confine.Entry) error {
	if !pathtext.EndsInSlash(name) {
		return nil
	}
	_, err := e.Lstat()
	return cmp.Or[error](err, syscall.EEXIST)
}
