//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package sys

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Top returns the top of the file system.
func Top(string) Origin { return At("/", "/") }

// At returns the directory that is spelled path and has the given real path.
func At(path, realPath string) Origin { return Origin{fd: unix.AT_FDCWD, path: path, Real: realPath} }

// Opened returns the open directory fd.
func Opened(fd int) Origin { return Origin{fd: fd, isOpen: true} }

// Parent returns the directory above o.
func (o Origin) Parent() Origin {
	o.path, o.Real = Join(o.path, ".."), filepath.Dir(o.Real)
	return o
}

// StatDir follows path as the OS does, and fails unless it is a directory that
// can be searched. The "." also makes the kernel mount an automount point.
func StatDir(path string) (Info, error) { return Lstatat(unix.AT_FDCWD, Join(path, ".")) }

// A Cursor stands in a directory and looks up its entries. It is a descriptor
// plus a short path from there, so a step costs one system call, and no path
// comes near PATH_MAX however deep the walk goes.
type Cursor struct {
	fd    int
	owned bool
	path  string
	steps int
}

// A path with more steps or bytes than these is traded for a descriptor. That
// keeps the kernel's work linear, and the path below the 1,024 bytes of macOS.
const (
	maxSteps = 32
	maxBytes = 760
)

// Start moves the cursor to o. The zero Cursor must be started before use.
func (c *Cursor) Start(o Origin) {
	c.Close()
	*c = Cursor{fd: o.fd, path: o.path}
	if o.path != "" && o.path != "/" {
		c.path = Join(o.path, ".") // The path may end in a link, which Pin would refuse.
	}
}

// Origin returns the current directory. It is valid until the cursor moves.
func (c *Cursor) Origin() Origin {
	return Origin{fd: c.fd, isOpen: c.fd != unix.AT_FDCWD, path: c.path}
}

// Close releases the cursor's descriptor.
func (c *Cursor) Close() {
	if c.owned {
		Release(c.fd)
		c.owned = false
	}
}

// Pin opens the current directory. A cursor that is pinned after each Enter
// cannot be led elsewhere by a link that is swapped in for a directory.
func (c *Cursor) Pin() error {
	if c.path == "" {
		return nil
	}
	fd, err := Openat(c.fd, c.path, OSearch|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if MaybeLink(err) || err == unix.ENOENT { //nolint:errorlint // It is a bare errno.
		return ErrChanged
	}
	if err != nil {
		return err
	}
	c.Close()
	*c = Cursor{fd: fd, owned: true}
	return nil
}

// pathTo returns the path of name from c.fd, which it may change.
func (c *Cursor) pathTo(name string) string {
	if c.steps >= maxSteps || len(c.path)+len(name) > maxBytes {
		_ = c.Pin() // On failure the long path serves, and reports its own error.
	}
	// macOS takes a final "/..namedfork/rsrc" for a resource fork, which would
	// hide a link of that name. It reads "/..namedfork/./rsrc" as ordinary names.
	if name == "rsrc" {
		name = "./rsrc"
	}
	return Join(c.path, name)
}

// Enter moves into name, which was seen to be a directory.
func (c *Cursor) Enter(name string) {
	c.path = c.pathTo(name)
	c.steps++
}

// Up moves to the parent and describes it. If pin is set, the description is of
// the very directory in which later lookups take place.
func (c *Cursor) Up(pin bool) (Info, error) {
	if c.Enter(".."); !pin {
		return Lstatat(c.fd, c.path)
	}
	if err := c.Pin(); err != nil {
		return Info{}, err
	}
	return Fstat(c.fd)
}

// Lookup describes the entry name, which may be ".".
func (c *Cursor) Lookup(name string) (Info, error) {
	path := c.pathTo(name)
	return Lstatat(c.fd, path)
}

// Revalidate makes an NFS client notice that the directory name has been replaced.
// Opening it for reading does that, while O_PATH and a stat trust the cache.
func (c *Cursor) Revalidate(name string) {
	path := c.pathTo(name)
	if fd, err := Openat(c.fd, path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0); err == nil {
		Release(fd)
	}
}

// Follow returns the target of the link name in the directory dir, unless the
// kernel would refuse to follow it. final is set if nothing comes after it.
func (c *Cursor) Follow(name string, link, dir Info, final bool) (string, error) {
	path := c.pathTo(name)
	target, err := Readlinkat(c.fd, path)
	if err != nil {
		return "", linkChanged(err)
	}
	return target, c.mayFollow(name, target, link, dir, final)
}

func (c *Cursor) list() ([]string, error) {
	fd, err := Openat(c.fd, Join(c.path, "."), unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), ".")
	defer func() { _ = dir.Close() }()
	return dir.Readdirnames(-1)
}

// Volume is empty, since only Windows has volumes.
func (*Cursor) Volume() string { return "" }
