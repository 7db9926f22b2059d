//go:build linux && !containment_portable && !containment_bsd

package confine

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

var errMountsUnknown = fault.Because(errors.ErrUnsupported, "finding mount points needs Linux 5.8 or /proc")

// IsMountPoint reports whether something is mounted on the entry. Device numbers would
// miss a bind mount. If the system cannot tell, the error is errors.ErrUnsupported.
func (e Entry) IsMountPoint() (bool, error) {
	if mounted, known := e.isMountRoot(); known {
		return mounted, nil
	}
	fd, err := e.open(unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false, err
	}
	defer sys.Release(fd)
	own, errOwn := mountID(fd)
	above, errAbove := mountID(e.dir)
	return own != above, cmp.Or(errOwn, errAbove)
}

// isMountRoot asks statx, which knows from Linux 5.8 on. Android may kill a process that asks.
func (e Entry) isMountRoot() (mounted, known bool) {
	var st unix.Statx_t
	if runtime.GOOS == "android" || unix.Statx(e.dir, e.name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, 0, &st) != nil {
		return false, false
	}
	return st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0, st.Attributes_mask&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// mountID asks /proc, which knows from Linux 3.15 on, the first that can exchange directories.
func mountID(fd int) (string, error) {
	info, err := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(fd))
	if sys.UnlessNameError(err) != nil {
		return "", fault.StripPath(err)
	}
	for line := range bytes.Lines(info) {
		if bytes.HasPrefix(line, []byte("mnt_id:")) {
			return string(line), nil
		}
	}
	return "", errMountsUnknown
}
