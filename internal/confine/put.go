package confine

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// Put lets write fill a temporary file, and then gives that the name. If replace
// is not set, the name must be free.
func (r *Root) Put(name string, perm fs.FileMode, replace bool, write func(io.Writer) error) error {
	if err := checkPerm(perm); err != nil {
		return err
	}
	use := KeepFinal
	if replace {
		use = createFinal
	}
	return r.At(name, use, func(e Entry) error {
		old, err := e.Lstat()
		var keep *access
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err
		case pathtext.EndsInSlash(name) && (replace || pathtext.EndsInEntry(name)):
			return syscall.EISDIR
		case err != nil:
		case !replace:
			return syscall.EEXIST
		case old.Kind == sys.Symlink:
			return ErrNeedsResolve
		case old.Kind != sys.Regular:
			return NotRegular(old.Kind)
		default:
			if keep, err = accessToKeep(e, old); err != nil {
				return err
			}
		}
		// From here on write may have run, so the call must not start over.
		if err := writeThenRename(e, perm, keep, replace, write); err != ErrNeedsResolve { //nolint:errorlint // It is never wrapped.
			return err
		}
		return sys.ErrRaces
	})
}

func writeThenRename(e Entry, perm fs.FileMode, keep *access, replace bool, write func(io.Writer) error) error {
	if keep != nil {
		perm = keep.permForAnyGroup()
	}
	temp := e.sibling(TempName())
	f, err := temp.create(perm)
	if err != nil {
		return err
	}
	renamed := false
	defer func() { // This also runs if write panics.
		if !renamed {
			_ = f.Close()
			_ = temp.Remove()
		}
	}()

	w := &checkedWriter{file: f}
	if err := write(w); w.err != nil {
		return w.err
	} else if err != nil {
		return &fault.SourceError{Err: err}
	}
	if keep != nil {
		if err := keep.giveTo(f); err != nil {
			return err
		}
	}
	if err := cmp.Or(f.Sync(), f.Close()); err != nil {
		return err
	}
	if replace {
		err = temp.Rename(e)
	} else {
		err = publishNew(temp, e)
	}
	if err != nil {
		return err
	}
	renamed = true
	return e.syncDir()
}

// A checkedWriter remembers its first failure. That tells a full disk from an error
// of the source, and keeps a short file from being published if the source ignores it.
type checkedWriter struct {
	file *os.File
	err  error
}

func (w *checkedWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	err = fault.StripPath(err)
	w.err = cmp.Or(w.err, err)
	return n, err
}

// publishNew gives a temporary file the name to, unless that is taken. Where a
// rename cannot promise that, as on NFS, a hard link can.
func publishNew(temp, to Entry) error {
	if err := temp.RenameNew(to); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// File systems without hard links answer EPERM, and some through FUSE answer EIO.
	err := temp.Link(to)
	if unsupported(err) || errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EIO) {
		return fault.Because(errors.ErrUnsupported, "this file system has neither hard links nor a rename that does not replace")
	}
	if err != nil {
		return err
	}
	return temp.Remove()
}
