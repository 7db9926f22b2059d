//go:build !windows && (!(linux || darwin || freebsd || netbsd || openbsd) || containment_portable)

package sys

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/containment/containment/internal/fault"
)

// StatDir follows path as the OS does, and fails unless it is a directory that
// can be searched.
func StatDir(path string) (Info, error) {
	info, err := describe(os.Stat(path + "/."))
	if err == nil && info.Kind != Directory {
		return Info{}, syscall.ENOTDIR
	}
	return info, err
}

func lstatPath(path string) (Info, error) { return describe(os.Lstat(path)) }

func describe(fi fs.FileInfo, err error) (Info, error) {
	if err != nil {
		return Info{}, fault.Bare(err)
	}
	info := Info{Kind: Special, Perm: fi.Mode().Perm(), Size: fi.Size()}
	if st, ok := fi.Sys().(*syscall.Stat_t); ok {
		info.ID = ID{dev: uint64(st.Dev), ino: st.Ino} //nolint:unconvert // Dev's type varies by system.
	}
	switch fi.Mode().Type() {
	case fs.ModeDir:
		info.Kind = Directory
	case fs.ModeSymlink:
		info.Kind = Symlink
	case 0:
		info.Kind = Regular
	}
	return info, nil
}
