//go:build linux && !containment_portable && !containment_bsd

package confine

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/sys"
)

// SyncFileSystem makes everything on the root's file system durable with one call, which
// also waits for the data of other programs. It may be errors.ErrUnsupported.
func (r *Root) SyncFileSystem() error {
	err := r.withoutLinks(func() error { return sys.IgnoringEINTR(func() error { return unix.Syncfs(r.tree.fd) }) })
	if unsupported(err) || errors.Is(err, unix.EPERM) { // A seccomp filter refuses the call.
		return errors.ErrUnsupported
	}
	return err
}

// TrustsSyncFileSystem reports whether SyncFileSystem is known to reach the disk, and to report
// each write that failed since the root was opened. syncfs need not reach the server of a FUSE or
// network file system, and reports no errors before Linux 5.8. The root must stay open.
func (r *Root) TrustsSyncFileSystem() bool {
	t := r.tree
	var stat unix.Statfs_t
	if _, isRecent := (Entry{dir: t.fd, name: "."}).isMountRoot(); !isRecent || unix.Fstatfs(t.fd, &stat) != nil {
		return false
	}
	switch uint32(stat.Type) { //nolint:unconvert // The field's type depends on the processor.
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC:
		// 9p gives the type that its server has, but lacks this ioctl.
		_, err := unix.IoctlGetUint32(t.fd, unix.FS_IOC_GETFLAGS)
		return err == nil
	case unix.TMPFS_MAGIC:
		return true
	}
	return false
}
