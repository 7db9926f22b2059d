//go:build (darwin || freebsd || netbsd || openbsd || (linux && containment_bsd)) && !containment_portable

package confine

import (
	"errors"
	"io/fs"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/sys"
)

const (
	errOpenSocket = unix.EOPNOTSUPP

	// stdOnlyNamesFiles is false because here a tree's os.Root also describes files.
	stdOnlyNamesFiles = false
)

// openBeneath leaves every name to descend, since these systems have no openat2.
func openBeneath(int, string, Mode, int, fs.FileMode) (int, error) { return -1, sys.ErrUseOpenat }

func (*tree) isDir(string, Mode) bool { return false }

// openNoFollow opens one entry of dir, unless it is a link.
func openNoFollow(dir int, name string, flag int, perm fs.FileMode) (int, error) {
	for try := 1; ; try++ {
		fd, err := sys.Openat(dir, name, flag|unix.O_NOFOLLOW, perm)
		// macOS can answer ENOENT to callers that race to create one name.
		if !errors.Is(err, unix.ENOENT) || flag&(unix.O_CREAT|unix.O_EXCL) != unix.O_CREAT || try == sys.MaxRaces {
			return fd, err
		}
	}
}

// replaceFD makes the descriptor to a copy of from.
func replaceFD(from, to int) error {
	syscall.ForkLock.RLock() // No child may start while it lacks FD_CLOEXEC.
	defer syscall.ForkLock.RUnlock()
	defer unix.CloseOnExec(to)
	return sys.IgnoringEINTR(func() error { return unix.Dup2(from, to) })
}

// stat describes name, if it can under the caller's spelling typed. os.SameFile
// accepts only a FileInfo that package os made, so os.Root makes it and its
// identity is checked.
func (t *tree) stat(name string, mode Mode, typed string, follow bool) (fs.FileInfo, error) {
	e, err := t.entry(name, mode)
	if err != nil {
		return nil, err
	}
	defer e.close()
	info, err := e.Lstat()
	if err != nil {
		return nil, err
	}
	if follow && info.Kind == sys.Symlink {
		return nil, ErrNeedsResolve
	}
	fi, err := t.std.Lstat(name)
	if err != nil {
		return nil, changedUnderStd(err)
	}
	if sys.InfoOf(fi).ID != info.ID {
		return nil, ErrNeedsResolve
	}
	return statAsTyped(t.std, typed, fi, follow), nil
}

// Chmod changes the mode. A link that is swapped in has its own mode changed.
func (e Entry) Chmod(mode fs.FileMode) error {
	if err := e.checkNoLink(); err != nil {
		return err
	}
	return sys.IgnoringEINTR(func() error { return unix.Fchmodat(e.dir, e.name, unixMode(mode), unix.AT_SYMLINK_NOFOLLOW) })
}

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
