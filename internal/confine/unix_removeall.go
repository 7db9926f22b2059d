//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package confine

import (
	"cmp"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/sys"
)

// dirToEmpty is a directory whose entries are being removed.
type dirToEmpty struct {
	name string
	id   sys.ID
	left []string
}

// RemoveAll removes e and all below it, and returns the first error. It keeps
// one directory open whatever the depth: it climbs back by "..", and returns
// ErrNeedsResolve if that is not where it came from.
func (e Entry) RemoveAll() error {
	var (
		first error
		open  *os.File // It is the directory on top of the stack, unless that is e's.
		stack = []dirToEmpty{{left: []string{e.name}}}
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
			return e.sibling(name)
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
func (e Entry) removeOrList() (*os.File, dirToEmpty, error) {
	refused := e.Remove()
	if refused == nil || errors.Is(refused, unix.ENOENT) {
		return nil, dirToEmpty{}, nil
	}
	inside, dir, err := e.list()
	if err == ErrNeedsResolve || errors.Is(err, unix.ENOTDIR) { //nolint:errorlint // It is never wrapped.
		return nil, dirToEmpty{}, e.Remove() // It is no directory, or no longer one.
	}
	if err != nil {
		return nil, dirToEmpty{}, err
	}
	info, err := inside.Lstat() // Unlike fstat, this proves that ".." can be taken.
	var names []string
	if err == nil {
		names, err = dir.Readdirnames(-1)
	}
	if err != nil {
		_ = dir.Close()
		return nil, dirToEmpty{}, err
	}
	return dir, dirToEmpty{e.name, info.ID, names}, nil
}

// reopen opens e, which must be the directory id.
func (e Entry) reopen(id sys.ID) (*os.File, error) {
	fd, err := sys.Openat(e.dir, e.name, sys.OSearch|unix.O_DIRECTORY, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil, ErrNeedsResolve
	}
	if err != nil {
		return nil, err
	}
	if info, err := sys.Fstat(fd); err != nil || info.ID != id {
		sys.Release(fd)
		return nil, cmp.Or(err, ErrNeedsResolve)
	}
	return os.NewFile(uintptr(fd), e.name), nil
}
