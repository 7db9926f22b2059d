//go:build linux && !containment_portable && !containment_bsd

package confine

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

func omitTime() unix.Timespec { return unix.Timespec{Nsec: unix.UTIME_OMIT} }

// Chmod changes the mode.
func (e Entry) Chmod(mode fs.FileMode) error {
	bits := unixMode(mode)
	// This is fchmodat2, of Linux 6.6. Android kills a process for it, as for openat2.
	if sys.HasOpenat2() {
		err := sys.IgnoringEINTR(func() error { return unix.Fchmodat(e.dir, e.name, bits, unix.AT_SYMLINK_NOFOLLOW) })
		if !errors.Is(err, unix.EOPNOTSUPP) && !errors.Is(err, unix.EPERM) {
			return err
		}
	}
	// The entry is a link, or the call is missing or filtered.
	return e.withFile(func(fd int, path string) error {
		if path != "" {
			return unix.Chmod(path, bits)
		}
		return unix.Fchmod(fd, bits)
	})
}

// withFile makes a call that has no variant for a directory and a name. The call gets
// an O_PATH descriptor and its path in /proc, which no swap can change. Only without
// /proc does it get an open file and no path, because closing that drops the fcntl
// locks that the process holds on the file.
func (e Entry) withFile(call func(fd int, path string) error) error {
	fd, err := e.open(unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer sys.Release(fd)
	const descriptors = "/proc/self/fd/"
	path := descriptors + strconv.Itoa(fd)
	var proc unix.Statfs_t
	switch info, err := sys.Fstat(fd); {
	case err != nil:
		return err
	case info.Kind == sys.Symlink:
		return ErrNeedsResolve
	case unix.Statfs(descriptors, &proc) == nil && proc.Type == unix.PROC_SUPER_MAGIC:
	case info.Kind == sys.Special: // Opening a device may have effects.
		return errNeedsProc
	default:
		if fd, err = e.open(unix.O_RDONLY|neverBlock, 0); errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EAGAIN) {
			return errNeedsProc
		} else if err != nil {
			return err
		}
		defer sys.Release(fd)
		path = ""
	}
	return sys.IgnoringEINTR(func() error { return call(fd, path) })
}

var errNeedsProc = fault.Wrap(errors.New("the file cannot be opened, and /proc is not mounted"), unix.EOPNOTSUPP)

// refresh makes the client of a file server forget what it has cached about e, which
// may be seconds old. Android may kill a process for statx, and old kernels lack it.
func (e Entry) refresh() error {
	if runtime.GOOS == "android" {
		return nil
	}
	const flags = unix.AT_STATX_FORCE_SYNC | unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH
	var st unix.Statx_t
	for _, name := range [...]string{"", e.name} {
		err := sys.IgnoringEINTR(func() error { return unix.Statx(e.dir, name, flags, unix.STATX_BASIC_STATS, &st) })
		// After some errors the next lookup asks the server anyway, and tells what they mean.
		if sys.IsServerFault(err) && !unsupported(err) && !needsSecondLook(err) {
			return err
		}
	}
	return nil
}

// acl returns the file's ACL and labels. The ACL's attribute is set even if it cannot be read.
func (e Entry) acl() (found acl, marks labels, _ error) {
	var mount unix.Statfs_t
	if err := sys.IgnoringEINTR(func() error { return unix.Fstatfs(e.dir, &mount) }); err != nil && !refused(err) {
		return found, marks, err
	}
	attributes, listsAll := []string{posixACL}, false
	switch uint32(mount.Type) { //nolint:unconvert // The field's type depends on the processor.
	case unix.NFS_SUPER_MAGIC:
		attributes = []string{nfs4ACL, posixACL}
	case unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		attributes = []string{cifsACL, posixACL}
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		listsAll = true
	}
	found.attribute = attributes[0]
	err := e.withFile(func(fd int, path string) (err error) {
		if listsAll && hasNoAttributes(path) {
			return nil
		}
		marks, err = readLabels(fd, path)
		for i := 0; i < len(attributes) && err == nil && found.value == ""; i++ {
			found.attribute = attributes[i]
			found.value, err = readAttribute(fd, path, found.attribute)
		}
		return err
	})
	return found, marks, err
}

// hasNoAttributes is a fast path, which answers for most files in one call.
func hasNoAttributes(path string) bool {
	size, err := unix.Listxattr(path, nil)
	return err == nil && size == 0
}

// readAttribute reads an extended attribute by path or, if there is none, by fd. One that
// the file does not have is empty.
func readAttribute(fd int, path, attribute string) (string, error) {
	for size := 512; ; size *= 4 {
		buf := make([]byte, size)
		var n int
		var err error
		if path != "" {
			n, err = unix.Getxattr(path, attribute, buf)
		} else {
			n, err = unix.Fgetxattr(fd, attribute, buf)
		}
		if !errors.Is(err, unix.ERANGE) || size > 1<<16 { // That is the limit of Linux.
			return string(buf[:max(n, 0)]), ignoreAbsent(err)
		}
	}
}

// setACL gives f an ACL or, for an empty one, takes away one that it has inherited.
func setACL(f *os.File, want acl) error {
	fd := int(f.Fd())
	if want.value == "" {
		return ignoreAbsent(unix.Fremovexattr(fd, posixACL))
	}
	// A server may refuse every change, which does no harm if none is needed.
	if has, _ := readAttribute(fd, "", want.attribute); has == want.value {
		return nil
	}
	return unix.Fsetxattr(fd, want.attribute, []byte(want.value), 0)
}

func ignoreAbsent(err error) error {
	if errors.Is(err, unix.ENODATA) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
