package confine

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/sys"
)

// renameAt renames an entry of one open directory to an entry of another.
func renameAt(fromDir uintptr, from string, toDir uintptr, to string, how atomicRename) error {
	flag := [...]uint32{noReplace: unix.RENAME_EXCL, exchange: unix.RENAME_SWAP}[how]
	err := sys.IgnoringEINTR(func() error { return unix.RenameatxNp(int(fromDir), from, int(toDir), to, flag) })
	if errors.Is(err, errors.ErrUnsupported) {
		return how.missing()
	}
	return err
}
