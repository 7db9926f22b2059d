// Package confine keeps the operations of a Root inside its directory.
//
// root.go gives each name first to a back end, and to the walker only if the back
// end cannot vouch for it. This file states what a back end must do. There are
// three, and the files of each are named for it:
//
//   - unix_*.go with linux*.go, on Linux.
//   - unix_*.go with bsd.go, on macOS and the BSDs.
//   - portable_*.go, which rests on os.Root, on Windows, wasm and the rest.
//
// All three use the rename_*.go files, which hold one system call each. The last
// two share other_*.go and stat_as_typed.go. Windows keeps a file's access with
// acl_windows.go, in place of acl_none.go and create_other.go.
package confine

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

// ErrNeedsResolve is how a back end says that it has done nothing, because it met
// a link or a ".." that only the walker can give a meaning, or because the tree
// changed under it. Either way the name is walked again. It is never wrapped.
var ErrNeedsResolve = errors.New("the name needs the walker")

// A back end provides two types, and keeps three promises whatever the name and
// whatever another process does meanwhile:
//
//  1. A tree acts only on what lies below its directory.
//  2. Under NoLinks or resolved, it follows no link. An Entry never follows one.
//  3. Where it cannot be sure of that, it returns ErrNeedsResolve.
var (
	// A tree is an open directory.
	_ interface {
		origin() (sys.Origin, error) // The walker starts there.
		sub(name, shown string) (*tree, error)
		entry(name string, mode Mode) (Entry, error)
		open(name string, mode Mode, req Request) (f *os.File, size int64, err error)
		stat(name string, mode Mode, typed string, follow bool) (fs.FileInfo, error)
		isDir(name string, mode Mode) bool // This fast path may always say false.
		close()
	} = (*tree)(nil)

	// An Entry is one name in an open directory.
	_ interface {
		Lstat() (sys.Info, error)
		Readlink() (string, error)
		Mkdir(perm fs.FileMode) error
		Symlink(target string) error
		Link(to Entry) error
		Rename(to Entry) error
		Remove() error
		IsMountPoint() (bool, error)
		Chmod(mode fs.FileMode) error
		Lchown(uid, gid int) error
		Chtimes(atime, mtime time.Time) error

		renameAtomically(to Entry, how atomicRename) error
		removeAll(force bool) error
		sibling(name string) Entry
		enter() (Entry, error)
		list() (inside Entry, dir *os.File, err error)
		parent(id sys.ID) (Entry, error)
		create(shown string, perm fs.FileMode) (*os.File, error)
		createToReplace(old Entry, shown string, perm fs.FileMode) (*os.File, error)
		info() (fs.FileInfo, error)
		refresh() error
		acl() (acl, labels, error)
		syncDir() error
		close()
	} = Entry{}
)

// A Mode says how a name is to be read.
type Mode uint8

const (
	// NoLinks forbids following links.
	NoLinks Mode = 1 << iota
	// Chroot makes the tree's directory "/".
	Chroot
	// Unreserved allows temporary names. Reads and removals have it, and so do the
	// roots of the jail and of package extract, which apply rules of their own.
	Unreserved
	// resolved marks a name from the walker. It has no link, "." or "..", so a
	// link that turns up in it was swapped in.
	resolved
)

// Want is the kind of file that an open must find.
type Want uint8

// These are the kinds that can be demanded.
const (
	WantAny Want = iota
	WantRegular
	WantDirectory
	WantRegularOrDirectory
)

// refuses reports whether an open must not return, or block on, a file of that kind.
func (w Want) refuses(kind sys.Kind) bool {
	return w == WantRegular && kind != sys.Regular || w == WantRegularOrDirectory && kind == sys.Special
}

// A Request holds the arguments of an open.
type Request struct {
	Name string // the caller's spelling, from which the file takes its name
	Flag int
	Perm fs.FileMode
	Want Want
}

// Exclusive reports whether the request creates a file or fails.
func (r Request) Exclusive() bool { return r.Flag&(os.O_CREATE|os.O_EXCL) == os.O_CREATE|os.O_EXCL }

// NotRegular returns the error for an entry that is needed as a regular file.
func NotRegular(kind sys.Kind) error {
	if kind == sys.Directory {
		return fault.Wrap(fault.ErrNotRegular, syscall.EISDIR)
	}
	return fault.ErrNotRegular
}

// An atomicRename is a kind of rename that only some systems have.
type atomicRename uint8

const (
	noReplace atomicRename = iota // fails if the new name exists
	exchange                      // swaps two entries that exist
)

// missing returns the error where the system cannot do it.
func (how atomicRename) missing() error {
	what := [...]string{noReplace: "rename without replacing", exchange: "exchange two entries"}[how]
	return fault.Because(errors.ErrUnsupported, "this file system cannot "+what+" in one step")
}

// RenameNew moves e to to, unless that exists.
func (e Entry) RenameNew(to Entry) error { return e.renameAtomically(to, noReplace) }

// Exchange gives each of two entries the name of the other.
func (e Entry) Exchange(with Entry) error { return e.renameAtomically(with, exchange) }

// split cuts name before its last component. It returns ErrNeedsResolve if that is
// not the name of an entry. The tree's own directory is the entry ".".
func split(name string) (dir, last string, err error) {
	i := strings.LastIndexByte(name, '/') + 1
	dir, last = name[:i], name[i:]
	if last == "" || last == ".." || last == "." && dir != "" {
		return "", "", ErrNeedsResolve
	}
	return dir, last, nil
}

// descend opens the components of dir one at a time, starting in e's directory, and
// returns the entry last in the deepest. It follows no link and takes no "..".
func descend(e Entry, dir, last string) (Entry, error) {
	for name := range strings.SplitSeq(dir, "/") {
		if name == "" || name == "." {
			continue
		}
		if name == ".." {
			e.close()
			return Entry{}, ErrNeedsResolve
		}
		child, err := e.sibling(name).enter()
		e.close()
		if err != nil {
			return Entry{}, err
		}
		e = child
	}
	e.name = last
	return e, nil
}

// unsupported reports whether err is a file system's way to say that it lacks an
// operation.
func unsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL)
}

// changedUnderStd interprets the failure of os.Root to find what was just there.
func changedUnderStd(err error) error {
	if err == nil || errors.Is(err, fs.ErrPermission) || sys.IsServerFault(err) {
		return err
	}
	return ErrNeedsResolve
}
