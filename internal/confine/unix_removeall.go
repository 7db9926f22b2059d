//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package confine

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/sys"
)

// dirToEmpty is a directory whose entries are being removed.
type dirToEmpty struct {
	name string
	id   sys.ID
	left []string
}

// RemoveAll removes e and all below it, and returns the first error. It keeps one
// directory open whatever the depth, and climbs back by a checked "..".
func (e Entry) RemoveAll() error {
	var first error
	note := func(err error) {
		if !errors.Is(err, unix.ENOENT) {
			first = cmp.Or(first, err)
		}
	}
	here := e.sibling(".") // the directory on top of the stack
	moveTo := func(dir Entry) {
		here.close()
		here = dir
	}
	defer moveTo(Entry{})

	for stack := []dirToEmpty{{left: []string{e.name}}}; ; {
		top := &stack[len(stack)-1]
		if len(top.left) > 0 {
			name := top.left[0]
			top.left = top.left[1:]
			inside, below, err := here.sibling(name).removeOrList()
			if note(err); below != nil {
				moveTo(inside)
				stack = append(stack, *below)
			}
			continue
		}
		if len(stack) == 1 {
			return first
		}
		stack = stack[:len(stack)-1]
		parent := e.sibling(".")
		if len(stack) > 1 {
			var err error
			if parent, err = here.parent(stack[len(stack)-1].id); err != nil {
				return err
			}
		}
		moveTo(parent)
		note(here.sibling(top.name).Remove())
	}
}

// removeOrList removes e or, if it is a directory with entries, enters and lists it.
func (e Entry) removeOrList() (Entry, *dirToEmpty, error) {
	if err := e.Remove(); err == nil || errors.Is(err, unix.ENOENT) {
		return Entry{}, nil, nil
	}
	inside, dir, err := e.list()
	if err == ErrNeedsResolve || errors.Is(err, unix.ENOTDIR) { //nolint:errorlint // It is never wrapped.
		return Entry{}, nil, e.Remove() // The entry is no directory, or no longer one.
	}
	if err != nil {
		return Entry{}, nil, err
	}
	info, err := inside.Lstat() // Unlike fstat, this proves that ".." can be taken.
	var names []string
	if err == nil {
		names, err = dir.Readdirnames(-1)
	}
	if err != nil {
		inside.close()
		return Entry{}, nil, err
	}
	return inside, &dirToEmpty{e.name, info.ID, names}, nil
}
