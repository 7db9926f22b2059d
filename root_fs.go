package containment

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
)

// WalkDir calls fn for name and for everything below it, in the order and with the
// rules of filepath.WalkDir. Each path that fn gets starts with name, or is a plain
// name if that is ".", and can be given to the methods of r.
//
// Unlike fs.WalkDir on [Root.FS], it takes names that are not UTF-8. It enters no
// link below name: if a directory becomes a link meanwhile, fn is called for it a
// second time, with [ErrSymlink]. It holds about ten directories open at any depth.
// An entry whose path would exceed 32,767 bytes is left out, and fn is called a second
// time for its directory, with ENAMETOOLONG.
// An entry's Info is looked up when it is called, and never describes anything
// outside the root.
func (r *Root) WalkDir(name string, fn fs.WalkDirFunc) error { return r.dir().WalkDir(name, fn) }

// FS returns the root as a file system, which also implements fs.StatFS,
// fs.ReadFileFS, fs.ReadDirFS and fs.ReadLinkFS. A link that leads out is
// fs.ErrPermission, which http.FileServerFS answers with 403. Opening a FIFO, a
// socket or a device is [ErrNotRegular], and never blocks.
func (r *Root) FS() fs.FS { return rootFS{r} }

type rootFS struct{ root *Root }

func checkFSName(op, name string) error { return fault.Path(op, name, pathtext.CheckFSName(name)) }

func (f rootFS) Open(name string) (fs.File, error) {
	if err := checkFSName("open", name); err != nil {
		return nil, err
	}
	file, _, err := f.root.dir().Open(confine.Request{Name: name, Want: confine.WantRegularOrDirectory})
	if err != nil {
		return nil, fault.Path("open", name, err)
	}
	if base := path.Base(name); filepath.Base(file.Name()) != base {
		return namedFile{file, base}, nil
	}
	return file, nil
}

func (f rootFS) Stat(name string) (fs.FileInfo, error) {
	if err := checkFSName("stat", name); err != nil {
		return nil, err
	}
	fi, err := f.root.Stat(name)
	return confine.Named(fi, path.Base(name)), err
}

func (f rootFS) Lstat(name string) (fs.FileInfo, error) {
	if err := checkFSName("lstat", name); err != nil {
		return nil, err
	}
	return f.root.Lstat(name)
}

func (f rootFS) ReadFile(name string) ([]byte, error) {
	if err := checkFSName("readfile", name); err != nil {
		return nil, err
	}
	return f.root.ReadFile(name)
}

func (f rootFS) ReadDir(name string) ([]fs.DirEntry, error) {
	if err := checkFSName("readdir", name); err != nil {
		return nil, err
	}
	return f.root.ReadDir(name)
}

func (f rootFS) ReadLink(name string) (string, error) {
	if err := checkFSName("readlink", name); err != nil {
		return "", err
	}
	return f.root.Readlink(name)
}

// namedFile is a file that was reached through a link that os.Root cannot
// follow, and so bears its target's name. io/fs demands the link's.
type namedFile struct {
	*os.File
	name string
}

func (f namedFile) Stat() (fs.FileInfo, error) {
	fi, err := f.File.Stat()
	return confine.Named(fi, f.name), err
}
