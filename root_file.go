package containment

import (
	"cmp"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
)

// Open opens a file or a directory for reading. Like os.Open it blocks on a
// FIFO, so use [Root.OpenRegular] to serve a file that a client names.
func (r *Root) Open(name string) (*os.File, error) { return r.OpenFile(name, os.O_RDONLY, 0) }

// Create creates or truncates a file, as os.Create does.
func (r *Root) Create(name string) (*os.File, error) {
	return r.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

// OpenFile opens a file as os.OpenFile does, and honors O_NOFOLLOW. perm may
// hold only the bits 0o777.
func (r *Root) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	f, _, err := r.dir().Open(confine.Request{Name: name, Flag: flag, Perm: perm})
	return f, fault.Path("open", name, err)
}

// OpenRegular opens a regular file for reading. Anything else is
// [ErrNotRegular]; it never blocks on a FIFO. To open a directory too, use [Root.Open].
func (r *Root) OpenRegular(name string) (*os.File, error) {
	f, _, err := r.dir().Open(confine.Request{Name: name, Want: confine.WantRegular})
	return f, fault.Path("open", name, err)
}

// ReadFile returns the content of a regular file. It refuses what
// [Root.OpenRegular] refuses.
func (r *Root) ReadFile(name string) ([]byte, error) {
	f, size, err := r.dir().Open(confine.Request{Name: name, Want: confine.WantRegular})
	if err != nil {
		return nil, fault.Path("open", name, err)
	}
	defer func() { _ = f.Close() }()
	data, err := confine.ReadAll(f, size)
	return data, fault.Path("read", name, err)
}

// WriteFile writes a file in place, as os.WriteFile does. [Root.Put] replaces
// one atomically.
func (r *Root) WriteFile(name string, data []byte, perm fs.FileMode) error {
	f, err := r.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, perm)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return fault.Path("write", name, cmp.Or(err, f.Close()))
}

// ReadDir returns the entries of a directory, sorted by name. Their Info was
// taken through the open directory, so no later swap can change it.
func (r *Root) ReadDir(name string) ([]fs.DirEntry, error) {
	f, _, err := r.dir().Open(confine.Request{Name: name, Want: confine.WantDirectory})
	if err != nil {
		return nil, fault.Path("open", name, err)
	}
	defer func() { _ = f.Close() }()
	entries, err := f.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, fault.Path("readdir", name, err)
}

// CreateTemp makes a new file with mode 0o600 in the directory dir, or in the
// root if dir is "". A random string replaces the last "*" of pattern, or comes
// after it. It returns the open file and its name in the root.
func (r *Root) CreateTemp(dir, pattern string) (f *os.File, name string, err error) {
	prefix, suffix := pattern, ""
	if i := strings.LastIndexByte(pattern, '*'); i >= 0 {
		prefix, suffix = pattern[:i], pattern[i+1:]
	}
	random := confine.RandomText()
	if name = prefix + random + suffix; IsTemporary(name) {
		name = prefix + "0" + random[1:] + suffix // No temporary name has this digit.
	}
	if err := checkEntry(name); err != nil {
		return nil, "", fault.Path("createtemp", pattern, err)
	}
	name = confine.InDir(dir, name)
	if f, err = r.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return nil, "", err
	}
	return f, name, nil
}
