package confine

import (
	"errors"
	"io/fs"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

var (
	// errSwept matches no sentinel, so containment.HTTPStatus answers 500.
	errSwept = errors.New("something else removed the temporary file, or moved or removed a directory that was in use")

	errRemoved = fault.Because(fault.ErrNoRoot, "it was removed after it was opened")
)

// blameServer interprets an error about a file or a directory that was just there. If
// one is missing, that must not pass for a client's wrong name.
func blameServer(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errSwept
	}
	return err
}

// BlameRoot interprets the failure to create something. If the root's own directory
// has been removed, the error is ErrNoRoot.
func (r *Root) BlameRoot(err error) error {
	if _, isSource := err.(*fault.SourceError); isSource { //nolint:errorlint // Put does not wrap it.
		return err
	}
	if (errors.Is(err, fs.ErrNotExist) || errors.Is(err, errSwept) || errors.Is(err, errMoved)) && r.isRemoved() {
		return errRemoved
	}
	return err
}

// isRemoved tells a root that was removed from one that is in place or was only moved.
// File systems disagree on how a removed directory looks, but none makes an entry in it.
func (r *Root) isRemoved() bool {
	return errors.Is(r.AtAnyName(TempName(), func(probe Entry) error {
		held, err := r.base()
		if found, _ := sys.StatDir(r.path); err == nil && found.ID == held.ID {
			// A bind mount or "." goes on leading to a removed directory, which Linux does not list.
			return probe.sibling(".").tryListing()
		}
		if err = probe.Mkdir(0o700); err == nil {
			_ = probe.Remove()
		}
		return err
	}), fs.ErrNotExist)
}

// tryListing returns the error of reading the first name in the directory e.
func (e Entry) tryListing() error {
	inside, dir, err := e.list()
	if err != nil {
		return err
	}
	defer inside.close()
	_, err = dir.Readdirnames(1)
	return err
}
