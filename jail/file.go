package jail

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

// Open opens a regular file for reading. Anything else is
// containment.ErrNotRegular; it never blocks on a FIFO.
func (j *Jail) Open(path string) (*os.File, error) { return j.OpenFile(path, os.O_RDONLY, 0) }

// OpenFile opens a regular file as os.OpenFile does, and refuses what
// [Jail.Open] refuses. Any flag that could change the file needs Write access,
// O_TRUNC and O_CREATE included. perm may hold only the bits 0o777.
func (j *Jail) OpenFile(path string, flag int, perm fs.FileMode) (f *os.File, err error) {
	req := confine.Request{Flag: flag, Perm: perm, Want: confine.WantRegular}
	reads := flag&^(harmlessFlags|confine.ONoFollow|os.O_SYNC|os.O_EXCL) == os.O_RDONLY
	noFollow := flag&confine.ONoFollow != 0
	use := useWrite
	switch {
	case req.Exclusive():
		use = useCreate
	case reads && noFollow:
		use = useReadLink
	case reads:
		use = useRead
	case noFollow:
		use = useNoFollow
	}
	f, _, err = j.open(path, use, req)
	return f, fault.Path("open", path, err)
}

func (j *Jail) open(path string, use usage, req confine.Request) (f *os.File, size int64, err error) {
	r := request{jail: j}
	err = r.do(path, use, func(files *containment.Root, name string) (err error) {
		if r.ifKind.file != nil {
			return confine.NotRegular(sys.Directory) // It was one, and a file in its place is denied.
		}
		req.Name = name
		f, size, err = (*confine.Root)(files).Open(req)
		return err
	})
	return f, size, err
}

// ReadFile returns the content of a regular file. It refuses what [Jail.Open]
// refuses.
func (j *Jail) ReadFile(path string) ([]byte, error) {
	data, err := j.readFile(path)
	return data, fault.Path("read", path, err)
}

// readFile reads once the request has ended, so that a large file holds up no rename.
func (j *Jail) readFile(path string) ([]byte, error) {
	f, size, err := j.open(path, useRead, confine.Request{Want: confine.WantRegular})
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return confine.ReadAll(f, size)
}

// Put replaces a file with the content of src, atomically and durably, as
// containment.Root's Put does. Its directory must exist: see [Jail.MkdirParents].
// A refused call reads nothing from src and makes no temporary file. An error from
// src can be found with errors.Is and errors.As.
//
// The content goes first to a file with a name for which containment.IsTemporary is
// true. No method of any jail creates, changes or renames an entry with such a name or
// with another spelling of it, such as CONTAI~1.TMP, so Put publishes only what it
// wrote. Remove can delete one, which makes its Put fail.
func (j *Jail) Put(path string, src io.Reader, perm fs.FileMode) error {
	return j.PutFunc(path, perm, func(w io.Writer) error {
		_, err := io.Copy(w, src)
		return err
	})
}

// PutFunc is [Jail.Put] for code that has an encoder and no reader. It calls write
// once, and not at all if the path is refused. The file is replaced only if write
// returns nil and every Write has succeeded.
func (j *Jail) PutFunc(path string, perm fs.FileMode, write func(io.Writer) error) error {
	r := request{jail: j}
	var refusal error
	err := r.do(path, useWrite, func(files *containment.Root, name string) error {
		return files.PutFunc(name, perm, func(w io.Writer) error {
			r.commit()
			if err := write(w); err != nil {
				return err
			}
			refusal = r.decideAgain(path)
			return refusal
		})
	})
	return fault.Path("put", path, cmp.Or(refusal, err))
}

// Stat describes a file, following links.
func (j *Jail) Stat(path string) (fs.FileInfo, error) {
	fi, err := j.stat(path)
	if err != nil {
		return nil, fault.Path("stat", path, err)
	}
	return j.named(fi, path), nil
}

// named returns fi under the last component of path, which leads to it.
func (j *Jail) named(fi fs.FileInfo, path string) fs.FileInfo {
	if fi.Name() == filepath.Base(path) {
		return fi
	}
	// os.SameFile accepts only a FileInfo that package os made, so package os is asked
	// for one with the right name. It is believed only if it says nothing else that is new.
	full, _ := j.policy.absolute(path)
	if typed, err := os.Stat(full); err == nil && sameState(typed, fi) {
		return typed
	}
	return confine.Named(fi, filepath.Base(path))
}

func (j *Jail) stat(path string) (fi fs.FileInfo, err error) {
	err = j.do(path, useRead, func(files *containment.Root, name string) (err error) {
		fi, err = files.Stat(name)
		return err
	})
	return fi, err
}

// Lstat describes a file or, if path ends in a link, the link.
func (j *Jail) Lstat(path string) (fs.FileInfo, error) {
	fi, err := j.lstat(path)
	if err != nil {
		return nil, fault.Path("lstat", path, err)
	}
	if fi.IsDir() {
		fi = j.named(fi, path) // The path may be a root, or end in "link/".
	}
	return fi, nil
}

func (j *Jail) lstat(path string) (fi fs.FileInfo, err error) {
	err = j.do(path, useReadLink, func(files *containment.Root, name string) (err error) {
		fi, err = files.Lstat(name)
		return err
	})
	return fi, err
}

// ReadDir returns the entries of a directory, sorted by name, without those that
// are denied.
func (j *Jail) ReadDir(path string) ([]fs.DirEntry, error) {
	entries, err := j.readDir(path)
	return entries, fault.Path("readdir", path, err)
}

func (j *Jail) readDir(path string) (entries []fs.DirEntry, err error) {
	r := request{jail: j, lists: true}
	err = r.do(path, useRead, func(files *containment.Root, name string) (err error) {
		if dir := r.openAndAllowRenames(files, name); dir != nil {
			defer func() { _ = dir.Close() }()
			files, name = dir, "."
		}
		entries, err = files.ReadDir(name)
		return cmp.Or(err, r.ifKind.refusalAs(true))
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return j.policy.deny.advance(r.due, e.Name()).denies.as(e.IsDir()) != nil
	}), nil
}
