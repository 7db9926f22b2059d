//go:build !(linux || darwin || freebsd || netbsd || openbsd) || containment_portable

package sys

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/containment/containment/internal/fault"
)

// Descriptors reports whether this is the implementation on the *at calls.
const Descriptors = false

// Origin is a directory at which a Cursor starts.
type Origin struct{ path string }

// WorkingDir returns the working directory, given its real path, as an Origin.
func WorkingDir(realPath string) Origin { return Origin{realPath} }

// Top returns the top of a volume.
func Top(volume string) Origin { return Origin{volume + string(filepath.Separator)} }

// At returns the directory that is spelled path and has the given real path.
func At(_, realPath string) Origin { return Origin{realPath} }

// A Cursor stands in a directory, known by its real path, and looks up its
// entries.
type Cursor struct{ path string }

// Start moves the cursor to o. The zero Cursor must be started before use.
func (c *Cursor) Start(o Origin) { c.path = o.path }

// Close has nothing to release.
func (*Cursor) Close() {}

// Pin has nothing to hold on to.
func (*Cursor) Pin() error { return nil }

// Enter moves into name, which is ".." or was seen to be a directory.
func (c *Cursor) Enter(name string) { c.path = filepath.Join(c.path, name) }

// Lookup describes the entry name, which may be ".".
func (c *Cursor) Lookup(name string) (Info, error) {
	if name == "." {
		return StatDir(c.path)
	}
	return lstatPath(filepath.Join(c.path, name))
}

// Follow returns the target of the link name.
func (c *Cursor) Follow(name string, _, _ Info, _ bool) (string, error) {
	target, err := os.Readlink(filepath.Join(c.path, name))
	if errors.Is(err, errNotALink) {
		return "", ErrChanged
	}
	return target, fault.StripPath(err)
}

// Volume returns the Windows volume that the cursor is on.
func (c *Cursor) Volume() string { return filepath.VolumeName(c.path) }
