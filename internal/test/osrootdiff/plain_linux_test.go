package osrootdiff

import (
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// plain is a root that confines nothing: it calls package os on a joined path.
// Where the two types differ, it shows what a program would have got from the kernel.
type plain string

func openPlain(dir string) (root, error) { return plain(dir), nil }

func (p plain) path(name string) string { return string(p) + "/" + name }

func (p plain) openRoot(name string) (root, error) {
	f, err := os.OpenFile(p.path(name), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return plain(p.path(name)), f.Close()
}

func (p plain) Name() string                           { return string(p) }
func (p plain) Close() error                           { return nil }
func (p plain) FS() fs.FS                              { return os.DirFS(string(p)) }
func (p plain) Open(n string) (*os.File, error)        { return os.Open(p.path(n)) }
func (p plain) Create(n string) (*os.File, error)      { return os.Create(p.path(n)) }
func (p plain) Stat(n string) (fs.FileInfo, error)     { return os.Stat(p.path(n)) }
func (p plain) Lstat(n string) (fs.FileInfo, error)    { return os.Lstat(p.path(n)) }
func (p plain) Readlink(n string) (string, error)      { return os.Readlink(p.path(n)) }
func (p plain) ReadFile(n string) ([]byte, error)      { return os.ReadFile(p.path(n)) }
func (p plain) Mkdir(n string, m fs.FileMode) error    { return os.Mkdir(p.path(n), m) }
func (p plain) MkdirAll(n string, m fs.FileMode) error { return os.MkdirAll(p.path(n), m) }
func (p plain) Remove(n string) error                  { return os.Remove(p.path(n)) }
func (p plain) RemoveAll(n string) error               { return os.RemoveAll(p.path(n)) }
func (p plain) Chmod(n string, m fs.FileMode) error    { return os.Chmod(p.path(n), m) }
func (p plain) Chown(n string, uid, gid int) error     { return os.Chown(p.path(n), uid, gid) }
func (p plain) Lchown(n string, uid, gid int) error    { return os.Lchown(p.path(n), uid, gid) }
func (p plain) Chtimes(n string, a, m time.Time) error { return os.Chtimes(p.path(n), a, m) }
func (p plain) Rename(from, to string) error           { return os.Rename(p.path(from), p.path(to)) }
func (p plain) Link(from, to string) error             { return os.Link(p.path(from), p.path(to)) }
func (p plain) Symlink(target, n string) error         { return os.Symlink(target, p.path(n)) }

func (p plain) OpenFile(n string, flag int, m fs.FileMode) (*os.File, error) {
	return os.OpenFile(p.path(n), flag, m)
}

func (p plain) WriteFile(n string, data []byte, m fs.FileMode) error {
	return os.WriteFile(p.path(n), data, m)
}
