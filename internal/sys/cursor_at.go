//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package sys

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Origin is a directory at which a Cursor starts.
type Origin struct {
	fd   int
	path string
}

// WorkingDir returns the working directory as an Origin.
func WorkingDir(string) Origin { return Origin{fd: unix.AT_FDCWD} }

// Top returns the top of the file system.
func Top(string) Origin { return Origin{unix.AT_FDCWD, "/"} }

// At returns the directory that is spelled path and has the given real path.
func At(path, _ string) Origin { return Origin{unix.AT_FDCWD, join(path, ".")} }

// StatDir follows path as the OS does, and fails unless it is a directory that
// can be searched.
func StatDir(path string) (Info, error) { return lstatat(unix.AT_FDCWD, join(path, ".")) }

// A Cursor stands in a directory and looks up its entries. It is a descriptor
// plus a short link-free path from there: a step costs one system call, and no
// path comes near PATH_MAX however deep the walk goes.
type Cursor struct {
	fd    int
	owned bool
	path  string
	steps int
}

// Beyond these, the path is traded for a descriptor. That keeps the kernel's
// work linear, and the path below the 1,024 bytes of macOS.
const (
	maxSteps = 32
	maxBytes = 768
)

// Start moves the cursor to o. The zero Cursor must be started before use.
func (c *Cursor) Start(o Origin) {
	c.Close()
	*c = Cursor{fd: o.fd, path: o.path}
}

// Close releases the cursor's descriptor.
func (c *Cursor) Close() {
	if c.owned {
		release(c.fd)
		c.owned = false
	}
}

// Pin takes hold of the current directory. A cursor that is pinned after each
// Enter cannot be led through a link by a swap.
func (c *Cursor) Pin() error {
	if c.path == "" {
		return nil
	}
	fd, err := openat(c.fd, c.path, oSearch|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if maybeLink(err) {
		return ErrChanged
	}
	if err != nil {
		return err
	}
	c.Close()
	*c = Cursor{fd: fd, owned: true}
	return nil
}

// to returns the path of name from c.fd, which it may change.
func (c *Cursor) to(name string) string {
	if c.steps >= maxSteps || len(c.path)+len(name) > maxBytes {
		_ = c.Pin() // On failure the long path serves, and reports its own error.
	}
	return join(c.path, name)
}

// Enter moves into name, which is ".." or was seen to be a directory.
func (c *Cursor) Enter(name string) {
	c.path = c.to(name)
	c.steps++
}

// Lookup describes the entry name, which may be ".".
func (c *Cursor) Lookup(name string) (Info, error) {
	path := c.to(name)
	return lstatat(c.fd, path)
}

// Follow returns the target of the link name in the directory dir, unless the
// kernel would refuse to follow it. final is set if nothing comes after it.
func (c *Cursor) Follow(name string, link, dir Info, final bool) (string, error) {
	path := c.to(name)
	target, err := readlinkat(c.fd, path)
	if errors.Is(err, errNotALink) {
		return "", ErrChanged
	}
	if err != nil {
		return "", err
	}
	return target, c.mayFollow(name, target, link, dir, final)
}

// Volume is for Windows.
func (*Cursor) Volume() string { return "" }
