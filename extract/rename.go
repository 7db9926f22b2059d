package extract

import (
	"cmp"
	"errors"
	"io/fs"
	"runtime"
	"syscall"
	"time"

	"github.com/containment/containment"
)

// renameDirectory moves a directory to a name that must be free. Where that cannot
// be atomic it looks first, and a race could at worst replace an empty directory.
func renameDirectory(root *containment.Root, from, to string) error {
	return retry(isHeldOpen, func() error {
		if err := root.RenameNew(from, to); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		if _, err := root.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or[error](err, syscall.EEXIST)
		}
		return root.Rename(from, to)
	})
}

// renameTemporary moves a directory to a name that nobody else can have taken.
func renameTemporary(root *containment.Root, from, to string) error {
	return retry(isHeldOpen, func() error { return root.Rename(from, to) })
}

// isHeldOpen reports whether err can be Windows's refusal to rename a directory in
// which a file is open. Virus scanners and indexers open each new file for a moment.
func isHeldOpen(err error) bool {
	const accessDenied, sharingViolation = syscall.Errno(5), syscall.Errno(32)
	return runtime.GOOS == "windows" && (errors.Is(err, accessDenied) || errors.Is(err, sharingViolation))
}

// retry repeats op, for about two seconds in all, while its error is a passing one.
func retry(isPassing func(error) bool, op func() error) error {
	for pause := time.Millisecond; ; pause *= 2 {
		if err := op(); !isPassing(err) || pause > 1024*time.Millisecond {
			return err
		}
		time.Sleep(pause)
	}
}
