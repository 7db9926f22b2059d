//go:build !linux || containment_portable || containment_bsd

package confine

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/containment/containment/internal/sys"
)

// IsMountPoint reports whether something is mounted on the entry. These systems give each
// mount a device number of its own.
func (e Entry) IsMountPoint() (bool, error) {
	own, err := e.Lstat()
	if err != nil || own.Kind != sys.Directory {
		return false, err
	}
	above, err := e.sibling(".").Lstat()
	return !own.ID.SameDevice(above.ID), err
}

// SyncFileSystem is for Linux alone.
func (*Root) SyncFileSystem() error { return errors.ErrUnsupported }

// TrustsSyncFileSystem reports false.
func (*Root) TrustsSyncFileSystem() bool { return false }

// CanWriteBatches reports false: here the caller writes every file itself.
func CanWriteBatches() bool { return false }

// WriteBatch makes no file.
func (*Root) WriteBatch(string, []SmallFile, fs.FileMode) (written int) { return 0 }

// TrySetModTime reports false: here a time is set by name, and never a link's.
func TrySetModTime(*os.File, string, time.Time) bool { return false }
