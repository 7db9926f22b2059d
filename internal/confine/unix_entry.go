//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package confine

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// An Entry is one name in an open directory. No method follows it: one that
// would have to returns ErrNeedsResolve.
type Entry struct {
	dir   int
	owned bool
	file  *os.File // owns dir, if it is set
	name  string
}

// close releases the directory.
func (e Entry) close() {
	if e.file != nil {
		_ = e.file.Close()
	} else if e.owned {
		sys.Release(e.dir)
	}
}

// sibling returns another entry of the same directory, valid until e is closed.
func (e Entry) sibling(name string) Entry { return Entry{dir: e.dir, name: name} }

// enter opens e as a directory, and returns the entry "." in it.
func (e Entry) enter() (Entry, error) {
	fd, err := e.open(sys.OSearch|unix.O_DIRECTORY, 0)
	return Entry{dir: fd, owned: err == nil, name: "."}, err
}

// list is enter for a directory that is to be read. Closing the entry closes the file.
func (e Entry) list() (Entry, *os.File, error) {
	fd, err := e.open(unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return Entry{}, nil, err
	}
	dir := os.NewFile(uintptr(fd), e.name)
	return Entry{dir: fd, file: dir, name: "."}, dir, nil
}

// parent returns the entry "." of the directory above e's. If that is not the
// directory id, something has been moved, and the error is ErrNeedsResolve.
func (e Entry) parent(id sys.ID) (Entry, error) {
	above, err := e.sibling("..").enter()
	if errors.Is(err, unix.ENOENT) {
		return Entry{}, ErrNeedsResolve
	}
	if err != nil {
		return Entry{}, err
	}
	if info, err := sys.Fstat(above.dir); err != nil || info.ID != id {
		above.close()
		return Entry{}, cmp.Or(err, ErrNeedsResolve)
	}
	return above, nil
}

// open opens the entry. If it is a link, the caller
// gets ErrNeedsResolve, or the OS's error if it asked for O_NOFOLLOW itself.
func (e Entry) open(flag int, perm fs.FileMode) (int, error) {
	fd, err := openNoFollow(e.dir, e.name, flag, perm)
	if flag&unix.O_CREAT != 0 {
		err = e.blameName(err, nil)
	}
	if err == nil || !sys.MaybeLink(err) || flag&unix.O_NOFOLLOW != 0 {
		return fd, err
	}
	if errors.Is(err, unix.ENOTDIR) {
		if info, _ := e.Lstat(); info.Kind == sys.Regular || info.Kind == sys.Special {
			return -1, err
		}
	}
	return -1, ErrNeedsResolve
}

// create makes a new file, which takes the name shown.
func (e Entry) create(shown string, perm fs.FileMode) (*os.File, error) {
	fd, err := e.open(os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), shown), nil
}

// Lstat describes the entry.
func (e Entry) Lstat() (sys.Info, error) { return sys.Lstatat(e.dir, e.name) }

// Readlink returns the text of a link.
func (e Entry) Readlink() (string, error) { return sys.Readlinkat(e.dir, e.name) }

// Mkdir makes a directory.
func (e Entry) Mkdir(perm fs.FileMode) error {
	return e.blameName(sys.IgnoringEINTR(func() error { return unix.Mkdirat(e.dir, e.name, uint32(perm)) }), nil)
}

// Symlink makes a link.
func (e Entry) Symlink(target string) error {
	return sys.IgnoringEINTR(func() error { return unix.Symlinkat(target, e.dir, e.name) })
}

// Link makes to a hard link to e.
func (e Entry) Link(to Entry) error {
	return to.blameName(sys.IgnoringEINTR(func() error { return unix.Linkat(e.dir, e.name, to.dir, to.name, 0) }), &e)
}

// Rename moves e to to. Like os.Rename, it does not replace a directory, except
// to change the letter case of its name.
func (e Entry) Rename(to Entry) error {
	target, err := to.Lstat()
	if sys.UnlessNameError(err) != nil {
		return err
	}
	if target.Kind == sys.Directory {
		source, err := e.Lstat()
		if err != nil {
			return err
		}
		if source.ID != target.ID || e.name == to.name {
			return unix.EEXIST
		}
	}
	return to.blameName(sys.IgnoringEINTR(func() error { return unix.Renameat(e.dir, e.name, to.dir, to.name) }), &e)
}

func (e Entry) renameAtomically(to Entry, how atomicRename) error {
	err := renameAt(uintptr(e.dir), e.name, uintptr(to.dir), to.name, how)
	if how == exchange {
		return err
	}
	return to.blameName(err, &e)
}

// blameName interprets the failure to make e, from source if that is not nil. FAT, exfat
// and CIFS answer ENOENT to some names that Windows would not have, such as "...". That
// also means that the directory has gone, so the test is to make a sibling.
func (e Entry) blameName(err error, source *Entry) error {
	if !errors.Is(err, unix.ENOENT) || pathtext.WhyWindowsMisreads(e.name) == "" && !strings.ContainsFunc(e.name, pathtext.WindowsForbids) {
		return err
	}
	if source != nil {
		if _, missing := source.Lstat(); missing != nil {
			return err
		}
	}
	probe := e.sibling(TempName())
	if probe.Mkdir(0o700) != nil {
		return err
	}
	_ = probe.Remove()
	return unix.EINVAL
}

func (e Entry) unlink(flags int) error {
	return sys.IgnoringEINTR(func() error { return unix.Unlinkat(e.dir, e.name, flags) })
}

// Remove removes a file, a link or an empty directory.
func (e Entry) Remove() error {
	asFile := e.unlink(0)
	if asFile == nil {
		return nil
	}
	// unlink's error for a directory varies by system; rmdir's for a file does not.
	if asDir := e.unlink(unix.AT_REMOVEDIR); !errors.Is(asDir, unix.ENOTDIR) {
		return asDir
	}
	return asFile
}

// Lchown changes the owner, of a link too.
func (e Entry) Lchown(uid, gid int) error {
	return sys.IgnoringEINTR(func() error { return unix.Fchownat(e.dir, e.name, uid, gid, unix.AT_SYMLINK_NOFOLLOW) })
}

// Chtimes changes the times that are not zero.
func (e Entry) Chtimes(atime, mtime time.Time) error {
	times := []unix.Timespec{omitTime(), omitTime()}
	for i, t := range [...]time.Time{atime, mtime} {
		if t.IsZero() {
			continue
		}
		var err error
		if times[i], err = unix.TimeToTimespec(t); err != nil {
			return err
		}
	}
	return sys.IgnoringEINTR(func() error { return unix.UtimesNanoAt(e.dir, e.name, times, unix.AT_SYMLINK_NOFOLLOW) })
}

// syncDir makes the entries of the directory durable, if it can be read and its
// file system can do that.
func (e Entry) syncDir() error {
	fd, err := sys.Openat(e.dir, ".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if errors.Is(err, unix.EACCES) {
		return nil
	}
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), ".") // Its Sync flushes the drive on macOS too.
	defer func() { _ = dir.Close() }()
	if err := dir.Sync(); !unsupported(err) {
		return err
	}
	return nil
}

func unixMode(mode fs.FileMode) uint32 {
	bits := uint32(mode.Perm())
	if mode&fs.ModeSetuid != 0 {
		bits |= unix.S_ISUID
	}
	if mode&fs.ModeSetgid != 0 {
		bits |= unix.S_ISGID
	}
	if mode&fs.ModeSticky != 0 {
		bits |= unix.S_ISVTX
	}
	return bits
}
