//go:build !containment_portable && !containment_bsd

package extract

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// trySetModTime sets the modification time of the entry name in the directory f,
// which may be a link. An empty name is f itself, from Linux 5.8 on.
func trySetModTime(f *os.File, name string, mtime time.Time) bool {
	return trySetModTimeAt(int(f.Fd()), name, mtime)
}

func trySetModTimeAt(fd int, name string, mtime time.Time) bool {
	if mtime.IsZero() { // An embed.FS has no times.
		return true
	}
	ts, err := unix.TimeToTimespec(mtime)
	flag := unix.AT_EMPTY_PATH
	if name != "" {
		flag = unix.AT_SYMLINK_NOFOLLOW
	}
	return err == nil && unix.UtimesNanoAt(fd, name, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, ts}, flag) == nil
}
