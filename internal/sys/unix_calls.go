//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package sys

import (
	"errors"
	"io/fs"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

// Descriptors reports whether this is the implementation on the *at calls.
const Descriptors = true

// ErrUseOpenat means that openat2 gave no answer, so plain calls must find one.
var ErrUseOpenat = errors.New("openat2 is not available")

// Openat is openat(2), with O_CLOEXEC.
func Openat(dir int, name string, flag int, perm fs.FileMode) (fd int, err error) {
	err = IgnoringEINTR(func() (err error) {
		fd, err = unix.Openat(dir, name, flag|unix.O_CLOEXEC, uint32(perm))
		return err
	})
	return fd, err
}

// Release closes a descriptor through which nothing was written.
func Release(fd int) { _ = unix.Close(fd) }

// Lstatat describes name in the directory dir, without following it.
func Lstatat(dir int, name string) (Info, error) {
	var st unix.Stat_t
	if err := IgnoringEINTR(func() error { return unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		if errors.Is(err, unix.EOVERFLOW) && !utf8.ValidString(name) {
			err = unix.EILSEQ // That is what exfat means by it.
		}
		return Info{}, err
	}
	return infoOfStat(&st), nil
}

// Fstat describes an open file.
func Fstat(fd int) (Info, error) {
	var st unix.Stat_t
	if err := IgnoringEINTR(func() error { return unix.Fstat(fd, &st) }); err != nil {
		return Info{}, err
	}
	return infoOfStat(&st), nil
}

func infoOfStat(st *unix.Stat_t) Info {
	info := Info{
		ID:      ID{dev: uint64(st.Dev), ino: st.Ino}, //nolint:unconvert // Dev's type varies by system.
		Kind:    Special,
		Perm:    fs.FileMode(st.Mode) & fs.ModePerm,
		Owner:   st.Uid,
		Group:   st.Gid,
		Size:    st.Size,
		changed: st.Ctim.Nano(),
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

// Readlinkat returns the text of the link name in the directory dir.
func Readlinkat(dir int, name string) (string, error) {
	for size := 256; ; size *= 4 {
		buf := make([]byte, size)
		var n int
		err := IgnoringEINTR(func() (err error) {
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

// MaybeLink reports whether err is what O_NOFOLLOW gives for a link: ELOOP,
// EMLINK on FreeBSD, EFTYPE on NetBSD, or ENOTDIR along with O_DIRECTORY.
func MaybeLink(err error) bool {
	return errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EMLINK) ||
		errors.Is(err, errFileType) || errors.Is(err, unix.ENOTDIR)
}
