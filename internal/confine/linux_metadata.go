//go:build linux && !containment_portable && !containment_bsd

package confine

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

func omitTime() unix.Timespec { return unix.Timespec{Nsec: unix.UTIME_OMIT} }

// Chmod changes the mode.
func (e Entry) Chmod(mode fs.FileMode) error {
	bits := unixMode(mode)
	err := sys.IgnoringEINTR(func() error { return unix.Fchmodat(e.dir, e.name, bits, unix.AT_SYMLINK_NOFOLLOW) })
	if !errors.Is(err, unix.EOPNOTSUPP) && !errors.Is(err, unix.EPERM) {
		return err
	}
	// It is a link, or fchmodat2 (Linux 6.6) is missing or filtered.
	return e.withFile(func(fd int) error { return unix.Fchmod(fd, bits) }, func(path string) error { return unix.Chmod(path, bits) })
}

// withFile makes a call that has no variant for a directory and a name. It gives the
// call an open file or, if e cannot be opened, a path in /proc that no swap can change.
func (e Entry) withFile(byFD func(int) error, byPath func(string) error) error {
	held, err := e.open(unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer sys.Release(held)
	info, err := sys.Fstat(held)
	switch {
	case err != nil:
		return err
	case info.Kind == sys.Symlink:
		return ErrNeedsResolve
	case info.Kind != sys.Special: // Opening a device may have effects.
		if fd, err := e.open(unix.O_RDONLY|neverBlock, 0); err == nil {
			defer sys.Release(fd)
			return sys.IgnoringEINTR(func() error { return byFD(fd) })
		}
	}
	err = sys.IgnoringEINTR(func() error { return byPath("/proc/self/fd/" + strconv.Itoa(held)) })
	if errors.Is(err, unix.ENOENT) {
		return fault.Wrap(errNeedsProc, unix.EOPNOTSUPP)
	}
	return err
}

var errNeedsProc = errors.New("the file cannot be opened, and /proc is not mounted")

const aclAttribute = "system.posix_acl_access"

// acl returns the file's access ACL, or nil if it has none.
func (e Entry) acl() (acl []byte, err error) {
	read := func(get func(buf []byte) (int, error)) error {
		size, err := get(nil)
		if err == nil && size > 0 {
			acl = make([]byte, size)
			size, err = get(acl)
			acl = acl[:max(size, 0)]
		}
		return ignoreNoACL(err)
	}
	err = e.withFile(func(fd int) error {
		return read(func(buf []byte) (int, error) { return unix.Fgetxattr(fd, aclAttribute, buf) })
	}, func(path string) error {
		return read(func(buf []byte) (int, error) { return unix.Getxattr(path, aclAttribute, buf) })
	})
	if len(acl) == 0 {
		return nil, err
	}
	return acl, err
}

// setACL gives f an ACL or, for nil, takes away one that it has inherited.
func setACL(f *os.File, acl []byte) error {
	if acl == nil {
		return ignoreNoACL(unix.Fremovexattr(int(f.Fd()), aclAttribute))
	}
	return unix.Fsetxattr(int(f.Fd()), aclAttribute, acl, 0)
}

func ignoreNoACL(err error) error {
	if errors.Is(err, unix.ENODATA) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
