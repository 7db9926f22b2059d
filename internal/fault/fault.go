// Package fault builds the errors of this module: the sentinels, their
// details, and the rendering that keeps an untrusted name harmless in a log.
package fault

import (
	"errors"
	"io/fs"
	"os"
)

// The sentinels. Package containment exports and documents them.
var (
	ErrInvalidName = Sentinel("invalid name", fs.ErrInvalid)
	ErrEscapes     = Sentinel("path escapes the root", fs.ErrPermission)
	ErrIsRoot      = Sentinel("path is the root itself", fs.ErrPermission)
	ErrSymlink     = Sentinel("symbolic link not allowed", fs.ErrPermission)
	ErrNotRegular  = Sentinel("not a regular file", fs.ErrPermission)
	ErrUnresolved  = errors.New("path cannot be resolved")
	ErrBadRoot     = errors.New("unusable root")
	ErrNoRoot      = Sentinel("the root does not exist", ErrBadRoot)
)

type sentinel struct {
	text string
	also error
}

// Sentinel returns a new error that errors.Is also matches with also.
func Sentinel(text string, also error) error { return &sentinel{text, also} }

func (s *sentinel) Error() string        { return s.text }
func (s *sentinel) Is(target error) bool { return target == s.also }

type detail struct {
	kind  error
	why   string
	cause error
}

func (d *detail) Error() string        { return d.kind.Error() + ": " + d.why }
func (d *detail) Is(target error) bool { return errors.Is(d.kind, target) }
func (d *detail) Unwrap() error        { return d.cause }

// Because adds a reason to the sentinel kind. Untrusted text in why must have
// passed through QuoteShort.
func Because(kind error, why string) error { return &detail{kind: kind, why: why} }

// Wrap adds a cause to the sentinel kind. A cause that means not-exist is
// named but not wrapped: callers read fs.ErrNotExist as "free to create".
func Wrap(kind, cause error) error {
	cause = StripPath(cause)
	d := &detail{kind: kind, why: cause.Error()}
	if !errors.Is(cause, fs.ErrNotExist) {
		d.cause = cause
	}
	return d
}

// BadRoot reports the failure to find or open a root. The result matches ErrBadRoot,
// and also ErrNoRoot if the cause is that the root does not exist.
func BadRoot(cause error) error {
	if errors.Is(cause, fs.ErrNotExist) {
		return &detail{kind: ErrBadRoot, why: StripPath(cause).Error(), cause: ErrNoRoot}
	}
	return Wrap(ErrBadRoot, cause)
}

// IsOurs reports whether err is, or wraps, an error that this package has built.
func IsOurs(err error) bool {
	var s *sentinel
	var d *detail
	return errors.As(err, &s) || errors.As(err, &d) || errors.Is(err, ErrUnresolved)
}

// StripPath strips the wrappers of package os, which hold host paths.
func StripPath(err error) error {
	for {
		switch e := err.(type) { //nolint:errorlint // Only the outermost layers are peeled.
		case *fs.PathError:
			err = e.Err
		case *os.LinkError:
			err = e.Err
		default:
			return err
		}
	}
}

// Path reports err against the caller's spelling of a name, and no other path.
// It returns nil for nil.
func Path(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: QuoteShort(name), Err: StripPath(err)}
}

// Link is Path for an operation on two names.
func Link(op, oldname, newname string, err error) error {
	if err == nil {
		return nil
	}
	return &os.LinkError{Op: op, Old: QuoteShort(oldname), New: QuoteShort(newname), Err: StripPath(err)}
}

// A SourceError is an error from a reader or a function that the caller supplied.
// It says nothing about the name that was being written: a source that does not
// exist is no reason to answer 404.
type SourceError struct{ Err error }

func (e *SourceError) Error() string { return "source: " + Quote(StripPath(e.Err).Error()) }
func (e *SourceError) Unwrap() error { return e.Err }

// Timeout is for os.IsTimeout, which does not unwrap.
func (e *SourceError) Timeout() bool {
	var timeout interface{ Timeout() bool }
	return errors.As(e.Err, &timeout) && timeout.Timeout()
}
