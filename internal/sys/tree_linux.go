//go:build !containment_portable && !containment_bsd

package sys

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// oSearch opens a directory for lookups alone, so it need not be readable.
	oSearch = unix.O_PATH

	errFileType   = unix.ELOOP // Linux has no EFTYPE.
	errOpenSocket = unix.ENXIO
)

func omitTime() unix.Timespec { return unix.Timespec{Nsec: unix.UTIME_OMIT} }

// openAtOnce lets the kernel find name beneath the tree in one call.
func (t *Tree) openAtOnce(name string, how How, flag int, perm fs.FileMode) (int, error) {
	if len(name) > PathMax() {
		return -1, errNoOpenat2
	}
	resolve := uint64(unix.RESOLVE_BENEATH)
	if how&InRoot != 0 {
		resolve = unix.RESOLVE_IN_ROOT
	}
	if how&(NoLinks|Resolved) != 0 {
		resolve |= unix.RESOLVE_NO_SYMLINKS
	}
	fd, err := openat2(t.fd, name, flag, perm, resolve)
	// An absolute link is EXDEV even if it lands inside. With O_CREAT, "link/" is
	// EISDIR wherever the link leads.
	if errors.Is(err, unix.EXDEV) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EISDIR) {
		return -1, ErrWalk
	}
	return fd, err
}

// Stat describes name under the caller's spelling shown. It goes by a
// descriptor because os.SameFile accepts only a FileInfo that package os made.
func (t *Tree) Stat(name string, how How, shown string, follow bool) (fs.FileInfo, error) {
	flag := unix.O_PATH
	if !follow {
		flag |= unix.O_NOFOLLOW
	}
	fd, err := t.open(name, how, flag, 0)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), shown)
	defer func() { _ = f.Close() }()
	fi, err := f.Stat()
	if err == nil && follow && fi.Mode()&fs.ModeSymlink != 0 {
		return nil, ErrWalk
	}
	return fi, err
}

// stdFor shares the os.Root, which Linux needs only for directory files.
func (t *Tree) stdFor(name string, _ int) (*sharedRoot, string, error) {
	if name == "." {
		return t.std, t.prefix, nil
	}
	return t.std, join(t.prefix, name), nil
}

// allowDeadlines makes a FIFO non-blocking, as os.Open does, so that os.NewFile
// polls it and Close interrupts a Read.
func allowDeadlines(fd int) {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFIFO {
		_ = unix.SetNonblock(fd, true)
	}
}

// RenameNew moves the file e to to, unless that exists.
func (e Entry) RenameNew(to Entry) error {
	err := again(func() error { return unix.Renameat2(e.dir, e.name, to.dir, to.name, unix.RENAME_NOREPLACE) })
	if unsupported(err) || errors.Is(err, unix.EPERM) { // NFS, FUSE, or a seccomp filter
		return linkNew(e, to)
	}
	return err
}

// Chmod changes the mode.
func (e Entry) Chmod(mode fs.FileMode) error {
	bits := unixMode(mode)
	err := again(func() error { return unix.Fchmodat(e.dir, e.name, bits, unix.AT_SYMLINK_NOFOLLOW) })
	if !errors.Is(err, unix.EOPNOTSUPP) && !errors.Is(err, unix.EPERM) {
		return err
	}

	// It is a link, or fchmodat2 (Linux 6.6) is missing or filtered. Take hold of
	// the file, so that no link can be swapped in.
	held, err := e.open(unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer release(held)
	info, err := fstat(held)
	switch {
	case err != nil:
		return err
	case info.Kind == Symlink:
		return ErrWalk
	case info.Kind != Special: // Opening a device may have effects.
		if fd, err := e.open(unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0); err == nil {
			defer release(fd)
			return again(func() error { return unix.Fchmod(fd, bits) })
		}
	}
	// fchmod refuses an O_PATH descriptor, so the last way is through /proc.
	err = again(func() error { return unix.Chmod("/proc/self/fd/"+strconv.Itoa(held), bits) })
	if errors.Is(err, unix.ENOENT) {
		return unix.EOPNOTSUPP
	}
	return err
}
