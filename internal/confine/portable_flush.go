//go:build !(linux || darwin || freebsd || netbsd || openbsd) || containment_portable

package confine

import (
	"errors"
	"os"
	"syscall"
)

func fsync(f *os.File) error {
	if err := f.Sync(); !errors.Is(err, syscall.EBADF) { // Some systems give that for a directory.
		return err
	}
	return nil
}
