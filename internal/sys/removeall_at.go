//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package sys

import (
	"cmp"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// emptying is a directory whose entries are being removed.
type emptying struct {
	name string
	id   ID
	left []string
}

// RemoveAll removes e and all below it, and returns the first error. It keeps
// one directory open whatever the depth: it climbs back by "..", and answers
// ErrWalk if that is not where it came from.
func (e Entry) RemoveAll() error {
	var (
		first error
		open  *os.File // the directory of the top of the stack, unless that is e's
		stack = []emptying{{left: []string{e.name}}}
	)
	note := func(err error) {
		if !errors.Is(err, unix.ENOENT) {
			first = cmp.Or(first, err)
		}
	}
	moveTo := func(dir *os.File) {
		if open != nil {
			_ = open.Close()
		}
		open = dir
	}
	defer moveTo(nil)
	entry := func(name string) Entry {
		if open == nil {
			return e.Sibling(name)
		}
		return Entry{dir: int(open.Fd()), name: name}
	}

	for {
		top := &stack[len(stack)-1]
		if len(top.left) > 0 {
			name := top.left[0]
			top.left = top.left[1:]
			dir, below, err := entry(name).removeOrList()
			if note(err); dir != nil {
				moveTo(dir)
				stack = append(stack, below)
			}
			continue
		}
		if len(stack) == 1 {
			return first
		}
		stack = stack[:len(stack)-1]
		var parent *os.File
		if len(stack) > 1 {
			var err error
			if parent, err = entry("..").reopen(stack[len(stack)-1].id); err != nil {
				return err
			}
		}
		moveTo(parent)
		note(entry(top.name).Remove())
	}
}

// removeOrList removes e or, if it is a directory with entries, opens and lists
// it.
func (e Entry) removeOrList() (*os.File, emptying, error) {
	refused := e.Remove()
	if refused == nil || errors.Is(refused, unix.ENOENT) {
		return nil, emptying{}, nil
	}
	fd, err := openat(e.dir, e.name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if maybeLink(err) {
		return nil, emptying{}, e.Remove() // No directory, or no longer one.
	}
	if err != nil {
		return nil, emptying{}, err
	}
	dir := os.NewFile(uintptr(fd), e.name)
	info, err := lstatat(fd, ".") // Unlike fstat, this proves that ".." can be taken.
	var names []string
	if err == nil {
		names, err = dir.Readdirnames(-1)
	}
	if err != nil {
		_ = dir.Close()
		return nil, emptying{}, err
	}
	return dir, emptying{e.name, info.ID, names}, nil
}

// reopen opens e, which must be the directory id.
func (e Entry) reopen(id ID) (*os.File, error) {
	fd, err := openat(e.dir, e.name, oSearch|unix.O_DIRECTORY, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil, ErrWalk
	}
	if err != nil {
		return nil, err
	}
	if info, err := fstat(fd); err != nil || info.ID != id {
		release(fd)
		return nil, ErrWalk
	}
	return os.NewFile(uintptr(fd), e.name), nil
}
