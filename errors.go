package containment

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

// Match these with errors.Is. They come in an *fs.PathError, or an
// *os.LinkError for two names, which holds the caller's spelling (quoted if it
// is unprintable, and cut at 256 bytes) and no other host path.
var (
	// ErrInvalidName is for input that is empty or too long, holds NUL, breaks a
	// rule, or would change a temporary entry (see IsTemporary). It also matches fs.ErrInvalid.
	ErrInvalidName = fault.ErrInvalidName

	// ErrEscapes is for a path that leaves the root, for an absolute name, and
	// for any failure met outside the root. It also matches fs.ErrPermission.
	ErrEscapes = fault.ErrEscapes

	// ErrIsRoot is for the root itself, where something below it is needed. It
	// also matches fs.ErrPermission.
	ErrIsRoot = fault.ErrIsRoot

	// ErrSymlink is for a link where links are forbidden. It also matches
	// fs.ErrPermission.
	ErrSymlink = fault.ErrSymlink

	// ErrNotRegular is for a directory, FIFO, socket or device where a file is
	// needed. It also matches fs.ErrPermission.
	ErrNotRegular = fault.ErrNotRegular

	// ErrUnresolved is for a path with no meaning: too many links, more than 4,096
	// components in their targets, a magic link, a file used as a directory, no
	// search permission, a component too long, or ".." after a missing component.
	// It wraps the OS's error, but never matches fs.ErrNotExist.
	ErrUnresolved = fault.ErrUnresolved

	// ErrBadRoot is for a base that is empty, missing, no directory, or cannot be
	// searched (for OpenRoot, read). It never matches fs.ErrNotExist.
	ErrBadRoot = fault.ErrBadRoot

	// ErrNoRoot is for a base that does not exist, and for creating something in a
	// Root whose directory has been removed. It also matches ErrBadRoot, and never
	// fs.ErrNotExist. That is still the error for reading in a removed Root, and for
	// a missing name that is given to Root.OpenRoot or Root.OpenChild.
	ErrNoRoot = fault.ErrNoRoot
)

// statuses is in order of precedence: a sentinel before the cause that it wraps.
var statuses = []struct {
	code int
	errs []error
}{
	{500, []error{ErrBadRoot}},
	{400, []error{ErrUnresolved}},
	{403, []error{fs.ErrPermission}},
	{400, append([]error{fs.ErrInvalid, syscall.EINVAL, syscall.ENAMETOOLONG, syscall.ELOOP}, sys.BadNameErrors()...)},
	{404, []error{fs.ErrNotExist, syscall.ENOTDIR}},
	{409, []error{fs.ErrExist, syscall.ENOTEMPTY, syscall.EISDIR, sys.ErrBusy}},
}

// HTTPStatus returns the status with which to answer err, an error from this
// module or from package os:
//
//	200  nil
//	400  ErrInvalidName, ErrUnresolved, or a name that the OS rejects
//	403  ErrEscapes, ErrIsRoot, ErrSymlink, ErrNotRegular, no permission
//	404  does not exist, or a file used as a directory
//	409  exists, is not empty, is a directory, or is held open on Windows
//	500  ErrBadRoot, a fault of the server such as EMFILE or EIO, and all else
//
// An error from the source of a Put or of an extraction says nothing about the name,
// so it is 500 too. The exception is one that matches fs.ErrInvalid, which is how a
// source says that the client is at fault.
func HTTPStatus(err error) int {
	if err == nil {
		return 200
	}
	var source *fault.SourceError
	if errors.As(err, &source) && !errors.Is(source, fs.ErrInvalid) {
		return 500
	}
	for _, s := range statuses {
		if slices.ContainsFunc(s.errs, func(target error) bool { return errors.Is(err, target) }) {
			return s.code
		}
	}
	return 500
}

// OSError converts an error of this module for code that calls os.IsPermission or
// os.IsNotExist, or that looks for an errno, since none of those unwrap. It returns
// a copy of the *fs.PathError or *os.LinkError around a bare errno of the same class:
// EACCES for what matches fs.ErrPermission, and EINVAL for an invalid name. The copy
// no longer matches the sentinels of this package.
//
// nil stays nil. An error that is not this module's is returned as it is, and so is
// one with no errno of its class, such as [ErrBadRoot] or a source's own error.
func OSError(err error) error {
	switch e := err.(type) { //nolint:errorlint // Package os looks at the outermost error only.
	case *fs.PathError:
		if errno := errnoOf(e.Err); errno != 0 {
			return &fs.PathError{Op: e.Op, Path: e.Path, Err: errno}
		}
	case *os.LinkError:
		if errno := errnoOf(e.Err); errno != 0 {
			return &os.LinkError{Op: e.Op, Old: e.Old, New: e.New, Err: errno}
		}
	}
	return err
}

// errnoOf returns the errno that stands for err, or 0 if err is to stay as it is.
func errnoOf(err error) (errno syscall.Errno) {
	var source *fault.SourceError
	switch {
	case !fault.IsOurs(err), errors.As(err, &source), errors.Is(err, ErrBadRoot):
	case errors.Is(err, fs.ErrPermission):
		return syscall.EACCES
	case errors.Is(err, fs.ErrInvalid):
		return syscall.EINVAL
	case errors.As(err, &errno):
	case errors.Is(err, ErrUnresolved): // Its cause is ENOENT, which would read as "free to create".
		return syscall.EINVAL
	case errors.Is(err, errors.ErrUnsupported):
		return syscall.ENOTSUP
	case errors.Is(err, fs.ErrExist):
		return syscall.EEXIST
	case errors.Is(err, fs.ErrNotExist):
		return syscall.ENOENT
	}
	return errno
}
