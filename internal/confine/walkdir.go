package confine

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
	top := &listing{treeWalk: &treeWalk{root: r, typed: typed, fn: fn}}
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
		err = top.walk(fs.FileInfoToDirEntry(fi))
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
	start string // typed without links
	fn    fs.WalkDirFunc

	// deepest is the path of the directory that was entered last. It starts with the
	// path of each directory above, so that a deep walk keeps one path and not all.
	deepest string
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
	parent *listing
	name   string
	length int // of the path that fn sees, or zero for the top
	depth  int

	mu     sync.Mutex // lets Info use inside from another goroutine
	isOpen bool
	inside Entry
	id     sys.ID // noted when the directory is closed early
}

// path returns what fn sees. It is valid only while the walk is in or below l.
func (l *listing) path() string { return cmp.Or(l.deepest[:l.length], l.typed) }

// walk calls fn for all that is below the directory, which fn has accepted as self.
func (l *listing) walk(self fs.DirEntry) error {
	defer l.close()
	entries, err := l.read()
	if parent := l.parent; l.isOpen && parent != nil && parent.depth >= maxOpenDirs {
		parent.closeEarly()
		defer parent.reopenFrom(l)
	}
	if err != nil {
		if err := l.fn(l.path(), self, fault.Path("open", l.path(), err)); err != nil {
			return err
		}
	}
	for i := range entries {
		entry := &entries[i]
		path := joinBelow(l.path(), entry.name)
		err := l.fn(path, entry, nil)
		if err == nil && entry.IsDir() {
			l.deepest = path
			err = (&listing{treeWalk: l.treeWalk, parent: l, name: entry.name, length: len(path), depth: l.depth + 1}).walk(entry)
		}
		if err != nil && (err != fs.SkipDir || !entry.IsDir()) { //nolint:errorlint // As above.
			return err
		}
	}
	return nil
}

// read opens the directory, following no link, and returns its entries in order.
func (l *listing) read() ([]dirEntry, error) {
	var dir *os.File
	err := l.root.withoutLinks(func() (err error) {
		var e Entry
		if l.parent != nil && l.parent.isOpen {
			e = l.parent.inside.sibling(l.name)
		} else if e, err = l.root.tree.entry(l.linkFree(l.path()), resolved); err != nil {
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
		if len(l.path())+1+len(d.Name()) > pathtext.MaxLen {
			err = syscall.ENAMETOOLONG // No method would take its path.
			continue
		}
		entries = append(entries, dirEntry{l, d.Name(), d.Type()})
	}
	slices.SortFunc(entries, func(a, b dirEntry) int { return strings.Compare(a.name, b.name) })
	return entries, err
}

func (l *listing) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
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
		l.mu.Lock()
		defer l.mu.Unlock()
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

// Info finds the entry by its name. That takes a step for each directory above, so
// a deep entry is looked up in its own directory while that is open.
func (d *dirEntry) Info() (fi fs.FileInfo, err error) {
	err = d.dir.root.withoutLinks(func() (err error) {
		d.dir.mu.Lock()
		defer d.dir.mu.Unlock()
		if d.dir.isOpen && d.dir.depth >= maxOpenDirs {
			if fi, err = d.dir.inside.sibling(d.name).info(); err == nil {
				return nil
			}
		}
		name := d.dir.linkFree(d.path())
		fi, err = d.dir.root.tree.stat(name, resolved, name, false)
		return err
	})
	if err != nil {
		return nil, fault.Path("lstat", d.path(), err)
	}
	return fi, nil
}

// path builds the entry's path anew, since the walk may have moved on.
func (d *dirEntry) path() string {
	names := []string{d.name}
	for l := d.dir; l.parent != nil; l = l.parent {
		names = append(names, l.name)
	}
	slices.Reverse(names)
	return joinBelow(d.dir.typed, strings.Join(names, string(os.PathSeparator)))
}

// joinBelow does not clean dir, since that would change "link/..".
func joinBelow(dir, name string) string {
	if dir == "." {
		return name
	}
	return joinHost(dir, name)
}
