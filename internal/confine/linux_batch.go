//go:build linux && !containment_portable && !containment_bsd

package confine

import (
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/sys"
)

// CanWriteBatches reports whether WriteBatch is faster than opening each file.
func CanWriteBatches() bool { return sys.HasOpenat2() }

// WriteBatch makes files in the directory dir until one fails, and returns how many it
// made. It overwrites nothing, and leaves nothing of the file that failed. unmasked has
// the permission bits that the umask lets through.
func (r *Root) WriteBatch(dir string, files []SmallFile, unmasked fs.FileMode) (written int) {
	_ = r.At(InDir(dir, "_"), KeepFinal, func(e Entry) error { // Any entry of dir serves to find it.
		for written < len(files) && e.sibling(files[written].Base).writeNew(&files[written], unmasked, written == 0) {
			written++
		}
		return nil
	})
	return written
}

func (e Entry) writeNew(f *SmallFile, unmasked fs.FileMode, checkOwner bool) bool {
	fd, err := sys.Openat(e.dir, e.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, f.Mode)
	if err != nil {
		return false
	}
	ok := (!checkOwner || haveOneOwner(e.dir, fd)) && f.fill(fd, unmasked)
	if ok = unix.Close(fd) == nil && ok; !ok {
		_ = e.unlink(0)
	}
	return ok
}

// haveOneOwner is false if the thread that made dir acts as another user than this
// thread does. File servers arrange that with setfsuid.
func haveOneOwner(dir, file int) bool {
	a, errA := sys.Fstat(dir)
	b, errB := sys.Fstat(file)
	return errA == nil && errB == nil && a.Owner == b.Owner && a.Group == b.Group
}

func (f *SmallFile) fill(fd int, unmasked fs.FileMode) bool {
	if n, err := unix.Write(fd, f.Content); err != nil || n < len(f.Content) {
		return false
	}
	return (f.Mode&^unmasked == 0 || unix.Fchmod(fd, uint32(f.Mode)) == nil) && trySetModTimeAt(fd, "", f.ModTime)
}

// TrySetModTime sets the modification time of the entry base in the directory f,
// which may be a link. An empty base is f itself, from Linux 5.8 on.
func TrySetModTime(f *os.File, base string, mtime time.Time) bool {
	return trySetModTimeAt(int(f.Fd()), base, mtime)
}

func trySetModTimeAt(fd int, base string, mtime time.Time) bool {
	if mtime.IsZero() { // An embed.FS has no times.
		return true
	}
	ts, err := unix.TimeToTimespec(mtime)
	flag := unix.AT_EMPTY_PATH
	if base != "" {
		flag = unix.AT_SYMLINK_NOFOLLOW
	}
	return err == nil && unix.UtimesNanoAt(fd, base, []unix.Timespec{omitTime(), ts}, flag) == nil
}
