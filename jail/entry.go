package jail

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

// maxDepth bounds the directories that RemoveAll holds open.
const maxDepth = 1024

var errTooDeep = fault.Because(syscall.ENAMETOOLONG, "the tree is more than 1024 directories deep; remove the deeper part first")

// MkdirAll makes a directory and any parents that it lacks. The whole path is
// judged first, so one that is refused leaves nothing behind. perm may hold only
// the bits 0o777 and fs.ModeDir, which is ignored.
func (j *Jail) MkdirAll(path string, perm fs.FileMode) error {
	return fault.Path("mkdir", path, j.do(path, useMkdir, func(files *containment.Root, name string) error {
		return files.MkdirAll(name, perm)
	}))
}

// MkdirParents makes the directories that are missing above path, so that [Jail.Put] can
// write there. The whole path is judged first: if Put would refuse it as outside the
// roots, read-only or denied, nothing is made. As with containment.Root's MkdirParents,
// the path is not cleaned, and the new directories are synced.
func (j *Jail) MkdirParents(path string, perm fs.FileMode) error {
	return fault.Path("mkdir", path, j.do(path, useParents, func(files *containment.Root, name string) error {
		return files.MkdirParents(name, perm)
	}))
}

// Remove removes a file, a link or an empty directory. It is judged by the entry
// itself, not by where a link leads. A root cannot be removed, nor can a
// directory or link through which one is reached: that is [ErrReadOnly] for a
// read-only root, and containment.ErrIsRoot for a writable one.
func (j *Jail) Remove(path string) error {
	return fault.Path("remove", path, j.do(path, useRemove, (*containment.Root).Remove))
}

// Rename moves oldpath to newpath as os.Rename does, also from one writable root
// to another on the same file system. For either path, it refuses what
// [Jail.Remove] refuses. Denied entries below a directory move with it, and stay
// denied. A rename that could uncover a denied path, or create one, is [ErrDenied].
//
// So with "config/prod.yml" in Deny, nothing is renamed from or to config. With
// "src/**/*.key", a directory moves within src, but not into it or out of it. In the
// same way, an ignore file with "*.key" keeps each directory in or out of the project.
func (j *Jail) Rename(oldpath, newpath string) error {
	r := request{jail: j}
	return fault.Link("rename", oldpath, newpath, r.rename(oldpath, newpath, (*containment.Root).Rename))
}

// RenameNew is [Jail.Rename] for a newpath that must not be taken, even by a link
// or an empty directory: else it fails with fs.ErrExist. Of concurrent calls for
// one newpath, exactly one succeeds. Where the system or the file system cannot do
// that in one step, it changes nothing and fails with errors.ErrUnsupported.
func (j *Jail) RenameNew(oldpath, newpath string) error {
	r := request{jail: j}
	return fault.Link("rename", oldpath, newpath, r.rename(oldpath, newpath, (*containment.Root).RenameNew))
}

// RemoveAll removes path and all below it, following no link. It succeeds if
// path does not exist, and refuses what [Jail.Remove] refuses. It removes
// nothing if anything below is read-only or denied, cannot be listed, or lies
// more than 1,024 directories deep. A denied entry that appears meanwhile stops
// it, and stays.
func (j *Jail) RemoveAll(path string) error {
	r := request{jail: j}
	emptied := false
	err := r.do(path, useRemove, func(files *containment.Root, name string) error {
		name, pass := strings.TrimSuffix(name, string(os.PathSeparator)), j.removeTree
		var done error
		if !emptied {
			// A doubtful directory is emptied while renames go on. The request then
			// starts over, to remove the directory itself.
			if dir := r.openAndAllowRenames(files, name); dir != nil {
				defer func() { _ = dir.Close() }()
				files, name, pass, emptied, done = dir, ".", j.removeBelow, true, sys.ErrChanged
			}
		}
		top := denyMatch{denies: r.ifKind, due: r.due}
		if err := pass(files, name, top, 0, func(*containment.Root, string) error { return nil }); err != nil {
			return err
		}
		return cmp.Or(pass(files, name, top, 0, (*containment.Root).Remove), done)
	})
	return fault.Path("removeall", path, unlessMissing(err))
}

// removeTree checks all that is below name, and calls op on each entry after
// those below it. RemoveAll runs it twice, first with an op that does nothing.
func (j *Jail) removeTree(parent *containment.Root, name string, m denyMatch, depth int, op operation) error {
	fi, err := parent.Lstat(name)
	switch {
	case err != nil:
	case fi.IsDir():
		err = j.removeBelow(parent, name, m, depth, op)
	case m.denies.file != nil:
		err = m.denies.file.refuse("an entry below it matches")
	}
	if err == nil {
		err = op(parent, name)
	}
	return unlessMissing(err)
}

func (j *Jail) removeBelow(parent *containment.Root, name string, m denyMatch, depth int, op operation) error {
	if m.denies.dir != nil {
		return m.denies.dir.refuse("an entry below it matches")
	}
	if depth > maxDepth {
		return errTooDeep
	}
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	origin, id, err := identify(dir, dir.Name())
	if err != nil {
		return err
	}
	// The decision has ruled out a root below the path, unless another process moved one there.
	switch held, err := j.policy.findHeld(id, origin); {
	case err != nil:
		return err
	case held != nil && held.root != nil:
		return errProtected(held.root)
	case held != nil:
		return errHoldsReadOnly
	}
	entries, err := dir.ReadDir(".")
	for i := 0; err == nil && i < len(entries); i++ {
		name := entries[i].Name()
		err = j.removeTree(dir, name, j.policy.deny.advance(m.due, name), depth+1, op)
	}
	return err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
