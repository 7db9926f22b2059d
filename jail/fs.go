package jail

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
)

// FS returns the directory dir as a file system, for walking and searching. Each
// call on it is a request to the jail, so denied entries are neither listed nor
// opened, a link may lead to any root, and only directories and regular files
// can be opened. It also implements fs.StatFS, fs.ReadFileFS, fs.ReadDirFS and
// fs.ReadLinkFS, and lasts until the jail is closed.
func (j *Jail) FS(dir string) (fs.FS, error) {
	d, err := j.resolve(dir, Read)
	if err != nil {
		return nil, fault.Path("open", dir, err)
	}
	full := d.String()
	if v := d.here(); v.unsure && len(v.due) > 0 {
		// With "sites/*/key", the name of a link in dir denies what its real path would not.
		full, err = j.policy.absolute(dir)
	}
	var fi fs.FileInfo
	if err == nil {
		fi, err = j.stat(full)
	}
	if err == nil && !fi.IsDir() {
		err = syscall.ENOTDIR
	}
	if err != nil {
		return nil, fault.Path("open", dir, err)
	}
	return jailFS{j, full}, nil
}

type jailFS struct {
	jail *Jail
	dir  string
}

// call runs op on the path that name stands for, and reports against name.
func (f jailFS) call(what, name string, op func(full string) error) error {
	if err := pathtext.CheckFSName(name); err != nil {
		return fault.Path(what, name, err)
	}
	return fault.Path(what, name, op(under(f.dir, name)))
}

func (f jailFS) Open(name string) (file fs.File, err error) {
	err = f.call("open", name, func(full string) error {
		regular, err := f.jail.Open(full)
		if err == nil {
			file = fsFile{regular, path.Base(name)}
		}
		if !errors.Is(err, syscall.EISDIR) {
			return err
		}
		dir := &fsDir{name: name}
		if dir.info, err = f.Stat(name); err != nil {
			return err
		}
		if dir.entries, err = f.jail.readDir(full); err == nil {
			file = dir
		}
		return err
	})
	return file, err
}

func (f jailFS) Stat(name string) (fs.FileInfo, error) { return f.describe("stat", name, f.jail.stat) }

func (f jailFS) Lstat(name string) (fs.FileInfo, error) {
	return f.describe("lstat", name, f.jail.lstat)
}

func (f jailFS) describe(what, name string, stat func(string) (fs.FileInfo, error)) (fi fs.FileInfo, err error) {
	err = f.call(what, name, func(full string) (err error) {
		fi, err = stat(full)
		return err
	})
	return confine.Named(fi, path.Base(name)), err
}

func (f jailFS) ReadFile(name string) (data []byte, err error) {
	err = f.call("readfile", name, func(full string) (err error) {
		data, err = f.jail.readFile(full)
		return err
	})
	return data, err
}

func (f jailFS) ReadDir(name string) (entries []fs.DirEntry, err error) {
	err = f.call("readdir", name, func(full string) (err error) {
		entries, err = f.jail.readDir(full)
		return err
	})
	return entries, err
}

func (f jailFS) ReadLink(name string) (target string, err error) {
	err = f.call("readlink", name, func(full string) error {
		return f.jail.do(full, useReadLink, func(files *containment.Root, name string) (err error) {
			target, err = files.Readlink(name)
			return err
		})
	})
	return target, err
}

// fsFile is a regular file under the name that it was opened by, as io/fs
// demands. It has none of the methods by which an *os.File changes its file.
type fsFile struct {
	readOnlyFile
	name string
}

type readOnlyFile interface {
	fs.File
	io.Seeker
	io.ReaderAt
}

func (f fsFile) Stat() (fs.FileInfo, error) {
	fi, err := f.readOnlyFile.Stat()
	return confine.Named(fi, f.name), err
}

// fsDir is a directory as it was listed when it was opened.
type fsDir struct {
	name    string
	info    fs.FileInfo
	entries []fs.DirEntry
}

func (d *fsDir) Stat() (fs.FileInfo, error) { return d.info, nil }
func (d *fsDir) Read([]byte) (int, error)   { return 0, fault.Path("read", d.name, syscall.EISDIR) }
func (d *fsDir) Close() error               { return nil }

func (d *fsDir) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(d.entries) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.entries) {
		n = len(d.entries)
	}
	batch := d.entries[:n:n]
	d.entries = d.entries[n:]
	return batch, nil
}
