//go:build (darwin || freebsd || netbsd || openbsd || (linux && containment_bsd)) && !containment_portable

package sys

import (
	"io/fs"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// oSearch needs a readable directory: not all of these systems have O_SEARCH.
	oSearch = unix.O_RDONLY

	errFileType   = syscall.Errno(79) // EFTYPE on macOS and all the BSDs
	errOpenSocket = unix.EOPNOTSUPP
)

// omitTime returns UTIME_OMIT, which x/sys lacks for some of these systems.
func omitTime() unix.Timespec {
	switch runtime.GOOS {
	case "darwin", "ios", "freebsd":
		return unix.Timespec{Nsec: -2}
	case "openbsd":
		return unix.Timespec{Nsec: -1}
	}
	return unix.Timespec{Nsec: 1<<30 - 2}
}

func (*Cursor) mayFollow(_, _ string, _, _ Info, _ bool) error { return nil }

func (*Tree) openAtOnce(string, How, int, fs.FileMode) (int, error) { return -1, errNoOpenat2 }

func allowDeadlines(int) {}

// Stat describes name, if it can under the caller's spelling shown. os.SameFile
// accepts only a FileInfo that package os made, so os.Root makes it and its
// identity is checked.
func (t *Tree) Stat(name string, how How, shown string, follow bool) (fs.FileInfo, error) {
	e, err := t.Entry(name, how)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	info, err := e.Lstat()
	if err != nil {
		return nil, err
	}
	if follow && info.Kind == Symlink {
		return nil, ErrWalk
	}
	if follow && shown != name {
		if fi, err := t.std.Stat(shown); err == nil && idOf(fi) == info.ID {
			return fi, nil
		}
	}
	fi, err := t.std.Lstat(name)
	if err != nil || idOf(fi) != info.ID {
		return nil, ErrWalk
	}
	return fi, nil
}

// stdFor opens an os.Root on the directory fd, which Stat needs even after the
// directory has moved.
func (t *Tree) stdFor(name string, fd int) (*sharedRoot, string, error) {
	if name == "." {
		return t.std, "", nil
	}
	root, err := t.std.OpenRoot(name + "/.") // Without the ".", a FIFO would block it.
	if os.IsPermission(err) {
		return nil, "", err
	}
	if err != nil {
		return nil, "", ErrWalk
	}
	fi, err := root.Stat(".")
	if info, _ := fstat(fd); err != nil || idOf(fi) != info.ID {
		_ = root.Close()
		return nil, "", ErrWalk
	}
	return &sharedRoot{Root: root}, "", nil
}

// RenameNew moves the file e to to, unless that exists.
func (e Entry) RenameNew(to Entry) error { return linkNew(e, to) }

// Chmod changes the mode. A link that is swapped in has its own mode changed.
func (e Entry) Chmod(mode fs.FileMode) error {
	if info, _ := e.Lstat(); info.Kind == Symlink {
		return ErrWalk
	}
	return again(func() error { return unix.Fchmodat(e.dir, e.name, unixMode(mode), unix.AT_SYMLINK_NOFOLLOW) })
}
