package containment

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
)

// Open opens a file or a directory for reading. Like os.Open it blocks on a
// FIFO; [Root.OpenRegular] does not.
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
// [ErrNotRegular]; it never blocks on a FIFO.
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

// Put replaces a file with the content of src, atomically and durably: readers,
// and a restart after a crash, find the old content or the new. It writes where
// [Root.WriteFile] would, but to a new file, so other hard links keep the old
// content. Anything there that is not a regular file is [ErrNotRegular].
//
// A new file gets perm, before the umask. A file that is replaced keeps its
// permission bits, its owner, its group and, on Linux, its ACL, as far as the caller
// may set them. Where it may not, the bits are narrowed so that nobody gains access.
// A stranger's file in a sticky directory passes nothing on. The ACLs of other
// systems are not kept, and Windows refuses to replace a file that is read-only, or
// that another program holds open without sharing it for deletion.
//
// The content goes first to a file named ".containment-*.tmp" in the same
// directory. A failure removes it and leaves the old content, but a process that is
// killed may leave it behind. An error from syncing the directory comes after
// the new content is in place. On Windows, and where the directory cannot be
// read, only the file is synced.
//
// An error from src can be found with errors.Is and errors.As. [HTTPStatus] answers
// it with 500, unless it matches fs.ErrInvalid.
func (r *Root) Put(name string, src io.Reader, perm fs.FileMode) error {
	return r.PutFunc(name, perm, copyFrom(src))
}

// PutFunc is [Root.Put] for code that has an encoder and no reader. It calls write
// once, and not at all if the name is refused. The file is replaced only if write
// returns nil and every Write has succeeded. The writer is not buffered, and is
// valid until write returns.
func (r *Root) PutFunc(name string, perm fs.FileMode, write func(io.Writer) error) error {
	return fault.Path("put", name, r.dir().Put(name, perm, true, write))
}

// PutNew is [Root.Put] for a name that must not be taken, even by a link: else
// it fails with fs.ErrExist. Of concurrent calls for one name, exactly one
// succeeds. On a file system that has neither hard links nor [Root.RenameNew], it
// fails with errors.ErrUnsupported.
func (r *Root) PutNew(name string, src io.Reader, perm fs.FileMode) error {
	return fault.Path("put", name, r.dir().Put(name, perm, false, copyFrom(src)))
}

func copyFrom(src io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, src)
		return err
	}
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
	// filepath.Join would clean "link/.." away.
	switch {
	case dir == "" || dir == ".":
	case pathtext.EndsInSlash(dir):
		name = dir + name
	default:
		name = dir + "/" + name
	}
	if f, err = r.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return nil, "", err
	}
	return f, name, nil
}

// IsTemporary reports whether a component of name is one that this module gives to
// unfinished work: ".containment-", 16 characters of a-z and 2-7, and ".tmp", in
// any letter case. Use it to leave such entries out of a listing.
//
// Through a [Root], such an entry and all below it can be read, listed and removed.
// Every other change, and opening it as a Root, is [ErrInvalidName], also by way of
// a link. So one request cannot change what another is about to publish.
func IsTemporary(name string) bool { return confine.IsTemporary(name) }
