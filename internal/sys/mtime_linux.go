//go:build !containment_portable && !containment_bsd

package sys

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// TrySetModTime sets the modification time of an open file with no lookup, as
// Linux 5.8 and later can. If it reports false, the caller must go by name.
func TrySetModTime(f *os.File, mtime time.Time) bool {
	ts, err := unix.TimeToTimespec(mtime)
	return err == nil && unix.UtimesNanoAt(int(f.Fd()), "", []unix.Timespec{omitTime(), ts}, unix.AT_EMPTY_PATH) == nil
}
