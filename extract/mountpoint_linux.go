//go:build !containment_portable && !containment_bsd

package extract

import (
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/containment/containment"
)

// isMountPoint reports whether something is known to be mounted at name, which Linux
// tells from 5.8 on. Device numbers would miss a bind mount.
func isMountPoint(root *containment.Root, name string) bool {
	if runtime.GOOS == "android" { // Its seccomp policy may kill a process that asks.
		return false
	}
	f, err := root.OpenFile(name, unix.O_PATH, 0)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	var st unix.Statx_t
	return unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, 0, &st) == nil && st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
