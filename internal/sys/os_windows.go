package sys

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/windows"
)

// errNotALink is the error from reading a link that is none.
const errNotALink = windows.ERROR_NOT_A_REPARSE_POINT

// ErrBusy is the error for a file that somebody else holds open.
var ErrBusy error = windows.ERROR_SHARING_VIOLATION

// BadNameErrors returns this system's own errors for a name that it rejects.
func BadNameErrors() []error {
	return []error{
		windows.ERROR_INVALID_NAME, windows.ERROR_BAD_PATHNAME, windows.ERROR_FILENAME_EXCED_RANGE,
		windows.ERROR_INVALID_PARAMETER, windows.ERROR_DIRECTORY, errNotALink,
		windows.ERROR_CANT_RESOLVE_FILENAME,
	}
}

// InfoOf converts what package os has described, which does not show its ID.
func InfoOf(fi fs.FileInfo) Info {
	return Info{Kind: KindOf(fi), Perm: fi.Mode().Perm(), Size: fi.Size()}
}

// isJunction recognizes a reparse point that stands for another directory. Package
// os withholds fs.ModeDir from those alone.
func isJunction(fi fs.FileInfo) bool {
	data, ok := fi.Sys().(*syscall.Win32FileAttributeData)
	return ok && data.FileAttributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0 && !fi.IsDir()
}
