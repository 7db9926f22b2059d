//go:build !windows

package sys

import (
	"errors"
	"io/fs"
	"syscall"
)

// errNotALink is the error from reading a link that is none.
const errNotALink = syscall.EINVAL

// ErrBusy is the error for a file that somebody else holds open. Only Windows gives it.
var ErrBusy = errors.New("the file is in use")

// BadNameErrors returns this system's own errors for a name that it rejects.
// APFS and ZFS answer EILSEQ to one that is not UTF-8.
func BadNameErrors() []error { return []error{syscall.EILSEQ} }

// InfoOf converts what package os has described.
func InfoOf(fi fs.FileInfo) Info {
	info := Info{Kind: KindOf(fi), Perm: fi.Mode() & (fs.ModePerm | fs.ModeSticky), Size: fi.Size(), changed: fi.ModTime().UnixNano()}
	if st, ok := fi.Sys().(*syscall.Stat_t); ok {
		info.ID = ID{dev: uint64(st.Dev), ino: st.Ino} //nolint:unconvert // Dev's type varies by system.
		info.Owner, info.Group = st.Uid, st.Gid
	}
	return info
}

func isJunction(fs.FileInfo) bool { return false }
