//go:build !(linux || darwin || freebsd || netbsd || openbsd) || containment_portable

package sys

import (
	"os"
	"path/filepath"
)

// Descriptors reports whether this is the implementation on the *at calls.
const Descriptors = false

// Top returns the top of a volume.
func Top(volume string) Origin { return At("", volume+string(filepath.Separator)) }

// At returns the directory that is spelled path and has the given real path.
func At(path, realPath string) Origin {
	if realPath != "" {
		path = realPath
	}
	return Origin{path: path, Real: realPath}
}

// Parent returns the directory above o, whose real path must be known.
func (o Origin) Parent() Origin {
	return Origin{path: filepath.Dir(o.path), Real: filepath.Dir(o.Real)}
}

// A Cursor stands in a directory, known by its real path, and looks up its
// entries.
type Cursor struct{ path string }

// Start moves the cursor to o. The zero Cursor must be started before use.
func (c *Cursor) Start(o Origin) { c.path = o.path }

// Origin returns the current directory.
func (c *Cursor) Origin() Origin { return Origin{path: c.path} }

// Close has nothing to release.
func (*Cursor) Close() {}

// Pin has nothing to hold on to.
func (*Cursor) Pin() error { return nil }

// Enter moves into name, which was seen to be a directory.
func (c *Cursor) Enter(name string) { c.path = filepath.Join(c.path, name) }

// Up moves to the parent and describes it. Like the kernel, it demands that the
// directory which it leaves can be searched.
func (c *Cursor) Up(bool) (Info, error) {
	if _, err := StatDir(c.path); err != nil {
		return Info{}, err
	}
	c.path = filepath.Dir(c.path)
	return StatDir(c.path)
}

// Lookup describes the entry name, which may be ".".
func (c *Cursor) Lookup(name string) (Info, error) {
	if name == "." {
		return StatDir(c.path)
	}
	return lstatPath(filepath.Join(c.path, name))
}

// Revalidate has nothing to do, since the system itself retries a whole path.
func (*Cursor) Revalidate(string) {}

// Follow returns the target of the link name.
func (c *Cursor) Follow(name string, _, _ Info, _ bool) (string, error) {
	target, err := os.Readlink(filepath.Join(c.path, name))
	return target, linkChanged(err)
}

func (c *Cursor) list() ([]string, error) {
	dir, err := os.Open(c.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	return dir.Readdirnames(-1)
}

// Volume returns the Windows volume that the cursor is on.
func (c *Cursor) Volume() string { return filepath.VolumeName(c.path) }
