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
		return Info{}, fault.StripPath(err)
	}
	return InfoOf(fi), nil
}
