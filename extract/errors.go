package extract

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

var (
	// ErrLimit is the error for an archive that goes beyond MaxEntries or MaxBytes,
	// or beyond one of these fixed limits. It also matches fs.ErrInvalid.
	//
	//   - A name or a link's target has 4,095 bytes, and a name 256 components.
	//   - The names of all directories and links, and the base names of all files, have
	//     64 MiB, or 128 bytes for each of MaxEntries if that is more.
	//   - A tar's headers and padding have 16 MiB, plus 8 KiB for each member.
	//   - A zip's central directory has 16 MiB, plus 256 bytes for each of MaxEntries.
	//   - The members of a zip, which can share their data, read it twice over.
	//   - One link takes 4,096 steps through targets, and all take 131,072 plus 64 for each.
	ErrLimit = fault.Sentinel("archive exceeds a limit", fs.ErrInvalid)

	// ErrFormat is the error for input that is truncated, corrupt or in another
	// format, and for a member below an earlier file or in the place of a directory
	// that has members. Its text says what was found. It also matches fs.ErrInvalid.
	ErrFormat = fault.Sentinel("invalid archive", fs.ErrInvalid)
)

// errDisturbed matches no sentinel, so containment.HTTPStatus answers 500.
var errDisturbed = errors.New("something else removed or changed files during the extraction")

// op is the operation in this package's errors.
const op = "extract"

// failure returns the error of an extraction that failed at name, or nil for nil.
//
// An extraction looks only for files that it has made or has just seen. If one is
// missing, the fault is not the client's, and must not be answered with 404.
func failure(name string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, errExists) {
		// os.IsExist sees only a bare errno, so the advice cannot be wrapped around it.
		return fault.Path("Options.Merge is not set: "+op, name, syscall.EEXIST)
	}
	isMissing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, sys.ErrChanged) || errors.Is(err, containment.ErrNoRoot)
	if isMissing && !errors.As(err, new(*fault.SourceError)) {
		err = errDisturbed
	}
	return fault.Path(op, name, err)
}

// asServersFault keeps only the text of an error that would be taken for a refusal of the request.
func asServersFault(err error) error {
	if err = fault.StripPath(err); containment.HTTPStatus(err) == 500 && !errors.Is(err, sys.ErrChanged) {
		return err
	}
	return errors.New(err.Error())
}

// unlessGone drops the error for a published entry that another call has removed or replaced.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, containment.ErrSymlink) {
		return nil
	}
	return err
}

func lacksDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// patiently runs a step that can be repeated, with so many goroutines to help. If
// descriptors run out, it runs the step without any, and waits for a busy server to free some.
func patiently(helpers int, step func(helpers int) error) error {
	return confine.Retry(lacksDescriptors, func() error {
		defer func() { helpers = 0 }()
		return step(helpers)
	})
}

// curedBy adds the name of the option that would avoid the refusal err. The
// contain command looks for these words, and names its own flags instead.
func curedBy(err error, option string) error {
	if errors.As(err, new(curable)) {
		return fmt.Errorf("%w or Options.%s", err, option)
	}
	return curable{err, option}
}

type curable struct {
	err    error
	option string
}

func (e curable) Error() string { return e.err.Error() + "; see Options." + e.option }
func (e curable) Unwrap() error { return e.err }
