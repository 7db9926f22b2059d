//go:build linux && !containment_portable && !containment_bsd

package sys

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

const (
	linuxCalls = true

	// OSearch opens a directory for lookups alone, so it need not be readable.
	OSearch = unix.O_PATH

	errFileType = unix.ELOOP // Linux has no EFTYPE.
)

// Openat2 is openat2(2), and never follows a magic link. It returns
// ErrUseOpenat if it got no answer.
func Openat2(dir int, name string, flag int, perm fs.FileMode, resolve uint64) (int, error) {
	if !HasOpenat2() {
		return -1, ErrUseOpenat
	}
	// Unlike openat, openat2 rejects a mode or a flag that it has no use for.
	if flag&unix.O_PATH == 0 {
		flag |= unix.O_LARGEFILE
	}
	if flag&unix.O_CREAT == 0 && flag&unix.O_TMPFILE != unix.O_TMPFILE {
		perm = 0
	}
	how := unix.OpenHow{
		Flags:   uint64(uint(flag | unix.O_CLOEXEC)),
		Mode:    uint64(perm),
		Resolve: resolve | unix.RESOLVE_NO_MAGICLINKS,
	}
	// EAGAIN means that a rename or a mount anywhere on the host interrupted a "..".
	for range 4 {
		fd, err := unix.Openat2(dir, name, &how)
		switch err { //nolint:errorlint // It is a bare errno.
		case unix.EINTR, unix.EAGAIN:
			continue
		case unix.ENOSYS:
			noOpenat2.Store(true)
			return -1, ErrUseOpenat
		case unix.EPERM, unix.EINVAL:
			// The cause may be a seccomp filter, an odd flag or the file. openat will tell.
			return -1, ErrUseOpenat
		}
		return fd, err
	}
	return -1, ErrUseOpenat
}

func ask(dir int, path string, resolve uint64) Answer {
	fd, err := Openat2(dir, path, unix.O_PATH, 0, resolve)
	switch {
	case err == nil:
		Release(fd)
		return Found
	case errors.Is(err, unix.ENOENT):
		return Absent
	case errors.Is(err, unix.ELOOP):
		return Linked
	}
	return Unknown
}

// AskLinkFree looks up path from o in one call that stops at the first link.
func (o Origin) AskLinkFree(path string) Answer {
	return ask(o.fd, Join(o.path, path), unix.RESOLVE_NO_SYMLINKS)
}

// IsLinkFreeDir reports whether path is a directory with no link on the way to it.
// Failing to open it for writing shows so, and leaves nothing to close.
func IsLinkFreeDir(path string) bool {
	_, err := Openat2(unix.AT_FDCWD, Join(path, "."), unix.O_WRONLY, 0, unix.RESOLVE_NO_SYMLINKS)
	return errors.Is(err, unix.EISDIR)
}

// IsSearchableDir reports whether path is a directory that can be searched. Failing to
// read it as a link is the cheapest call that shows so.
func IsSearchableDir(path string) bool {
	var buf [1]byte
	_, err := unix.Readlinkat(unix.AT_FDCWD, Join(path, "."), buf[:])
	return errors.Is(err, errNotALink)
}

// AskBeneath looks up name from the directory base, never leaving it. Absent
// means that name has no link as far as it exists.
func AskBeneath(base, name string) Answer {
	dir, err := Openat2(unix.AT_FDCWD, Join(base, "."), unix.O_PATH, 0, 0)
	if err != nil {
		return Unknown
	}
	defer Release(dir)
	switch answer := ask(dir, name, unix.RESOLVE_BENEATH); answer {
	case Absent:
		return ask(dir, name, unix.RESOLVE_BENEATH|unix.RESOLVE_NO_SYMLINKS)
	case Found:
		// The limit of 40 links is for base and name together.
		if unix.Access(Join(base, name), unix.F_OK) != nil {
			return Unknown
		}
		return Found
	default:
		return answer
	}
}
