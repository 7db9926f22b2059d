package confine

import (
	"errors"

	"golang.org/x/sys/unix"
)

// renameAt renames an entry of one open directory to an entry of another.
func renameAt(fromDir uintptr, from string, toDir uintptr, to string, how atomicRename) error {
	flag := [...]uint32{noReplace: unix.RENAME_EXCL, exchange: unix.RENAME_SWAP}[how]
	for {
		switch err := unix.RenameatxNp(int(fromDir), from, int(toDir), to, flag); {
		case errors.Is(err, errors.ErrUnsupported):
			return how.missing()
		case !errors.Is(err, unix.EINTR):
			return err
		}
	}
}
