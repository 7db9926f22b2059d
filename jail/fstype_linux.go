package jail

import (
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
)

// storesBytes reports whether dir is on a file system that has no short names and
// stores bytes that are not UTF-8 as they are. These do so even if they fold case.
func storesBytes(dir *containment.Root) (bool, error) {
	f, err := dir.Open(".")
	if err != nil {
		return false, err
	}
	defer func() { _ = f.Close() }()
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(f.Fd()), &stat); err != nil {
		return false, nil // The listing will tell.
	}
	switch uint32(stat.Type) { //nolint:unconvert // The field's type depends on the processor.
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return true, nil
	}
	return false, nil
}
