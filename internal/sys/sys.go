// Package sys asks the operating system about files. It decides nothing about
// what is inside: a Cursor looks things up for the walker, and a Tree acts on
// names for a Root.
//
// Each has two implementations. The *_at.go files use descriptors and the *at
// system calls, on Linux, macOS and the BSDs. The *_portable.go files use
// package os, on every other system. The build tags containment_bsd and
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

// ID is the identity of a file, whatever its spelling. The zero ID means
// unknown.
type ID struct{ dev, ino, inoHigh uint64 }

// Known reports whether the file system gave the file a number.
func (id ID) Known() bool { return id.ino != 0 || id.inoHigh != 0 }

// Is reports whether both are known to be the same file.
func (id ID) Is(other ID) bool { return id == other && id.Known() }

// Kind is the type of a directory entry.
type Kind uint8

// The kinds. Special is a FIFO, socket or device; Symlink includes junctions.
const (
	Missing Kind = iota
	Directory
	Regular
	Symlink
	Special
)

// Info describes a directory entry, without following it.
type Info struct {
	ID    ID
	Kind  Kind
	Perm  fs.FileMode // permission bits and fs.ModeSticky
	Owner uint32
	Size  int64
}

var (
	// ErrChanged means that another process changed the tree between two calls.
	ErrChanged = errors.New("the tree changed during the lookup")

	// ErrMagicLink comes with the text of a link that the kernel follows to an
	// object and not by its text.
	ErrMagicLink = errors.New("magic link")

	// ErrWalk means that nothing was done, because only the walker can say what
	// the name means.
	ErrWalk = errors.New("name needs the walker")
)

// MaxRaces bounds the attempts of a call while the tree keeps changing.
const MaxRaces = 128

// ErrRaces is the error of a call that has used them up.
var ErrRaces = fault.Wrap(ErrChanged, syscall.ELOOP)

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

// WithoutOpenat2 makes the whole process behave as on a kernel that lacks
// openat2, until restore is called. It is for tests and benchmarks.
func WithoutOpenat2() (restore func()) {
	old := noOpenat2.Swap(true)
	return func() { noOpenat2.Store(old) }
}

// Probe is the kernel's answer about a whole path.
type Probe uint8

// The answers. Only Linux gives any but Unknown.
const (
	Unknown Probe = iota
	Found
	Absent
	Linked
)

// BlamesName reports whether err, from looking up a name, says something about
// that name. Any other error, such as EMFILE or EIO, is a fault of the server.
func BlamesName(err error) bool {
	return slices.ContainsFunc(nameErrors, func(target error) bool { return errors.Is(err, target) })
}

var nameErrors = append(BadNameErrors(), fs.ErrNotExist, fs.ErrPermission, ErrChanged,
	syscall.ENOTDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL)
