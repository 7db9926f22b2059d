package sys

import (
	"bytes"
	"runtime"

	"golang.org/x/sys/unix"
)

// SameHandle compares the file handles of two directories, which are unique
// where inode numbers are not. Overlay mounts, CIFS and gVisor give none.
func SameHandle(a, b Origin) (same, known bool) {
	if runtime.GOOS == "android" { // Its seccomp policy may kill a process that asks.
		return false, false
	}
	handleA, _, errA := unix.NameToHandleAt(a.dirfd(), Join(a.path, "."), 0)
	handleB, _, errB := unix.NameToHandleAt(b.dirfd(), Join(b.path, "."), 0)
	if errA != nil || errB != nil {
		return false, false
	}
	return bytes.Equal(handleA.Bytes(), handleB.Bytes()), true
}

// onDifferentMounts reports whether a bind mount is known to lead to a or b.
func onDifferentMounts(a, b Origin) bool {
	var statA, statB unix.Statx_t
	return runtime.GOOS != "android" &&
		unix.Statx(a.dirfd(), Join(a.path, "."), 0, unix.STATX_MNT_ID, &statA) == nil &&
		unix.Statx(b.dirfd(), Join(b.path, "."), 0, unix.STATX_MNT_ID, &statB) == nil &&
		statA.Mnt_id != statB.Mnt_id
}

func (o Origin) dirfd() int {
	if o.isOpen {
		return o.fd
	}
	return unix.AT_FDCWD
}
