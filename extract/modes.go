package extract

import (
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/containment/containment"
)

const (
	// ownerAll is what a directory needs to be filled, listed, moved and removed.
	ownerAll fs.FileMode = 0o700

	// These are the modes of Options.PlainModes, before the umask.
	plainFile, plainExecutable fs.FileMode = 0o644, 0o755
)

// modeFor returns the mode that a member is to have.
func (s *stage) modeFor(m *member) fs.FileMode {
	mode := m.mode
	switch {
	case s.PlainModes && (m.kind == directory || m.mode&0o100 != 0):
		mode = plainExecutable
	case s.PlainModes:
		mode = plainFile
	case m.kind != directory:
		mode = mode.Perm()
	}
	if s.ExactModes && !m.umasked {
		return mode
	}
	return mode & (s.dest.unmasked | fs.ModeSticky)
}

// mkdirPerm returns the permissions with which to create a directory that is to
// have mode. They give other users no more than mode does, because a later chmod
// may be refused. Mkdir cannot set the sticky bit, and without it others must not
// write.
func mkdirPerm(mode fs.FileMode) fs.FileMode {
	if mode&fs.ModeSticky != 0 {
		mode &^= 0o022
	}
	return mode.Perm() | ownerAll
}

// setTime leaves the time alone if the system cannot hold mtime, as a 32-bit one
// cannot after 2038.
func setTime(root *containment.Root, name string, mtime time.Time) error {
	if err := root.Chtimes(name, time.Time{}, mtime); !errors.Is(err, syscall.ERANGE) {
		return unlessRefused(err)
	}
	return nil
}

// unlessRefused drops the error of a chmod or utimes that the file system does not
// allow. Mounts that fix the owner of all files, such as vfat and CIFS, answer
// EPERM although writing works.
func unlessRefused(err error) error {
	var errno syscall.Errno
	if errors.Is(err, errors.ErrUnsupported) || errors.As(err, &errno) && errors.Is(errno, fs.ErrPermission) {
		return nil
	}
	return err
}
