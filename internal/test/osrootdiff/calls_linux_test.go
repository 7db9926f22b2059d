package osrootdiff

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/containment/containment"
)

// root has the methods that both types share.
type root interface {
	Name() string
	Close() error
	FS() fs.FS
	Open(string) (*os.File, error)
	Create(string) (*os.File, error)
	OpenFile(string, int, fs.FileMode) (*os.File, error)
	Stat(string) (fs.FileInfo, error)
	Lstat(string) (fs.FileInfo, error)
	Readlink(string) (string, error)
	ReadFile(string) ([]byte, error)
	WriteFile(string, []byte, fs.FileMode) error
	Mkdir(string, fs.FileMode) error
	MkdirAll(string, fs.FileMode) error
	Remove(string) error
	RemoveAll(string) error
	Chmod(string, fs.FileMode) error
	Chown(string, int, int) error
	Lchown(string, int, int) error
	Chtimes(string, time.Time, time.Time) error
	Rename(string, string) error
	Link(string, string) error
	Symlink(string, string) error
}

// An opener is the function OpenRoot of one of the packages.
type opener func(dir string) (root, error)

func openTheirs(dir string) (root, error) { return os.OpenRoot(dir) }
func openOurs(dir string) (root, error)   { return containment.OpenRoot(dir) }

func openBelow(r root, name string) (root, error) {
	switch r := r.(type) {
	case *os.Root:
		return r.OpenRoot(name)
	case plain:
		return r.openRoot(name)
	}
	return r.(*containment.Root).OpenRoot(name)
}

func openIn(r root, name string) (*os.File, error) {
	switch r.(type) {
	case *os.Root:
		return os.OpenInRoot(r.Name(), name)
	case *containment.Root:
		return containment.OpenInRoot(r.Name(), name)
	}
	return r.Open(name)
}

// A call does one thing with a name, and describes what it got.
type call func(r root, name string) (string, error)

// reads are the calls that change nothing.
var reads = map[string]call{
	"Open":            func(r root, name string) (string, error) { return describeFile(r.Open(name)) },
	"OpenInRoot":      func(r root, name string) (string, error) { return describeFile(openIn(r, name)) },
	"O_RDWR":          openFile(os.O_RDWR),
	"O_NOFOLLOW":      openFile(unix.O_NOFOLLOW),
	"O_DIRECTORY":     openFile(unix.O_DIRECTORY),
	"O_PATH":          openFile(unix.O_PATH),
	"O_PATH,NOFOLLOW": openFile(unix.O_PATH | unix.O_NOFOLLOW),
	"Stat":            func(r root, name string) (string, error) { return describeInfo(r.Stat(name)) },
	"Lstat":           func(r root, name string) (string, error) { return describeInfo(r.Lstat(name)) },
	"Readlink":        root.Readlink,
	"ReadFile":        func(r root, name string) (string, error) { return describeData(r.ReadFile(name)) },
	"OpenRoot": func(r root, name string) (string, error) {
		sub, err := openBelow(r, name)
		if err != nil {
			return "", err
		}
		return sub.Name(), sub.Close()
	},
	"FS.Open":     func(r root, name string) (string, error) { return describeFile(r.FS().Open(name)) },
	"FS.Stat":     func(r root, name string) (string, error) { return describeInfo(fs.Stat(r.FS(), name)) },
	"FS.Lstat":    func(r root, name string) (string, error) { return describeInfo(fs.Lstat(r.FS(), name)) },
	"FS.ReadLink": func(r root, name string) (string, error) { return fs.ReadLink(r.FS(), name) },
	"FS.ReadFile": func(r root, name string) (string, error) { return describeData(fs.ReadFile(r.FS(), name)) },
	"FS.ReadDir": func(r root, name string) (string, error) {
		entries, err := fs.ReadDir(r.FS(), name)
		return fmt.Sprint(entries), err
	},
}

// writes are the calls after which the tree is compared as well.
var writes = map[string]call{
	"Create":    func(r root, name string) (string, error) { return describeFile(r.Create(name)) },
	"O_CREATE":  openFile(os.O_RDONLY | os.O_CREATE),
	"O_EXCL":    openFile(os.O_WRONLY | os.O_CREATE | os.O_EXCL),
	"O_TRUNC":   openFile(os.O_WRONLY | os.O_TRUNC),
	"WriteFile": change(func(r root, name string) error { return r.WriteFile(name, []byte("data"), 0o640) }),
	"Mkdir":     change(func(r root, name string) error { return r.Mkdir(name, 0o750) }),
	"MkdirAll":  change(func(r root, name string) error { return r.MkdirAll(name, 0o750) }),
	"Remove":    change(root.Remove),
	"RemoveAll": change(root.RemoveAll),
	"Chmod":     change(func(r root, name string) error { return r.Chmod(name, 0o710) }),
	"Chown":     change(func(r root, name string) error { return r.Chown(name, -1, otherGroup) }),
	"Lchown":    change(func(r root, name string) error { return r.Lchown(name, -1, otherGroup) }),
	"Chtimes":   change(func(r root, name string) error { return r.Chtimes(name, time.Time{}, longAgo) }),

	"RenameFrom":  change(func(r root, name string) error { return r.Rename(name, "moved") }),
	"RenameTo":    change(func(r root, name string) error { return r.Rename("spare", name) }),
	"RenameDirTo": change(func(r root, name string) error { return r.Rename("sparedir", name) }),
	"LinkFrom":    change(func(r root, name string) error { return r.Link(name, "linked") }),
	"LinkTo":      change(func(r root, name string) error { return r.Link("spare", name) }),
	"Symlink":     change(func(r root, name string) error { return r.Symlink("spare", name) }),
	"SymlinkTo":   change(func(r root, name string) error { return r.Symlink(name, "linked") }),
}

const otherGroup = 54321

var longAgo = time.Unix(1e9, 0)

func openFile(flag int) call {
	return func(r root, name string) (string, error) { return describeFile(r.OpenFile(name, flag, 0o640)) }
}

func change(do func(root, string) error) call {
	return func(r root, name string) (string, error) { return "", do(r, name) }
}

func describeData(data []byte, err error) (string, error) { return string(data), err }

// describeInfo puts the name in guillemets, so that outcome.unnamed can find it.
func describeInfo(info fs.FileInfo, err error) (string, error) {
	if err != nil {
		return "", err
	}
	size := info.Size()
	if !info.Mode().IsRegular() {
		size = 0
	}
	return fmt.Sprintf("%v %d «%s»", info.Mode(), size, info.Name()), nil
}

func describeFile(f fs.File, err error) (string, error) {
	if err != nil {
		return "", err
	}
	text, err := describeInfo(f.Stat())
	if file, ok := f.(*os.File); ok {
		text += " «" + file.Name() + "»"
		if file.SetDeadline(time.Time{}) == nil {
			text += ", takes a deadline"
		}
	}
	_, seeks := f.(io.Seeker)
	return fmt.Sprint(text, ", seeks ", seeks), errors.Join(err, f.Close())
}

// class names what a caller can tell about err with errors.Is.
func class(err error) string {
	var errno syscall.Errno
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, containment.ErrEscapes), strings.HasSuffix(err.Error(), "path escapes from parent"):
		return "escapes"
	case errors.Is(err, containment.ErrBadRoot):
		return "ErrBadRoot"
	case errors.Is(err, containment.ErrIsRoot):
		return "ErrIsRoot"
	case errors.Is(err, containment.ErrNotRegular):
		return "ErrNotRegular"
	case errors.Is(err, containment.ErrUnresolved):
		return "ErrUnresolved"
	case errors.Is(err, fs.ErrInvalid):
		return "ErrInvalid"
	case errors.Is(err, fs.ErrClosed):
		return "ErrClosed"
	case errors.As(err, &errno):
		return unix.ErrnoName(errno)
	}
	return "untyped"
}
