package confine

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
)

// maxOpenDirs is how many directories of a WalkDir stay open while it is below them.
// Deeper ones are closed, and found again by name if they are needed once more.
const maxOpenDirs = 8

// WalkDir is containment.Root's WalkDir.
func (r *Root) WalkDir(typed string, fn fs.WalkDirFunc) error {
	use := KeepFinal
	if pathtext.EndsInSlash(typed) {
		use = FollowFinal
	}
	top := &listing{root: r, path: typed}
	var fi fs.FileInfo
	err := r.do(typed, r.Mode, use, func(name string, mode Mode) (err error) {
		if mode&resolved == 0 && name != "." {
			return ErrNeedsResolve
		}
		top.name = name
		fi, err = r.tree.stat(name, mode, typed, use == FollowFinal)
		return err
	})
	if err != nil {
		err = fn(typed, nil, fault.Path("lstat", typed, err))
	} else if err = fn(typed, fs.FileInfoToDirEntry(fi), nil); err == nil && fi.IsDir() {
		err = top.walk(fs.FileInfoToDirEntry(fi), nil, fn)
	}
	if err == fs.SkipDir || err == fs.SkipAll { //nolint:errorlint // filepath.WalkDir does not unwrap them either.
		return nil
	}
	return err
}

// A listing is one directory in a WalkDir.
type listing struct {
	root  *Root
	path  string // It is what the callback sees.
	name  string // It leads there from the root, with no link.
	depth int

	file   *os.File // It is nil while the directory is closed.
	inside Entry
}

// walk calls fn for all that is below the directory, which fn has accepted as self.
func (l *listing) walk(self fs.DirEntry, parent *listing, fn fs.WalkDirFunc) error {
	defer l.close()
	entries, err := l.read(self.Name(), parent)
	if err != nil {
		if err := fn(l.path, self, fault.Path("open", l.path, err)); err != nil {
			return err
		}
	}
	for i := range entries {
		entry := &entries[i]
		path := entry.path()
		err := fn(path, entry, nil)
		if err == nil && entry.IsDir() {
			below := &listing{root: l.root, path: path, name: entry.linkFreeName(), depth: l.depth + 1}
			err = below.walk(entry, l, fn)
		}
		if err != nil && (err != fs.SkipDir || !entry.IsDir()) { //nolint:errorlint // As above.
			return err
		}
	}
	return nil
}

// read opens the directory, following no link, and returns its entries in order.
func (l *listing) read(base string, parent *listing) (entries []dirEntry, err error) {
	err = l.root.withoutLinks(func() (err error) {
		var e Entry
		if parent != nil && parent.file != nil {
			e = parent.inside.sibling(base)
		} else if e, err = l.root.tree.entry(l.name, resolved); err != nil {
			return err
		}
		defer e.close()
		l.inside, l.file, err = e.list()
		return err
	})
	if parent != nil && parent.depth >= maxOpenDirs {
		parent.close()
	}
	if err != nil {
		return nil, err
	}
	listed, err := l.file.ReadDir(-1)
	entries = make([]dirEntry, len(listed))
	for i, d := range listed {
		entries[i] = dirEntry{l, d.Name(), d.Type()}
	}
	slices.SortFunc(entries, func(a, b dirEntry) int { return strings.Compare(a.name, b.name) })
	return entries, err
}

func (l *listing) close() {
	if l.file != nil {
		_ = l.file.Close()
		l.inside.close()
		l.file = nil
	}
}

// withoutLinks runs op on a name that had no link, so one that it meets was swapped in.
func (r *Root) withoutLinks(op func() error) error {
	if err := r.Begin(); err != nil {
		return err
	}
	defer r.End()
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
		name := d.linkFreeName()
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

func (d *dirEntry) linkFreeName() string {
	if d.dir.name == "." {
		return d.name
	}
	return d.dir.name + "/" + d.name
}
