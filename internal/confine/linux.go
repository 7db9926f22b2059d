//go:build linux && !containment_portable && !containment_bsd

package confine

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/sys"
)

const (
	errOpenSocket = unix.ENXIO

	// stdOnlyNamesFiles is true because a child's os.Root does nothing here but name files.
	stdOnlyNamesFiles = true
)

// openBeneath lets the kernel find name below dir in one call.
func openBeneath(dir int, name string, mode Mode, flag int, perm fs.FileMode) (int, error) {
	if len(name) > sys.PathMax() {
		return -1, sys.ErrUseOpenat
	}
	resolve := uint64(unix.RESOLVE_BENEATH)
	if mode&Chroot != 0 {
		resolve = unix.RESOLVE_IN_ROOT
	}
	if mode&(NoLinks|resolved) != 0 {
		resolve |= unix.RESOLVE_NO_SYMLINKS
	}
	fd, err := sys.Openat2(dir, name, flag, perm, resolve)
	// An absolute link is EXDEV even if it lands inside. With O_CREAT, "link/" is
	// EISDIR wherever the link leads.
	if errors.Is(err, unix.EXDEV) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EISDIR) {
		return -1, ErrNeedsResolve
	}
	return fd, err
}

// openNoFollow opens one entry of dir, unless it is a link.
//
// gVisor follows a link in spite of O_NOFOLLOW if O_DIRECTORY is set and O_PATH is
// not. So a directory is first held with O_PATH, and then opened as ".".
func openNoFollow(dir int, name string, flag int, perm fs.FileMode) (int, error) {
	if flag&(unix.O_DIRECTORY|unix.O_PATH) != unix.O_DIRECTORY {
		return sys.Openat(dir, name, flag|unix.O_NOFOLLOW, perm)
	}
	if fd, err := sys.Openat2(dir, name, flag|unix.O_NOFOLLOW, perm, unix.RESOLVE_NO_SYMLINKS); !errors.Is(err, sys.ErrUseOpenat) {
		return fd, err
	}
	held, err := sys.Openat(dir, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return -1, err
	}
	defer sys.Release(held)
	fd, err := sys.Openat(held, ".", flag, perm)
	if !errors.Is(err, unix.EACCES) || flag&unix.O_ACCMODE != unix.O_RDONLY {
		return fd, err
	}
	// "." needs search permission, and the directory may have only read permission.
	if fd, err = sys.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|neverBlock, 0); err != nil {
		return -1, err
	}
	if info, err := sys.Fstat(fd); err != nil || info.Kind != sys.Directory {
		sys.Release(fd)
		return -1, cmp.Or[error](err, unix.ENOTDIR)
	}
	return fd, nil
}

// replaceFD makes the descriptor to a copy of from.
func replaceFD(from, to int) error {
	return sys.IgnoringEINTR(func() error { return unix.Dup3(from, to, unix.O_CLOEXEC) })
}

// isDir is a fast path that proves name to be a directory, in one call.
func (t *tree) isDir(name string, mode Mode) bool {
	fd, err := openBeneath(t.fd, name, mode, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err == nil {
		sys.Release(fd)
	}
	return err == nil
}

// stat describes name under the caller's spelling typed. It goes by a descriptor,
// because os.SameFile accepts only a FileInfo that package os made.
func (t *tree) stat(name string, mode Mode, typed string, follow bool) (fs.FileInfo, error) {
	// This fast path is for one entry of the tree, which os.Root gives a single fstatat.
	if t.fromStd && name == typed && name != ".." && strings.IndexByte(name, '/') < 0 {
		if fi, err := t.std.Lstat(name); err != nil || fi.Mode()&fs.ModeSymlink == 0 {
			return fi, err
		}
	}
	flag := unix.O_PATH
	if !follow {
		flag |= unix.O_NOFOLLOW
	}
	fd, err := t.openFD(name, mode, flag, 0)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), typed)
	defer func() { _ = f.Close() }()
	fi, err := f.Stat()
	if err == nil && follow && fi.Mode()&fs.ModeSymlink != 0 {
		return nil, ErrNeedsResolve
	}
	return fi, err
}

// info describes the entry with a FileInfo that package os made.
func (e Entry) info() (fs.FileInfo, error) {
	return (&tree{fd: e.dir}).stat(e.name, resolved, e.name, false)
}
