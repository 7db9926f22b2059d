// Package sys looks things up in the file system: the identity and kind of an
// entry, and the target of a link. It changes nothing, and does not know what a
// root is.
//
// There are two implementations. The unix_*.go files use descriptors and the *at
// system calls, and linux_*.go or bsd.go completes them. The portable_*.go files
// use paths, on every other system. The build tags containment_bsd and
// containment_portable select the code of other systems on Linux, for tests.
package sys

import (
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/containment/containment/internal/fault"
)

// ID is the device and number of a file. The zero ID means unknown. Some file
// systems give one number to several directories: see SameDir.
type ID struct{ dev, ino, inoHigh uint64 }

// Known reports whether the file system gave the file a number.
func (id ID) Known() bool { return id.ino != 0 || id.inoHigh != 0 }

// Is reports whether both IDs are known and equal.
func (id ID) Is(other ID) bool { return id == other && id.Known() }

// SameDevice reports whether both IDs have one device number.
func (id ID) SameDevice(other ID) bool { return id.dev == other.dev }

// Kind is the type of a directory entry.
type Kind uint8

// These are the kinds. Special is a FIFO, a socket or a device, and Symlink
// includes the junctions of Windows.
const (
	Missing Kind = iota
	Directory
	Regular
	Symlink
	Special
)

// Info describes a directory entry, without following it.
type Info struct {
	ID           ID
	Kind         Kind
	Junction     bool        // a link of the kind that Windows calls a mount point
	Absolute     bool        // a link of Windows whose target is an NT path, as a junction's always is
	Perm         fs.FileMode // the permission bits and fs.ModeSticky
	Owner, Group uint32
	Size         int64
	changed      int64 // a time stamp that only SameDir compares
}

// KindOf classifies what package os has described.
func KindOf(fi fs.FileInfo) Kind {
	switch mode := fi.Mode(); {
	case mode&fs.ModeSymlink != 0 || isJunction(fi):
		return Symlink
	case mode.IsDir():
		return Directory
	case mode.Type()&^fs.ModeIrregular == 0: // Windows calls a cloud placeholder irregular.
		return Regular
	}
	return Special
}

// An Origin is a directory at which lookups start: a path, which is relative to
// an open directory or, without one, to the working directory.
type Origin struct {
	fd     int //nolint:unused // Systems without descriptors have no use for it.
	isOpen bool
	path   string

	// Real is the directory's real path, or as much of its end as is known.
	Real string
}

// IsOpen reports whether the Origin rests on a descriptor, and so stays the same
// directory whatever is renamed.
func (o Origin) IsOpen() bool { return o.isOpen }

// Stat describes the directory, and fails unless it can be searched.
func (o Origin) Stat() (Info, error) {
	var c Cursor
	c.Start(o)
	defer c.Close()
	return c.Lookup(".")
}

var (
	// ErrChanged means that another process changed the tree between two calls.
	ErrChanged = errors.New("the tree changed during the lookup")

	// ErrMagicLink comes with the text of a link that the kernel follows to an
	// object and not by its text, such as /proc/self/root.
	ErrMagicLink = errors.New("magic link")

	// ErrRaces is the error of a call that has made MaxRaces attempts.
	ErrRaces = fault.Wrap(ErrChanged, syscall.ELOOP)
)

// MaxRaces bounds the attempts of a call while the tree keeps changing.
const MaxRaces = 128

// BlamesName reports whether err, from looking up a name, says something about
// that name. Any other error, such as EMFILE or EIO, is a fault of the server.
func BlamesName(err error) bool {
	return slices.ContainsFunc(nameErrors, func(target error) bool { return errors.Is(err, target) })
}

var nameErrors = append(BadNameErrors(), fs.ErrNotExist, fs.ErrPermission, ErrChanged,
	syscall.ENOTDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL)

// IsServerFault reports whether err, which may also be a refusal by this module,
// holds an errno that does not blame the name.
func IsServerFault(err error) bool {
	var errno syscall.Errno
	return errors.As(err, &errno) && !BlamesName(errno)
}

// UnlessNameError returns err, from a lookup, unless it blames the name.
func UnlessNameError(err error) error {
	if BlamesName(err) {
		return nil
	}
	return err
}

// IgnoringEINTR repeats call while a signal interrupts it.
func IgnoringEINTR(call func() error) error {
	for {
		if err := call(); err != syscall.EINTR { //nolint:errorlint // It is a bare errno.
			return err
		}
	}
}

// linkChanged turns the failure to read what was just seen to be a link into
// ErrChanged, if the link has been removed or replaced since.
func linkChanged(err error) error {
	if errors.Is(err, errNotALink) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return ErrChanged
	}
	return fault.StripPath(err)
}

// PathMax returns the length of the longest path that the OS takes.
func PathMax() int {
	switch runtime.GOOS {
	case "windows":
		return 32767
	case "linux", "android", "js", "wasip1":
		return 4095
	}
	return 1023
}

// noOpenat2 is set once the kernel has answered ENOSYS.
var noOpenat2 atomic.Bool

// HasOpenat2 reports whether openat2 is worth trying. On Android it is not,
// because the seccomp policy there may kill a process that tries.
func HasOpenat2() bool { return linuxCalls && runtime.GOOS != "android" && !noOpenat2.Load() }

// WithoutOpenat2 makes the whole process behave as on a kernel that lacks
// openat2, until restore is called. It is for tests and benchmarks.
func WithoutOpenat2() (restore func()) {
	old := noOpenat2.Swap(true)
	return func() { noOpenat2.Store(old) }
}

// Answer is what the kernel says about a whole path, in one call.
type Answer uint8

// These are the answers. Only Linux gives any but Unknown.
const (
	Unknown Answer = iota
	Found
	Absent
	Linked
)

// Join puts one slash between dir and name. Unlike filepath.Join, it does not
// clean the result.
func Join(dir, name string) string {
	if dir == "" || dir[len(dir)-1] == '/' {
		return dir + name
	}
	return dir + "/" + name
}
