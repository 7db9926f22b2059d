//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package sys

import (
	"errors"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// Descriptors reports whether this is the implementation on the *at calls.
const Descriptors = true

// ONoFollow is O_NOFOLLOW.
const ONoFollow = unix.O_NOFOLLOW

// errNoOpenat2 means that openat2 gave no answer, and plain calls must.
var errNoOpenat2 = errors.New("openat2 is not available")

// again repeats call while a signal interrupts it.
func again(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func openat(dir int, name string, flag int, perm fs.FileMode) (fd int, err error) {
	err = again(func() (err error) {
		fd, err = unix.Openat(dir, name, flag|unix.O_CLOEXEC, uint32(perm))
		return err
	})
	return fd, err
}

// release closes a descriptor through which nothing was written.
func release(fd int) { _ = unix.Close(fd) }

func lstatat(dir int, name string) (Info, error) {
	var st unix.Stat_t
	if err := again(func() error { return unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		return Info{}, err
	}
	return infoOf(&st), nil
}

func fstat(fd int) (Info, error) {
	var st unix.Stat_t
	if err := again(func() error { return unix.Fstat(fd, &st) }); err != nil {
		return Info{}, err
	}
	return infoOf(&st), nil
}

func infoOf(st *unix.Stat_t) Info {
	info := Info{
		ID:    ID{dev: uint64(st.Dev), ino: st.Ino}, //nolint:unconvert // Dev's type varies by system.
		Kind:  Special,
		Perm:  fs.FileMode(st.Mode) & fs.ModePerm,
		Owner: st.Uid,
		Size:  st.Size,
	}
	if st.Mode&unix.S_ISVTX != 0 {
		info.Perm |= fs.ModeSticky
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		info.Kind = Directory
	case unix.S_IFREG:
		info.Kind = Regular
	case unix.S_IFLNK:
		info.Kind = Symlink
	}
	return info
}

func readlinkat(dir int, name string) (string, error) {
	for size := 256; ; size *= 4 {
		buf := make([]byte, size)
		var n int
		err := again(func() (err error) {
			n, err = unix.Readlinkat(dir, name, buf)
			return err
		})
		if err != nil {
			return "", err
		}
		if n < size {
			return string(buf[:n]), nil
		}
	}
}

// maybeLink reports whether err is what O_NOFOLLOW gives for a link: ELOOP,
// EMLINK on FreeBSD, EFTYPE on NetBSD, or ENOTDIR along with O_DIRECTORY.
func maybeLink(err error) bool {
	return errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EMLINK) ||
		errors.Is(err, errFileType) || errors.Is(err, unix.ENOTDIR)
}

func join(dir, name string) string {
	if dir == "" || strings.HasSuffix(dir, "/") {
		return dir + name
	}
	return dir + "/" + name
}
