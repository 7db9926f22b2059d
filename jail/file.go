package jail

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
)

// Open opens a regular file for reading. Anything else is
// containment.ErrNotRegular; it never blocks on a FIFO.
func (j *Jail) Open(path string) (*os.File, error) { return j.OpenFile(path, os.O_RDONLY, 0) }

// OpenFile opens a regular file as os.OpenFile does, and refuses what
// [Jail.Open] refuses. Any flag that could change the file needs Write access,
// O_TRUNC and O_CREATE included. perm may hold only the bits 0o777.
func (j *Jail) OpenFile(path string, flag int, perm fs.FileMode) (f *os.File, err error) {
	use := useWrite
	if flag&^(harmlessFlags|confine.ONoFollow|os.O_SYNC|os.O_EXCL) == os.O_RDONLY {
		use = useRead
	}
	if flag&confine.ONoFollow != 0 || (confine.Request{Flag: flag}).Exclusive() {
		use |= noFollow
	}
	err = j.do(path, use, func(files *containment.Root, name string) (err error) {
		if flag != os.O_RDONLY && !(confine.Request{Flag: flag}).Exclusive() {
			// Look first, because opening a device or a FIFO has effects of its own.
			switch fi, err := files.Lstat(name); {
			case err != nil:
			case fi.Mode()&fs.ModeSymlink != 0 && flag&confine.ONoFollow != 0:
				return syscall.ELOOP
			case fi.Mode()&(fs.ModeNamedPipe|fs.ModeDevice) != 0:
				return containment.ErrNotRegular
			}
		}
		f, err = files.FS().(confine.RegularOpener).OpenRegular(confine.Request{Name: name, Flag: flag, Perm: perm})
		return err
	})
	return f, fault.Path("open", path, err)
}

// ReadFile returns the content of a regular file. It refuses what [Jail.Open]
// refuses.
func (j *Jail) ReadFile(path string) ([]byte, error) {
	data, err := j.readFile(path)
	return data, fault.Path("read", path, err)
}

func (j *Jail) readFile(path string) (data []byte, err error) {
	err = j.do(path, useRead, func(files *containment.Root, name string) (err error) {
		data, err = files.ReadFile(name)
		return err
	})
	return data, err
}

// Put replaces a file with the content of src, atomically and durably, as
// containment.Root's Put does. A refused call reads nothing from src and makes
// no temporary file.
func (j *Jail) Put(path string, src io.Reader, perm fs.FileMode) error {
	var late error
	once := watchedReader{Reader: src}
	err := j.do(path, useWrite, func(files *containment.Root, name string) error {
		err := files.Put(name, &once, perm)
		if once.read {
			// Whatever went wrong, another attempt would store half of src.
			late, err = err, nil
		}
		return err
	})
	if err == nil {
		err = late
	}
	return fault.Path("put", path, err)
}

type watchedReader struct {
	io.Reader
	read bool
}

func (r *watchedReader) Read(p []byte) (int, error) {
	r.read = true
	return r.Reader.Read(p)
}

// Stat describes a file, following links.
func (j *Jail) Stat(path string) (fs.FileInfo, error) {
	fi, err := j.stat(path)
	if err != nil || fi.Name() == filepath.Base(path) {
		return fi, fault.Path("stat", path, err)
	}
	// It bears its target's name. os.SameFile accepts only what package os made, so
	// that is asked for the right name, and believed if it found the same file.
	full, _ := j.policy.Absolute(path)
	if typed, err := os.Stat(full); err == nil && os.SameFile(typed, fi) {
		return typed, nil
	}
	return confine.Named(fi, filepath.Base(path)), nil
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
	if err == nil && fi.Name() != filepath.Base(path) && fi.IsDir() {
		return j.Stat(path) // A root, or "link/": no link is left to keep.
	}
	return fi, fault.Path("lstat", path, err)
}

func (j *Jail) lstat(path string) (fi fs.FileInfo, err error) {
	err = j.do(path, useRead|noFollow, func(files *containment.Root, name string) (err error) {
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
	err = j.do(path, useRead, func(files *containment.Root, name string) (err error) {
		entries, err = files.ReadDir(name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return j.policy.Denies(e.Name()) }), nil
}
