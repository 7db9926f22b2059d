package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// maxOpenDirs is how many directories of a WalkDir stay open while it is below them.
// A deeper one is closed, and found again by a checked ".." or else by name.
const maxOpenDirs = 8

// WalkDir is containment.Root's WalkDir.
func (r *Root) WalkDir(typed string, fn fs.WalkDirFunc) error {
	use := KeepFinal
	if pathtext.EndsInSlash(typed) {
		use = FollowFinal
	}
	top := &listing{treeWalk: &treeWalk{root: r, typed: typed, fn: fn}, path: typed}
	var fi fs.FileInfo
	err := r.do(typed, r.mode|Unreserved, use, func(name string, mode Mode) (err error) {
		if mode&resolved == 0 && name != "." {
			return ErrNeedsResolve
		}
		top.start = name
		fi, err = r.tree.stat(name, mode, typed, use == FollowFinal)
		return err
	})
	if err != nil {
		err = fn(typed, nil, fault.Path("lstat", typed, err))
	} else if err = fn(typed, fs.FileInfoToDirEntry(fi), nil); err == nil && fi.IsDir() {
		err = top.walk(fs.FileInfoToDirEntry(fi), nil)
	}
	if err == fs.SkipDir || err == fs.SkipAll { //nolint:errorlint // filepath.WalkDir does not unwrap them either.
		return nil
	}
	return err
}

// A treeWalk is one call of WalkDir.
type treeWalk struct {
	root  *Root
	typed string
	start string // It is typed without links.
	fn    fs.WalkDirFunc
}

// linkFree turns a path that fn has seen into a name without links.
func (w *treeWalk) linkFree(path string) string {
	if w.typed != "." {
		path = strings.TrimPrefix(path, w.typed)
	}
	switch below := strings.TrimLeft(filepath.ToSlash(path), "/"); {
	case below == "":
		return w.start
	case w.start == ".":
		return below
	default:
		return w.start + "/" + below
	}
}

// A listing is one directory in a treeWalk.
type listing struct {
	*treeWalk
	path  string // It is what fn sees.
	depth int

	isOpen bool
	inside Entry
	id     sys.ID // It is noted when the directory is closed early.
}

// walk calls fn for all that is below the directory, which fn has accepted as self.
func (l *listing) walk(self fs.DirEntry, parent *listing) error {
	defer l.close()
	entries, err := l.read(self.Name(), parent)
	if l.isOpen && parent != nil && parent.depth >= maxOpenDirs {
		parent.closeEarly()
		defer parent.reopenFrom(l)
	}
	if err != nil {
		if err := l.fn(l.path, self, fault.Path("open", l.path, err)); err != nil {
			return err
		}
	}
	for i := range entries {
		entry := &entries[i]
		path := entry.path()
		err := l.fn(path, entry, nil)
		if err == nil && entry.IsDir() {
			below := &listing{treeWalk: l.treeWalk, path: path, depth: l.depth + 1}
			err = below.walk(entry, l)
		}
		if err != nil && (err != fs.SkipDir || !entry.IsDir()) { //nolint:errorlint // As above.
			return err
		}
	}
	return nil
}

// read opens the directory, following no link, and returns its entries in order.
func (l *listing) read(base string, parent *listing) ([]dirEntry, error) {
	var dir *os.File
	err := l.root.withoutLinks(func() (err error) {
		var e Entry
		if parent != nil && parent.isOpen {
			e = parent.inside.sibling(base)
		} else if e, err = l.root.tree.entry(l.linkFree(l.path), resolved); err != nil {
			return err
		}
		defer e.close()
		l.inside, dir, err = e.list()
		return err
	})
	if l.isOpen = err == nil; !l.isOpen {
		return nil, err
	}
	listed, err := dir.ReadDir(-1)
	entries := make([]dirEntry, 0, len(listed))
	for _, d := range listed {
		if len(l.path)+1+len(d.Name()) > pathtext.MaxLen {
			err = syscall.ENAMETOOLONG // No method would take its path.
			continue
		}
		entries = append(entries, dirEntry{l, d.Name(), d.Type()})
	}
	slices.SortFunc(entries, func(a, b dirEntry) int { return strings.Compare(a.name, b.name) })
	return entries, err
}

func (l *listing) close() {
	if l.isOpen {
		l.inside.close()
		l.isOpen = false
	}
}

func (l *listing) closeEarly() {
	if l.isOpen {
		info, _ := l.inside.Lstat() // With an unknown ID, reopenFrom fails.
		l.id = info.ID
		l.close()
	}
}

// reopenFrom leaves l closed if it cannot be reached from child.
func (l *listing) reopenFrom(child *listing) {
	if child.isOpen {
		inside, err := child.inside.parent(l.id)
		l.inside, l.isOpen = inside, err == nil
	}
}

// withoutLinks runs op on a name that had no link, so one that it meets was swapped in.
func (r *Root) withoutLinks(op func() error) error {
	if err := r.closer.Begin(); err != nil {
		return err
	}
	defer r.closer.End()
	if err := op(); err != ErrNeedsResolve { //nolint:errorlint // It is never wrapped.
		return err
	}
	return fault.ErrSymlink
}

// A dirEntry is an fs.DirEntry that looks its Info up through the root. The entries
// of package os would do so by path, which a swap can lead outside.
type dirEntry struct {
	dir  *listing
	name string
	kind fs.FileMode
}

func (d *dirEntry) Name() string      { return d.name }
func (d *dirEntry) IsDir() bool       { return d.kind.IsDir() }
func (d *dirEntry) Type() fs.FileMode { return d.kind }
func (d *dirEntry) String() string    { return fs.FormatDirEntry(d) }

func (d *dirEntry) Info() (fi fs.FileInfo, err error) {
	err = d.dir.root.withoutLinks(func() (err error) {
		name := d.dir.linkFree(d.path())
		fi, err = d.dir.root.tree.stat(name, resolved, name, false)
		return err
	})
	if err != nil {
		return nil, fault.Path("lstat", d.path(), err)
	}
	return fi, nil
}

// path does not clean the directory's path, since that would change "link/..".
func (d *dirEntry) path() string {
	if d.dir.path == "." {
		return d.name
	}
	return joinHost(d.dir.path, d.name)
}
