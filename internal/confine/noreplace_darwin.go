package confine

import (
	"errors"

	"golang.org/x/sys/unix"
)

// renameNoReplace renames an entry of one open directory to an entry of another,
// in one step and unless that exists.
func renameNoReplace(fromDir uintptr, from string, toDir uintptr, to string) error {
	for {
		switch err := unix.RenameatxNp(int(fromDir), from, int(toDir), to, unix.RENAME_EXCL); {
		case errors.Is(err, errors.ErrUnsupported):
			return errNoAtomicRename
		case !errors.Is(err, unix.EINTR):
			return err
		}
	}
}
