package roottest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/containment/containment/internal/confine"
)

// Files is what Root and package os have in common.
type Files interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	ReadFile(name string) ([]byte, error)
	WriteFile(name string, data []byte, perm fs.FileMode) error
	ReadDir(name string) ([]fs.DirEntry, error)
	Stat(name string) (fs.FileInfo, error)
	Lstat(name string) (fs.FileInfo, error)
	Readlink(name string) (string, error)
	Chmod(name string, mode fs.FileMode) error
	Chown(name string, uid, gid int) error
	Lchown(name string, uid, gid int) error
	Chtimes(name string, atime, mtime time.Time) error
	Mkdir(name string, perm fs.FileMode) error
	MkdirAll(name string, perm fs.FileMode) error
	Remove(name string) error
	RemoveAll(name string) error
	Rename(oldname, newname string) error
	Link(oldname, newname string) error
	Symlink(oldname, newname string) error
	Put(name string, src io.Reader, perm fs.FileMode) error
	PutNew(name string, src io.Reader, perm fs.FileMode) error
}

// Plain is a directory with no guard at all: the reference for names inside.
type Plain string

func (p Plain) at(name string) string { return string(p) + "/" + name }

// OpenFile is the function of package os.
func (p Plain) OpenFile(n string, f int, m fs.FileMode) (*os.File, error) {
	return os.OpenFile(p.at(n), f, m)
}

// ReadFile is the function of package os.
func (p Plain) ReadFile(n string) ([]byte, error) { return os.ReadFile(p.at(n)) }

// WriteFile is the function of package os.
func (p Plain) WriteFile(n string, d []byte, m fs.FileMode) error { return os.WriteFile(p.at(n), d, m) }

// ReadDir is the function of package os.
func (p Plain) ReadDir(n string) ([]fs.DirEntry, error) { return os.ReadDir(p.at(n)) }

// Stat is the function of package os.
func (p Plain) Stat(n string) (fs.FileInfo, error) { return os.Stat(p.at(n)) }

// Lstat is the function of package os.
func (p Plain) Lstat(n string) (fs.FileInfo, error) { return os.Lstat(p.at(n)) }

// Readlink is the function of package os.
func (p Plain) Readlink(n string) (string, error) { return os.Readlink(p.at(n)) }

// Chmod is the function of package os.
func (p Plain) Chmod(n string, m fs.FileMode) error { return os.Chmod(p.at(n), m) }

// Chown is the function of package os.
func (p Plain) Chown(n string, u, g int) error { return os.Chown(p.at(n), u, g) }

// Lchown is the function of package os.
func (p Plain) Lchown(n string, u, g int) error { return os.Lchown(p.at(n), u, g) }

// Chtimes is the function of package os.
func (p Plain) Chtimes(n string, a, m time.Time) error { return os.Chtimes(p.at(n), a, m) }

// Mkdir is the function of package os.
func (p Plain) Mkdir(n string, m fs.FileMode) error { return os.Mkdir(p.at(n), m) }

// MkdirAll is the function of package os.
func (p Plain) MkdirAll(n string, m fs.FileMode) error { return os.MkdirAll(p.at(n), m) }

// Remove is the function of package os.
func (p Plain) Remove(n string) error { return os.Remove(p.at(n)) }

// RemoveAll is the function of package os.
func (p Plain) RemoveAll(n string) error { return os.RemoveAll(p.at(n)) }

// Rename is the function of package os.
func (p Plain) Rename(o, n string) error { return os.Rename(p.at(o), p.at(n)) }

// Link is the function of package os.
func (p Plain) Link(o, n string) error { return hardLink(p.at(o), p.at(n)) }

// Symlink is the function of package os.
func (p Plain) Symlink(o, n string) error { return os.Symlink(o, p.at(n)) }

// Put writes in place.
func (p Plain) Put(n string, src io.Reader, m fs.FileMode) error {
	return p.write(n, os.O_TRUNC, src, m)
}

// PutNew writes with O_EXCL.
func (p Plain) PutNew(n string, src io.Reader, m fs.FileMode) error {
	return p.write(n, os.O_EXCL, src, m)
}

func (p Plain) write(name string, flag int, src io.Reader, perm fs.FileMode) error {
	f, err := p.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, src)
	return errors.Join(err, f.Close())
}

// An Operation calls one method on a name, and describes the result.
type Operation struct {
	Name    string
	Follows bool // It follows a final link.
	Do      func(d Files, name string) (string, error)
}

// Opening returns an operation that opens a file with flag.
func Opening(flag int) func(Files, string) (string, error) {
	return func(d Files, name string) (string, error) {
		f, err := d.OpenFile(name, flag, 0o644)
		if err != nil {
			return "", err
		}
		defer func() { _ = f.Close() }()
		if flag&os.O_WRONLY != 0 {
			_, err = f.WriteString("written")
			return "", err
		}
		return describe(f.Stat())
	}
}

func describe(fi fs.FileInfo, err error) (string, error) {
	switch {
	case err != nil:
		return "", err
	case fi.Mode().IsRegular():
		return fmt.Sprint(fi.Mode(), fi.Size()), nil
	}
	return fi.Mode().String(), nil
}

func silent(do func(d Files, name string) error) func(Files, string) (string, error) {
	return func(d Files, name string) (string, error) { return "", do(d, name) }
}

// SomeTime is a time that no new file has.
var SomeTime = time.Unix(1e9, 0)

// Operations needs a file "spare" in the root, and takes the name "fresh".
var Operations = []Operation{
	{"Open", true, Opening(os.O_RDONLY)},
	{"Create", true, Opening(os.O_WRONLY | os.O_CREATE | os.O_TRUNC)},
	{"Append", true, Opening(os.O_WRONLY | os.O_APPEND)},
	{"Exclusive", false, Opening(os.O_WRONLY | os.O_CREATE | os.O_EXCL)},
	{"NoFollow", confine.ONoFollow == 0, Opening(os.O_RDONLY | confine.ONoFollow)},
	{"ReadFile", true, func(d Files, n string) (string, error) {
		data, err := d.ReadFile(n)
		return string(data), err
	}},
	{"ReadDir", true, func(d Files, n string) (string, error) {
		entries, err := d.ReadDir(n)
		return fmt.Sprint(entries), err
	}},
	{"Stat", true, func(d Files, n string) (string, error) { return describe(d.Stat(n)) }},
	{"Lstat", false, func(d Files, n string) (string, error) { return describe(d.Lstat(n)) }},
	{"Readlink", false, func(d Files, n string) (string, error) {
		target, err := d.Readlink(n)
		if filepath.IsAbs(target) {
			return "absolute", err
		}
		return target, err
	}},
	{"Chtimes", true, func(d Files, n string) (string, error) {
		if err := d.Chtimes(n, time.Time{}, SomeTime); err != nil {
			return "", err
		}
		fi, err := d.Stat(n)
		return fmt.Sprint(err == nil && fi.ModTime().Equal(SomeTime)), err
	}},
	{"WriteFile", true, silent(func(d Files, n string) error { return d.WriteFile(n, []byte("new"), 0o600) })},
	{"Put", true, silent(func(d Files, n string) error { return d.Put(n, strings.NewReader("put"), 0o600) })},
	{"PutNew", false, silent(func(d Files, n string) error { return d.PutNew(n, strings.NewReader("put"), 0o600) })},
	{"Chmod", true, silent(func(d Files, n string) error { return d.Chmod(n, 0o750) })},
	{"Chown", true, silent(func(d Files, n string) error { return d.Chown(n, -1, os.Getgid()) })},
	{"Lchown", false, silent(func(d Files, n string) error { return d.Lchown(n, -1, os.Getgid()) })},
	{"Mkdir", false, silent(func(d Files, n string) error { return d.Mkdir(n, 0o750) })},
	{"MkdirAll", true, silent(func(d Files, n string) error { return d.MkdirAll(n, 0o750) })},
	{"Remove", false, silent(Files.Remove)},
	{"RemoveAll", false, silent(Files.RemoveAll)},
	{"RenameFrom", false, silent(func(d Files, n string) error { return d.Rename(n, "fresh") })},
	{"RenameTo", false, silent(func(d Files, n string) error { return d.Rename("spare", n) })},
	{"LinkFrom", false, silent(func(d Files, n string) error { return d.Link(n, "fresh") })},
	{"LinkTo", false, silent(func(d Files, n string) error { return d.Link("spare", n) })},
	{"Symlink", false, silent(func(d Files, n string) error { return d.Symlink("a/b", n) })},
}

// Errno reduces an error to what a caller can match. Only on Linux does every
// back end give the very errno that package os gives.
func Errno(err error) string {
	var number syscall.Errno
	switch {
	case err == nil:
		return "ok"
	case runtime.GOOS == "linux" && errors.As(err, &number):
		return number.Error()
	}
	return "failed"
}
