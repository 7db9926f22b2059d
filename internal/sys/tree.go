package sys

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/fault"
)

// How says what a Tree may do with a name by itself. Whatever it says, a Tree
// never leaves its directory, and answers ErrWalk where it is not sure.
type How uint8

const (
	// NoLinks forbids following links.
	NoLinks How = 1 << iota
	// InRoot makes the tree's directory "/".
	InRoot
	// Resolved marks a name from the walker. It has no link, "." or "..", so a
	// link that turns up in it was swapped in.
	Resolved
)

// Want is the kind of file that Tree.Open must find.
type Want uint8

// The kinds.
const (
	WantAny Want = iota
	WantRegular
	WantDirectory
)

// Request is what Tree.Open is asked for.
type Request struct {
	Name string // the caller's spelling, from which the file takes its name
	Flag int
	Perm fs.FileMode
	Want Want
}

// Exclusive reports whether the request creates a file or fails.
func (r Request) Exclusive() bool { return r.Flag&(os.O_CREATE|os.O_EXCL) == os.O_CREATE|os.O_EXCL }

// NotRegular returns the error for an entry that is needed as a regular file.
func NotRegular(kind Kind) error {
	if kind == Directory {
		return fault.Wrap(fault.ErrNotRegular, syscall.EISDIR)
	}
	return fault.ErrNotRegular
}

// split cuts name before its last component. It returns ErrWalk if that is not
// the name of an entry; the tree's own directory is the entry ".".
func split(name string) (dir, last string, err error) {
	i := strings.LastIndexByte(name, '/') + 1
	dir, last = name[:i], name[i:]
	if last == "" || last == ".." || last == "." && dir != "" {
		return "", "", ErrWalk
	}
	return dir, last, nil
}

// descend walks e, the entry "." of a tree, down to last in dir. It follows
// nothing: a link or a ".." is ErrWalk.
func descend(e Entry, dir, last string) (Entry, error) {
	for name := range strings.SplitSeq(dir, "/") {
		if name == "" || name == "." {
			continue
		}
		if name == ".." {
			e.Close()
			return Entry{}, ErrWalk
		}
		child, err := e.Sibling(name).Child(".")
		e.Close()
		if err != nil {
			return Entry{}, err
		}
		e = child
	}
	e.name = last
	return e, nil
}

// unsupported reports whether err is a file system's way to say that it lacks
// an operation.
func unsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL)
}

// linkNew is Entry.RenameNew by way of a hard link, which never replaces.
func linkNew(from, to Entry) error {
	if err := from.Link(to); err != nil {
		return err
	}
	return from.Remove()
}
