//go:build !containment_portable && !containment_bsd

package extract

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/sys"
)

func canWriteBatches() bool { return sys.HasOpenat2() }

// writeBatch writes the files of b below top until one fails, and returns how many it
// wrote. The kernel keeps it below top, and it follows no link and overwrites nothing.
func writeBatch(top *os.File, b *batch, unmasked fs.FileMode) (written int) {
	if top == nil {
		return 0
	}
	dir, err := sys.Openat2(int(top.Fd()), b.dir, unix.O_PATH|unix.O_DIRECTORY, 0, unix.RESOLVE_BENEATH|unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return 0
	}
	defer sys.Release(dir)
	for i := range b.files {
		f := &b.files[i]
		_, base := split(f.name)
		fd, err := sys.Openat(dir, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, f.mode)
		if err != nil {
			return i
		}
		ok := (i > 0 || haveOneOwner(dir, fd)) && fillSmall(fd, f, unmasked)
		if unix.Close(fd) != nil || !ok {
			_ = unix.Unlinkat(dir, base, 0)
			return i
		}
	}
	return len(b.files)
}

// haveOneOwner is false if the caller's thread, which made dir, acts as another user
// than this thread does. File servers arrange that with setfsuid.
func haveOneOwner(dir, file int) bool {
	a, errA := sys.Fstat(dir)
	b, errB := sys.Fstat(file)
	return errA == nil && errB == nil && a.Owner == b.Owner && a.Group == b.Group
}

func fillSmall(fd int, f *smallFile, unmasked fs.FileMode) bool {
	if n, err := unix.Write(fd, f.content); err != nil || n < len(f.content) {
		return false
	}
	return (f.mode&^unmasked == 0 || unix.Fchmod(fd, uint32(f.mode)) == nil) && trySetModTimeAt(fd, "", f.mtime)
}
