//go:build !(linux || darwin || freebsd || netbsd || openbsd) || containment_portable

package confine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

// An Entry is one name in an open directory. os.Root cannot be told not to
// follow a link, so each method that opens looks first, and afterwards checks
// that it got what it saw. A link is ErrNeedsResolve.
type Entry struct {
	top   *os.Root // the tree
	dir   *os.Root
	owned bool
	file  *os.File // the file that list has opened, if any
	path  string   // leads from top to dir; empty, or with a final slash
	name  string
}

// close releases the directory.
func (e Entry) close() {
	if e.owned {
		_ = e.dir.Close()
		_ = e.file.Close() // Closing a nil file does nothing.
	}
}

// sibling returns another entry of the same directory, valid until e is closed.
func (e Entry) sibling(name string) Entry {
	e.owned, e.name = false, name
	return e
}

// result turns os.Root's refusal of a link that was swapped in into ErrNeedsResolve. That
// is ELOOP if the link was swapped out again before it could be read.
func (e Entry) result(err error) error {
	if err == nil {
		return nil
	}
	// The error is not exported. An absolute name yields it without a system call.
	_, escapes := e.top.Open("/")
	if err = fault.StripPath(err); errors.Is(err, fault.StripPath(escapes)) || errors.Is(err, syscall.ELOOP) {
		return ErrNeedsResolve
	}
	return err
}

func (e Entry) lstat() (fs.FileInfo, sys.Kind, error) {
	fi, err := e.stdLstat()
	if err != nil {
		return nil, sys.Missing, e.result(err)
	}
	return fi, sys.KindOf(fi), nil
}

// Lstat describes the entry.
func (e Entry) Lstat() (sys.Info, error) {
	fi, _, err := e.lstat()
	if err != nil {
		return sys.Info{}, err
	}
	return sys.InfoOf(fi), nil
}

// enter opens e as a directory, and returns the entry "." in it.
func (e Entry) enter() (Entry, error) {
	seen, kind, err := e.lstat()
	switch {
	case err != nil:
		return Entry{}, err
	case kind == sys.Symlink:
		return Entry{}, ErrNeedsResolve
	case kind != sys.Directory:
		return Entry{}, syscall.ENOTDIR
	}
	dir, err := e.dir.OpenRoot(e.name)
	if err != nil {
		return Entry{}, changedUnderStd(err)
	}
	got, err := dir.Stat(".")
	if err == nil && !os.SameFile(got, seen) {
		err = ErrNeedsResolve
	}
	if err != nil {
		_ = dir.Close()
		return Entry{}, e.result(err)
	}
	return Entry{top: e.top, dir: dir, owned: true, path: e.path + e.name + "/", name: "."}, nil
}

// list is enter for a directory that is to be read. Closing the entry closes the file.
func (e Entry) list() (Entry, *os.File, error) {
	inside, err := e.enter()
	if err != nil {
		return Entry{}, nil, err
	}
	dir, err := inside.dir.Open(".")
	if err != nil {
		inside.close()
		return Entry{}, nil, e.result(err)
	}
	inside.file = dir
	return inside, dir, nil
}

// parent leaves it to the caller to find the directory by name, since an os.Root
// cannot climb.
func (Entry) parent(sys.ID) (Entry, error) { return Entry{}, ErrNeedsResolve }

func (e Entry) open(req Request) (*os.File, int64, error) {
	seen, kind, err := e.lstat()
	switch {
	case errors.Is(err, fs.ErrNotExist) && req.Flag&os.O_CREATE != 0:
		// O_EXCL never follows a link, so it cannot create through one.
		f, err := e.dir.OpenFile(e.name, req.Flag|os.O_EXCL, req.Perm)
		if errors.Is(err, fs.ErrExist) && !req.Exclusive() {
			err = ErrNeedsResolve
		}
		return f, 0, e.result(err)
	case err != nil:
		return nil, 0, err
	case req.Exclusive():
		return nil, 0, syscall.EEXIST
	case kind == sys.Symlink && req.Flag&ONoFollow != 0:
		return nil, 0, syscall.ELOOP
	case kind == sys.Symlink:
		return nil, 0, ErrNeedsResolve
	case req.Want.refuses(kind):
		return nil, 0, NotRegular(kind)
	case req.Want == WantDirectory && kind != sys.Directory:
		return nil, 0, syscall.ENOTDIR
	case kind == sys.Directory && req.Flag&(os.O_WRONLY|os.O_RDWR|os.O_CREATE|os.O_TRUNC) != 0:
		return nil, 0, syscall.EISDIR
	}

	// Truncate only once the file is known to be the right one. That needs write
	// access, which Windows withholds from a file opened for appending.
	flag := req.Flag &^ os.O_CREATE
	truncate := flag&os.O_TRUNC != 0 && flag&(os.O_WRONLY|os.O_RDWR) != 0 && flag&os.O_APPEND == 0 && kind == sys.Regular
	if truncate {
		flag &^= os.O_TRUNC
	}
	f, err := e.dir.OpenFile(e.name, flag, 0)
	if errors.Is(err, fs.ErrNotExist) {
		err = ErrNeedsResolve
	}
	if errors.Is(err, syscall.ENXIO) {
		return nil, 0, fault.Wrap(fault.ErrNotRegular, err)
	}
	if err != nil {
		return nil, 0, e.result(err)
	}
	got, err := f.Stat()
	if err == nil && !os.SameFile(got, seen) {
		err = ErrNeedsResolve
	}
	if err == nil && truncate {
		err = f.Truncate(0)
	}
	if err != nil {
		_ = f.Close()
		return nil, 0, err
	}
	return f, got.Size(), nil
}

// create makes a new file, which os.Root names.
func (e Entry) create(_ string, perm fs.FileMode) (*os.File, error) {
	f, err := e.dir.OpenFile(e.name, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	return f, e.result(err)
}

// Readlink returns the text of a link.
func (e Entry) Readlink() (string, error) {
	target, err := e.dir.Readlink(e.name)
	return target, e.result(err)
}

// Mkdir makes a directory.
func (e Entry) Mkdir(perm fs.FileMode) error {
	if _, _, err := e.lstat(); err == nil {
		return syscall.EEXIST // Some systems would follow a link.
	} else if sys.IsServerFault(err) {
		return err
	}
	return e.result(e.dir.Mkdir(e.name, perm))
}

// Symlink makes a link. On Windows, the tree is where os.Root looks to see
// whether the target is a directory, and a target with forward slashes could not
// be followed.
func (e Entry) Symlink(target string) error {
	return e.result(e.top.Symlink(filepath.FromSlash(target), e.path+e.name))
}

// Link makes to a hard link to e.
func (e Entry) Link(to Entry) error { return e.result(e.top.Link(e.path+e.name, to.path+to.name)) }

// Rename moves e to to.
func (e Entry) Rename(to Entry) error {
	return e.whenIdle(to, func() error {
		if e.dir == to.dir {
			return e.result(e.dir.Rename(e.name, to.name))
		}
		return e.result(e.top.Rename(e.path+e.name, to.path+to.name))
	})
}

// renameAtomically gives the two directories to the system, since os.Root has no
// such method.
func (e Entry) renameAtomically(to Entry, how atomicRename) error {
	var dirs [2]*os.File
	for i, root := range [...]*os.Root{e.dir, to.dir} {
		dir, err := root.Open(".")
		if err != nil {
			return e.result(err)
		}
		defer func() { _ = dir.Close() }()
		dirs[i] = dir
	}
	return e.whenIdle(to, func() error { return renameAt(dirs[0].Fd(), e.name, dirs[1].Fd(), to.name, how) })
}

// Remove removes a file, a link or an empty directory.
func (e Entry) Remove() error { return e.result(e.dir.Remove(e.name)) }

// removeAll is not that of os.Root, which enters mounts.
func (e Entry) removeAll(force bool) error {
	inside, below, first := e.removeOrList(force)
	if below == nil {
		return firstLasting(nil, first)
	}
	_ = inside.file.Close() // Each level then holds one descriptor.
	for _, name := range below.left {
		first = firstLasting(first, inside.sibling(name).removeAll(force))
	}
	inside.close()
	return firstLasting(first, e.Remove())
}

// Lchown changes the owner, of a link too.
func (e Entry) Lchown(uid, gid int) error { return e.result(e.dir.Lchown(e.name, uid, gid)) }

// Chmod changes the mode.
func (e Entry) Chmod(mode fs.FileMode) error {
	if err := e.checkNoLink(); err != nil {
		return err
	}
	return e.result(e.dir.Chmod(e.name, mode))
}

// Chtimes changes the times that are not zero.
func (e Entry) Chtimes(atime, mtime time.Time) error {
	return e.result(e.dir.Chtimes(e.name, atime, mtime))
}

// syncDir makes the entries of the directory durable, where the system can.
func (e Entry) syncDir() error {
	if runtime.GOOS == "windows" {
		return nil // It cannot flush a directory that is open for reading.
	}
	dir, err := e.dir.Open(".")
	if err != nil {
		return e.result(err)
	}
	defer func() { _ = dir.Close() }()
	return Flush(dir)
}
