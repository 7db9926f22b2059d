//go:build !containment_portable && !containment_bsd

package sys

import (
	"errors"
	"io/fs"
	"runtime"

	"golang.org/x/sys/unix"
)

// openat2 never follows a magic link.
func openat2(dir int, name string, flag int, perm fs.FileMode, resolve uint64) (int, error) {
	// Android's seccomp policy may kill a process that tries.
	if runtime.GOOS == "android" || noOpenat2.Load() {
		return -1, errNoOpenat2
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
	// EAGAIN: a rename or a mount anywhere on the host interrupted a "..".
	for range 4 {
		fd, err := unix.Openat2(dir, name, &how)
		switch err { //nolint:errorlint // A bare errno.
		case unix.EINTR, unix.EAGAIN:
			continue
		case unix.ENOSYS:
			noOpenat2.Store(true)
			return -1, errNoOpenat2
		case unix.EPERM, unix.EINVAL:
			// A seccomp filter, an odd flag, or genuine: openat will tell.
			return -1, errNoOpenat2
		}
		return fd, err
	}
	return -1, errNoOpenat2
}

func probe(dir int, path string, resolve uint64) Probe {
	fd, err := openat2(dir, path, unix.O_PATH, 0, resolve)
	switch {
	case err == nil:
		release(fd)
		return Found
	case errors.Is(err, unix.ENOENT):
		return Absent
	case errors.Is(err, unix.ELOOP):
		return Linked
	}
	return Unknown
}

// ProbeLinkFree looks up path in one call that stops at the first link.
func ProbeLinkFree(path string) Probe {
	return probe(unix.AT_FDCWD, path, unix.RESOLVE_NO_SYMLINKS)
}

// ProbeDir reports whether path is a directory that can be searched. Failing to
// read it as a link is the cheapest call that shows so.
func ProbeDir(path string) bool {
	var buf [1]byte
	_, err := unix.Readlinkat(unix.AT_FDCWD, join(path, "."), buf[:])
	return errors.Is(err, errNotALink)
}

// ProbeBeneath looks up name from the directory base, never leaving it. Absent
// means that name has no link as far as it exists.
func ProbeBeneath(base, name string) Probe {
	dir, err := openat2(unix.AT_FDCWD, join(base, "."), unix.O_PATH, 0, 0)
	if err != nil {
		return Unknown
	}
	defer release(dir)
	switch p := probe(dir, name, unix.RESOLVE_BENEATH); p {
	case Absent:
		return probe(dir, name, unix.RESOLVE_BENEATH|unix.RESOLVE_NO_SYMLINKS)
	case Found:
		// The limit of 40 links is for base and name together.
		if unix.Access(join(base, name), unix.F_OK) != nil {
			return Unknown
		}
		return Found
	default:
		return p
	}
}

// Leap enters the directories of run in one call, unless a link is among them.
func (c *Cursor) Leap(run string) bool {
	fd, err := openat2(c.fd, join(c.path, run), unix.O_PATH|unix.O_DIRECTORY, 0, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return false
	}
	c.Close()
	*c = Cursor{fd: fd, owned: true}
	return true
}
