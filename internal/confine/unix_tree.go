//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package confine

import (
	"cmp"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/sys"
)

// A tree is an open directory. All that is opened or changed is found from fd.
type tree struct {
	fd   int
	file *os.File // owns fd
	name string   // the start of the names of open files

	// std is the same directory as an os.Root, because only package os can make
	// certain values: see directoryFile and stat.
	std     *os.Root
	fromStd bool // fd was opened through std, so they are sure to be one directory.
}

// openDirFlags are for opening a directory through package os. With O_NONBLOCK it
// saves four system calls, and a directory never blocks anyway.
const openDirFlags = os.O_RDONLY | unix.O_DIRECTORY | unix.O_NONBLOCK

func openTree(path string, _ sys.Origin) (*tree, error) {
	std, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	file, err := std.OpenFile(".", openDirFlags, 0)
	if err != nil {
		_ = std.Close()
		return nil, err
	}
	return &tree{fd: int(file.Fd()), file: file, name: path, std: std, fromStd: true}, nil
}

// sub opens the directory name, following no link, as a tree that is called shown.
// Once open, it resolves nothing through t.
func (t *tree) sub(name, shown string) (*tree, error) {
	fd, err := t.openFD(name, NoLinks, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), name)
	info, err := sys.Fstat(fd)
	var std *os.Root
	if err == nil {
		std, err = t.stdFor(name, info.ID)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &tree{fd: fd, file: file, name: shown, std: std}, nil
}

// stdFor opens an os.Root on the directory name, which has the given ID. On Linux
// it tries the host's path first, which can pass a directory that is not readable.
func (t *tree) stdFor(name string, id sys.ID) (*os.Root, error) {
	check := func(std *os.Root, err error) (*os.Root, error) {
		if err != nil {
			return nil, err
		}
		fi, err := std.Stat(".")
		// A directory that cannot be searched has no files to name.
		if err == nil && sys.InfoOf(fi).ID == id || stdOnlyNamesFiles && errors.Is(err, fs.ErrPermission) {
			return std, nil
		}
		_ = std.Close()
		return nil, cmp.Or(err, ErrNeedsResolve)
	}
	// Without the final "/" or "/.", a FIFO that is swapped in would block the call.
	if stdOnlyNamesFiles {
		if std, err := check(os.OpenRoot(sys.Join(joinHost(t.std.Name(), name), ""))); err == nil {
			return std, nil
		}
	}
	std, err := check(t.std.OpenRoot(name + "/."))
	return std, changedUnderStd(err)
}

func (t *tree) close() {
	_ = t.file.Close()
	_ = t.std.Close()
}

func (t *tree) origin() (sys.Origin, error) { return sys.Opened(t.fd), nil }

// entry opens the directory that holds the last component of name.
func (t *tree) entry(name string, mode Mode) (Entry, error) {
	dir, last, err := split(name)
	if err != nil {
		return Entry{}, err
	}
	if dir != "" {
		// The "." keeps dir's last link from counting as a final one.
		fd, err := openBeneath(t.fd, dir+".", mode, sys.OSearch|unix.O_DIRECTORY, 0)
		if !errors.Is(err, sys.ErrUseOpenat) {
			return Entry{dir: fd, owned: err == nil, name: last}, err
		}
	}
	return descend(Entry{dir: t.fd}, dir, last)
}

// openFD opens name in one call if it can. For a resolved name it opens the parent
// first, so that an error about the last component is final and is not mistaken for
// a reason to walk again.
func (t *tree) openFD(name string, mode Mode, flag int, perm fs.FileMode) (int, error) {
	if mode&resolved == 0 {
		fd, err := openBeneath(t.fd, name, mode, flag, perm)
		// Only the parent can tell whether ENOENT from creating a file is about its name.
		if !errors.Is(err, sys.ErrUseOpenat) && (flag&unix.O_CREAT == 0 || !errors.Is(err, unix.ENOENT)) {
			return fd, err
		}
	}
	e, err := t.entry(name, mode)
	if err != nil {
		return -1, err
	}
	defer e.close()
	return e.open(flag, perm)
}
