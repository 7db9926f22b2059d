package confine

import (
	"io/fs"
	"os"
	"runtime"

	"github.com/containment/containment/internal/fault"
)

// Flush sends an open file or directory to the drive, if its file system can do that. Only
// [Root.SyncTop] is sure to get it past the drive's cache, so that must come last.
func Flush(f *os.File) error {
	if err := fsync(f); !unsupported(err) {
		return fault.StripPath(err)
	}
	return nil
}

// CanOpenToFlush reports whether the owner of a file with that mode can call OpenToFlush.
func CanOpenToFlush(mode fs.FileMode) bool {
	if runtime.GOOS == "windows" {
		return mode&0o200 != 0
	}
	return mode&0o400 != 0
}

// OpenToFlush opens a regular file or a directory for Flush. Windows flushes only what is
// open for writing, so there it returns no file for a directory.
func (r *Root) OpenToFlush(name string, isDir bool) (f *os.File, err error) {
	req := Request{Name: name, Flag: os.O_RDONLY, Want: WantRegular}
	switch {
	case runtime.GOOS == "windows" && isDir:
		return nil, nil
	case runtime.GOOS == "windows":
		req.Flag = os.O_WRONLY
	case isDir:
		req.Want = WantDirectory
	}
	f, _, err = r.Open(req)
	return f, err
}

// SyncTop makes the entries of the root's own directory durable, with all that was flushed.
func (r *Root) SyncTop() error { return r.At(".", KeepFinal, Entry.syncDir) }
