package main

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/pathtext"
)

const (
	// listBatch is how many names of one directory are held at a time.
	listBatch = 256
	// listOpen is how many directories are held open at a time, whatever the depth.
	listOpen = 64
)

// listEntry is one entry of a tree. Its path is valid until the next one.
type listEntry struct {
	path   []byte // from the top, with "/" as the separator
	name   string // the last component; "" if err is about listing path
	target string // set for a link
	err    error  // why it could not be looked at
}

// listDir is a directory on the way from the top to the current entry.
type listDir struct {
	end   int // the length of its path, with a final slash
	taken int // how many of its names have been handed out

	root  *containment.Root // nil while it is closed to make room
	file  *os.File
	names []string
	last  bool // no names come after these
}

func (d *listDir) finished() bool { return d.last && len(d.names) == 0 }

// A lister goes through a tree depth first, and follows no link. Unlike
// Root.WalkDir it does not sort, so it never holds a whole directory, and it opens
// each from its parent, so no path is too long for the OS.
type lister struct {
	path  []byte
	stack []*listDir
	open  []*listDir // those of stack that are open; the first is the top
}

// startListing returns a lister of what is below top. That Root must have the
// option NoSymlinks, so that a directory which is swapped for a link is not
// entered. The lister's stop closes top.
func startListing(top *containment.Root) *lister {
	first := &listDir{root: top}
	return &lister{stack: []*listDir{first}, open: []*listDir{first}}
}

// all yields each entry, a directory before what it holds.
func (l *lister) all(yield func(listEntry) bool) {
	for more := true; more && len(l.stack) > 0; {
		more = l.step(yield)
	}
}

func (l *lister) stop() {
	for len(l.open) > 0 {
		l.close(l.open[0])
	}
}

// step yields the next entry of the deepest directory, or leaves that.
func (l *lister) step(yield func(listEntry) bool) bool {
	d := l.stack[len(l.stack)-1]
	l.path = l.path[:d.end]
	if err := l.fill(d); err != nil {
		d.last = true
		return yield(listEntry{path: l.path[:max(d.end-1, 0)], err: err})
	}
	if d.finished() {
		l.close(d)
		l.stack = l.stack[:len(l.stack)-1]
		return true
	}
	name := d.names[0]
	d.names, d.taken = d.names[1:], d.taken+1
	l.path = append(l.path, name...)
	e := listEntry{path: l.path, name: name}
	if e.target, e.err = l.visit(d, name); errors.Is(e.err, fs.ErrNotExist) {
		e.err = nil // It was removed since it was listed.
	}
	return yield(e)
}

// visit returns the target of a link, and enters a directory.
func (l *lister) visit(d *listDir, name string) (target string, err error) {
	// No Root takes a longer name. This also bounds the depth.
	if len(l.path) > pathtext.MaxLen {
		return "", pathtext.Check(string(l.path))
	}
	fi, err := d.root.Lstat(name)
	if err != nil {
		return "", err
	}
	if fi.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 { // A junction is irregular.
		if target, err = d.root.Readlink(name); err == nil || fi.Mode()&fs.ModeSymlink != 0 {
			return target, err
		}
	}
	if !fi.IsDir() {
		return "", nil
	}
	l.path = append(l.path, '/')
	child := &listDir{end: len(l.path)}
	if err := l.hold(child); err != nil {
		return "", err
	}
	l.stack = append(l.stack, child)
	return "", nil
}

// fill gives d its next names, if it has run out.
func (l *lister) fill(d *listDir) (err error) {
	if d.last || len(d.names) > 0 {
		return nil
	}
	if d.root == nil {
		// Its nearest ancestors will be needed next, and are on the way.
		for _, up := range l.stack[max(len(l.stack)-listOpen/2, 0):] {
			if up.end > l.open[len(l.open)-1].end && !up.finished() {
				err = l.hold(up)
			}
		}
		if err != nil {
			return err
		}
	}
	skip := 0
	if d.file == nil {
		if d.file, err = d.root.Open("."); err != nil {
			return err
		}
		skip = d.taken
	}
	for err == nil && len(d.names) < listBatch {
		var names []string
		names, err = d.file.Readdirnames(listBatch - len(d.names))
		n := min(skip, len(names))
		d.names, skip = append(d.names, names[n:]...), skip-n
	}
	if d.last = errors.Is(err, io.EOF); d.last {
		return nil
	}
	return err
}

// hold opens d from its nearest open ancestor, and makes room for it.
func (l *lister) hold(d *listDir) (err error) {
	from := l.open[len(l.open)-1]
	if d.root, err = from.root.OpenRoot(string(l.path[from.end : d.end-1])); err != nil {
		return err
	}
	if l.open = append(l.open, d); len(l.open) > listOpen {
		// A directory is read again up to where it was left, so close a short one.
		l.close(slices.MinFunc(l.open[1:listOpen/2], func(a, b *listDir) int { return cmp.Compare(a.taken, b.taken) }))
	}
	return nil
}

func (l *lister) close(d *listDir) {
	if d.file != nil {
		_ = d.file.Close()
	}
	if d.root != nil {
		_ = d.root.Close()
	}
	*d = listDir{end: d.end, taken: d.taken, last: d.finished()}
	l.open = slices.DeleteFunc(l.open, func(open *listDir) bool { return open == d })
}
