//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package sys

import (
	"errors"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/fault"
)

// A Tree is an open directory. The caller must keep Close from racing with the
// other methods.
type Tree struct {
	file *os.File // owns fd
	fd   int
	name string

	// Only package os can make certain values: see directoryFile. std serves for
	// that alone, and prefix is where the tree lay in it when it was opened.
	std    *sharedRoot
	prefix string
}

type sharedRoot struct {
	*os.Root
	users atomic.Int32
}

// OpenTree opens the directory at path.
func OpenTree(path string, _ func() (Origin, error)) (*Tree, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	file, err := root.Open(".")
	if err != nil {
		_ = root.Close()
		return nil, err
	}
	return newTree(file, path, &sharedRoot{Root: root}, ""), nil
}

func newTree(file *os.File, name string, std *sharedRoot, prefix string) *Tree {
	std.users.Add(1)
	return &Tree{file: file, fd: int(file.Fd()), name: name, std: std, prefix: prefix}
}

// Sub opens the directory name as a tree, which is to be called shown.
func (t *Tree) Sub(name, shown string) (*Tree, error) {
	fd, err := t.open(name, Resolved, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), shown)
	std, prefix, err := t.stdFor(name, fd)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return newTree(file, shown, std, prefix), nil
}

// Close closes the tree.
func (t *Tree) Close() {
	_ = t.file.Close()
	if t.std.users.Add(-1) == 0 {
		_ = t.std.Close()
	}
}

// Origin returns the tree's directory as the start of a walk.
func (t *Tree) Origin() Origin { return Origin{fd: t.fd} }

// Entry opens the directory that holds the last component of name.
func (t *Tree) Entry(name string, how How) (Entry, error) {
	dir, last, err := split(name)
	if err != nil {
		return Entry{}, err
	}
	if dir != "" {
		// The "." keeps dir's last link from counting as a final one.
		fd, err := t.openAtOnce(dir+".", how, oSearch|unix.O_DIRECTORY, 0)
		if !errors.Is(err, errNoOpenat2) {
			return Entry{dir: fd, owned: err == nil, name: last}, err
		}
	}
	return descend(Entry{dir: t.fd}, dir, last)
}

func (t *Tree) open(name string, how How, flag int, perm fs.FileMode) (int, error) {
	if how&Resolved == 0 {
		if fd, err := t.openAtOnce(name, how, flag, perm); !errors.Is(err, errNoOpenat2) {
			return fd, err
		}
	}
	e, err := t.Entry(name, how)
	if err != nil {
		return -1, err
	}
	defer e.Close()
	return e.open(flag, perm)
}

// Open opens name, and also returns the size of the file.
func (t *Tree) Open(name string, how How, req Request) (*os.File, int64, error) {
	flag := req.Flag
	switch req.Want {
	case WantRegular:
		flag |= unix.O_NONBLOCK | unix.O_NOCTTY // A FIFO would block until it has a peer.
	case WantDirectory:
		flag |= unix.O_DIRECTORY
	}
	fd, err := t.open(name, how, flag, req.Perm)
	switch {
	case errors.Is(err, unix.ENXIO), errors.Is(err, errOpenSocket):
		return nil, 0, fault.Wrap(fault.ErrNotRegular, err)
	case errors.Is(err, unix.EISDIR) && req.Want == WantRegular:
		return nil, 0, NotRegular(Directory)
	case err != nil:
		return nil, 0, err
	}

	info := Info{Kind: Regular}
	if !req.Exclusive() {
		info, err = fstat(fd)
	}
	switch {
	case err != nil:
	case info.Kind == Symlink && flag&unix.O_NOFOLLOW == 0:
		err = ErrWalk // O_PATH opens the link itself.
	case req.Want == WantRegular && info.Kind != Regular:
		err = NotRegular(info.Kind)
	case req.Want == WantRegular:
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, req.Flag)
	case info.Kind == Directory:
		defer release(fd)
		f, err := t.directoryFile(fd, info.ID, name, how, req)
		return f, 0, err
	case info.Kind == Special:
		allowDeadlines(fd)
	}
	if err != nil {
		release(fd)
		return nil, 0, err
	}
	return os.NewFile(uintptr(fd), join(t.name, req.Name)), info.Size, nil
}

// directoryFile returns a file for the directory fd. One from os.NewFile would
// stat its entries later and by path, which a swap can lead outside; one from
// os.Root does not. So os.Root opens the directory again, and its identity is
// checked.
func (t *Tree) directoryFile(fd int, id ID, name string, how How, req Request) (*os.File, error) {
	const flag = os.O_RDONLY | unix.O_DIRECTORY
	if req.Want != WantDirectory { // Else the file is not handed out, and needs no name.
		for _, try := range [...]string{req.Name, name} {
			f, err := t.std.OpenFile(join(t.prefix, try), flag, 0)
			if err != nil {
				continue
			}
			if info, err := fstat(int(f.Fd())); err == nil && info.ID == id {
				return f, nil
			}
			_ = f.Close()
		}
		if how&Resolved == 0 {
			return nil, ErrWalk
		}
	}
	// os.Root cannot pass a search-only directory, nor find a tree that has moved.
	// Put the descriptor into a file that it opened for its own directory.
	f, err := t.std.OpenFile(".", flag, 0)
	if err != nil {
		return nil, err
	}
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := again(func() error { return unix.Dup2(fd, int(f.Fd())) }); err != nil {
		_ = f.Close()
		return nil, err
	}
	unix.CloseOnExec(int(f.Fd()))
	return f, nil
}
