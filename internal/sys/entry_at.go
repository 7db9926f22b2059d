//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package sys

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An Entry is one name in an open directory. No method follows it: one that
// would have to answers ErrWalk.
type Entry struct {
	dir   int
	owned bool
	name  string
}

// Close releases the directory.
func (e Entry) Close() {
	if e.owned {
		release(e.dir)
	}
}

// Sibling returns another entry of the same directory, valid until e is closed.
func (e Entry) Sibling(name string) Entry { return Entry{dir: e.dir, name: name} }

// Child opens e as a directory and returns its entry name.
func (e Entry) Child(name string) (Entry, error) {
	fd, err := e.open(oSearch|unix.O_DIRECTORY, 0)
	return Entry{dir: fd, owned: err == nil, name: name}, err
}

func (e Entry) open(flag int, perm fs.FileMode) (int, error) {
	fd, err := openat(e.dir, e.name, flag|unix.O_NOFOLLOW, perm)
	if err == nil || !maybeLink(err) || flag&unix.O_NOFOLLOW != 0 {
		return fd, err
	}
	if errors.Is(err, unix.ENOTDIR) {
		if info, _ := e.Lstat(); info.Kind == Regular || info.Kind == Special {
			return -1, err
		}
	}
	return -1, ErrWalk
}

// Create makes a new file for writing.
func (e Entry) Create(perm fs.FileMode) (*os.File, error) {
	fd, err := e.open(os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), e.name), nil
}

// Lstat describes the entry.
func (e Entry) Lstat() (Info, error) { return lstatat(e.dir, e.name) }

// Readlink returns the text of a link.
func (e Entry) Readlink() (string, error) { return readlinkat(e.dir, e.name) }

// Mkdir makes a directory.
func (e Entry) Mkdir(perm fs.FileMode) error {
	return again(func() error { return unix.Mkdirat(e.dir, e.name, uint32(perm)) })
}

// Symlink makes a link.
func (e Entry) Symlink(target string) error {
	return again(func() error { return unix.Symlinkat(target, e.dir, e.name) })
}

// Link makes to a hard link to e.
func (e Entry) Link(to Entry) error {
	return again(func() error { return unix.Linkat(e.dir, e.name, to.dir, to.name, 0) })
}

// Rename moves e to to. Like os.Rename, it does not replace a directory, except
// to change the letter case of its name.
func (e Entry) Rename(to Entry) error {
	if target, _ := to.Lstat(); target.Kind == Directory {
		source, err := e.Lstat()
		if err != nil {
			return err
		}
		if source.ID != target.ID || e.name == to.name {
			return unix.EEXIST
		}
	}
	return again(func() error { return unix.Renameat(e.dir, e.name, to.dir, to.name) })
}

func (e Entry) unlink(flags int) error {
	return again(func() error { return unix.Unlinkat(e.dir, e.name, flags) })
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
	return again(func() error { return unix.Fchownat(e.dir, e.name, uid, gid, unix.AT_SYMLINK_NOFOLLOW) })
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
	return again(func() error { return unix.UtimesNanoAt(e.dir, e.name, times, unix.AT_SYMLINK_NOFOLLOW) })
}

// SyncDir makes the entries of the directory durable, if it can be read and its
// file system can do that.
func (e Entry) SyncDir() error {
	fd, err := openat(e.dir, ".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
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
