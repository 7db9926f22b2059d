package containment_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/testenv"
)

// files is what Root and package os have in common.
type files interface {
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

// plain is a directory with no guard at all: the reference for names inside.
type plain string

func (p plain) at(name string) string { return string(p) + "/" + name }

func (p plain) OpenFile(n string, f int, m fs.FileMode) (*os.File, error) {
	return os.OpenFile(p.at(n), f, m)
}
func (p plain) ReadFile(n string) ([]byte, error)                 { return os.ReadFile(p.at(n)) }
func (p plain) WriteFile(n string, d []byte, m fs.FileMode) error { return os.WriteFile(p.at(n), d, m) }
func (p plain) ReadDir(n string) ([]fs.DirEntry, error)           { return os.ReadDir(p.at(n)) }
func (p plain) Stat(n string) (fs.FileInfo, error)                { return os.Stat(p.at(n)) }
func (p plain) Lstat(n string) (fs.FileInfo, error)               { return os.Lstat(p.at(n)) }
func (p plain) Readlink(n string) (string, error)                 { return os.Readlink(p.at(n)) }
func (p plain) Chmod(n string, m fs.FileMode) error               { return os.Chmod(p.at(n), m) }
func (p plain) Chown(n string, u, g int) error                    { return os.Chown(p.at(n), u, g) }
func (p plain) Lchown(n string, u, g int) error                   { return os.Lchown(p.at(n), u, g) }
func (p plain) Chtimes(n string, a, m time.Time) error            { return os.Chtimes(p.at(n), a, m) }
func (p plain) Mkdir(n string, m fs.FileMode) error               { return os.Mkdir(p.at(n), m) }
func (p plain) MkdirAll(n string, m fs.FileMode) error            { return os.MkdirAll(p.at(n), m) }
func (p plain) Remove(n string) error                             { return os.Remove(p.at(n)) }
func (p plain) RemoveAll(n string) error                          { return os.RemoveAll(p.at(n)) }
func (p plain) Rename(o, n string) error                          { return os.Rename(p.at(o), p.at(n)) }
func (p plain) Link(o, n string) error                            { return os.Link(p.at(o), p.at(n)) }
func (p plain) Symlink(o, n string) error                         { return os.Symlink(o, p.at(n)) }

func (p plain) Put(n string, src io.Reader, m fs.FileMode) error {
	return p.write(n, os.O_TRUNC, src, m)
}
func (p plain) PutNew(n string, src io.Reader, m fs.FileMode) error {
	return p.write(n, os.O_EXCL, src, m)
}

func (p plain) write(name string, flag int, src io.Reader, perm fs.FileMode) error {
	f, err := p.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, src)
	return errors.Join(err, f.Close())
}

// An operation calls one method on a name, and describes the result.
type operation struct {
	name    string
	follows bool // a final link
	do      func(d files, name string) (string, error)
}

func opening(flag int) func(files, string) (string, error) {
	return func(d files, name string) (string, error) {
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

func silent(do func(d files, name string) error) func(files, string) (string, error) {
	return func(d files, name string) (string, error) { return "", do(d, name) }
}

var someTime = time.Unix(1e9, 0)

// operations needs a file "spare" in the root, and takes the name "fresh".
var operations = []operation{
	{"Open", true, opening(os.O_RDONLY)},
	{"Create", true, opening(os.O_WRONLY | os.O_CREATE | os.O_TRUNC)},
	{"Append", true, opening(os.O_WRONLY | os.O_APPEND)},
	{"Exclusive", false, opening(os.O_WRONLY | os.O_CREATE | os.O_EXCL)},
	{"NoFollow", sys.ONoFollow == 0, opening(os.O_RDONLY | sys.ONoFollow)},
	{"ReadFile", true, func(d files, n string) (string, error) {
		data, err := d.ReadFile(n)
		return string(data), err
	}},
	{"ReadDir", true, func(d files, n string) (string, error) {
		entries, err := d.ReadDir(n)
		return fmt.Sprint(entries), err
	}},
	{"Stat", true, func(d files, n string) (string, error) { return describe(d.Stat(n)) }},
	{"Lstat", false, func(d files, n string) (string, error) { return describe(d.Lstat(n)) }},
	{"Readlink", false, func(d files, n string) (string, error) {
		target, err := d.Readlink(n)
		if filepath.IsAbs(target) {
			return "absolute", err
		}
		return target, err
	}},
	{"Chtimes", true, func(d files, n string) (string, error) {
		if err := d.Chtimes(n, time.Time{}, someTime); err != nil {
			return "", err
		}
		fi, err := d.Stat(n)
		return fmt.Sprint(err == nil && fi.ModTime().Equal(someTime)), err
	}},
	{"WriteFile", true, silent(func(d files, n string) error { return d.WriteFile(n, []byte("new"), 0o600) })},
	{"Put", true, silent(func(d files, n string) error { return d.Put(n, strings.NewReader("put"), 0o600) })},
	{"PutNew", false, silent(func(d files, n string) error { return d.PutNew(n, strings.NewReader("put"), 0o600) })},
	{"Chmod", true, silent(func(d files, n string) error { return d.Chmod(n, 0o750) })},
	{"Chown", true, silent(func(d files, n string) error { return d.Chown(n, -1, os.Getgid()) })},
	{"Lchown", false, silent(func(d files, n string) error { return d.Lchown(n, -1, os.Getgid()) })},
	{"Mkdir", false, silent(func(d files, n string) error { return d.Mkdir(n, 0o750) })},
	{"MkdirAll", true, silent(func(d files, n string) error { return d.MkdirAll(n, 0o750) })},
	{"Remove", false, silent(files.Remove)},
	{"RemoveAll", false, silent(files.RemoveAll)},
	{"RenameFrom", false, silent(func(d files, n string) error { return d.Rename(n, "fresh") })},
	{"RenameTo", false, silent(func(d files, n string) error { return d.Rename("spare", n) })},
	{"LinkFrom", false, silent(func(d files, n string) error { return d.Link(n, "fresh") })},
	{"LinkTo", false, silent(func(d files, n string) error { return d.Link("spare", n) })},
	{"Symlink", false, silent(func(d files, n string) error { return d.Symlink("a/b", n) })},
}

// errno reduces an error to what a caller can match. Only on Linux does every
// back end give the very errno that package os gives.
func errno(err error) string {
	var number syscall.Errno
	switch {
	case err == nil:
		return "ok"
	case runtime.GOOS == "linux" && errors.As(err, &number):
		return number.Error()
	}
	return "failed"
}

// twins is one tree twice over: under a Root, and with no guard.
type twins struct {
	root           *containment.Root
	guarded, loose string
}

// agree demands that op on name does through Root what op on same does without.
func (w twins) agree(t *testing.T, op operation, name, same string) {
	t.Helper()
	got, gotErr := op.do(w.root, name)
	want, wantErr := op.do(plain(w.loose+"/store"), same)
	require.Equal(t, errno(wantErr), errno(gotErr), "%s(%q): %v, not %v", op.name, name, gotErr, wantErr)
	require.Equal(t, want, got, "%s(%q)", op.name, name)
	require.Equal(t, testenv.Snapshot(t, w.loose), testenv.Snapshot(t, w.guarded), "%s(%q)", op.name, name)
	if gotErr != nil {
		require.NotContains(t, gotErr.Error(), w.guarded)
		require.NotErrorIs(t, gotErr, containment.ErrUnresolved)
		require.NotErrorIs(t, gotErr, containment.ErrEscapes)
		require.NotErrorIs(t, gotErr, sys.ErrChanged)
	}
}

// refuses demands that op on name fails with want and changes nothing.
func (w twins) refuses(t *testing.T, op operation, name string, want error) {
	t.Helper()
	_, err := op.do(w.root, name)
	require.ErrorIs(t, err, want, "%s(%q)", op.name, name)
	require.NotContains(t, err.Error(), w.guarded+"/store")
	require.Equal(t, testenv.Snapshot(t, w.loose), testenv.Snapshot(t, w.guarded), "%s(%q)", op.name, name)
}

// A nameCase is a name, the links that it needs, and what every method must make
// of it.
type nameCase struct {
	name  string
	links []string
	opt   containment.Option
	same  string // what an unguarded call must be given to do the same, if not name
	all   error  // the refusal from every method
	final error  // the refusal from the methods that follow a final link
}

var nameCases = []nameCase{
	{name: "f"},
	{name: "a/b"},
	{name: "a/b/"},
	{name: "a//./b/f"},
	{name: "a/../f"},
	{name: "empty"},
	{name: "new"},
	{name: "new/x"},
	{name: "f/x"},
	{name: "..data"},
	{name: "l/f", links: []string{"l -> a/b"}},
	{name: "l", links: []string{"l -> a/b/f"}},
	{name: "l", links: []string{"l -> a"}},
	{name: "l", links: []string{"l -> a/new"}},
	{name: "l", links: []string{"l -> l"}},
	{name: "l", links: []string{"l -> $TOP/store/f"}},
	{name: "l/b", links: []string{"l -> $TOP/store/a"}},
	{name: "l/new", links: []string{"l -> ../store/a"}},
	{name: "l1/b/f", links: chain("", "l", 12, "a")},

	{name: "", all: containment.ErrInvalidName},
	{name: "new/\x00", all: containment.ErrInvalidName},
	{name: "..", all: containment.ErrEscapes},
	{name: "../out/secret", all: containment.ErrEscapes},
	{name: "a/../../out/new", all: containment.ErrEscapes},
	{name: "../store/f", all: containment.ErrEscapes},
	{name: "/f", all: containment.ErrEscapes},
	{name: "l/secret", links: []string{"l -> ../out"}, all: containment.ErrEscapes},
	{name: "l/new/x", links: []string{"l -> $TOP/out"}, all: containment.ErrEscapes},
	{name: "l/store/f", links: []string{"l -> .."}, all: containment.ErrEscapes},
	{name: "l", links: []string{"l -> ../out"}, final: containment.ErrEscapes},
	{name: "l", links: []string{"l -> $TOP/out/secret"}, final: containment.ErrEscapes},
	{name: "l", links: []string{"l -> ../out/new"}, final: containment.ErrEscapes},
	{name: "l", links: []string{"l -> m/", "m -> ../out/new"}, final: containment.ErrEscapes},

	{opt: containment.NoSymlinks(), name: "a/../a/b/f"},
	{opt: containment.NoSymlinks(), name: "a/new"},
	{opt: containment.NoSymlinks(), name: "../out/secret", all: containment.ErrEscapes},
	{opt: containment.NoSymlinks(), name: "l/b/f", links: []string{"l -> a"}, all: containment.ErrSymlink},
	{opt: containment.NoSymlinks(), name: "l", links: []string{"l -> f"}, final: containment.ErrSymlink},
	{opt: containment.NoSymlinks(), name: "l", links: []string{"l -> new"}, final: containment.ErrSymlink},

	{opt: containment.Chroot(), name: "/a/b/f", same: "a/b/f"},
	{opt: containment.Chroot(), name: "../../f", same: "f"},
	{opt: containment.Chroot(), name: "../out/secret", same: "out/secret"},
	{opt: containment.Chroot(), name: "a/l/new", links: []string{"a/l -> /empty"}, same: "empty/new"},
	{opt: containment.Chroot(), name: "a/l/b/f", links: []string{"a/l -> ../../../a"}, same: "a/b/f"},
}

// unsupported says why this system cannot compare op with package os, or "".
func (c nameCase) unsupported(t *testing.T, op operation) string {
	js := runtime.GOOS == "js"
	switch {
	case c.all != nil:
	case op.name == "Symlink" && errors.Is(fixture.Symlink("f", testenv.Dir(t)+"/l"), fixture.ErrNoLinks):
		return "needs links"
	case op.name == "Chmod" && runtime.GOOS == "wasip1" && c.final == nil:
		return "WASI has no modes"
	case op.name == "LinkFrom" && js && c.name == "l":
		return "os.Root makes no hard link to a link here"
	case op.name == "RemoveAll" && js && c.name == "f/x":
		return "os.RemoveAll ignores ENOTDIR here"
	}
	return ""
}

func (c nameCase) run(t *testing.T) {
	entries := []string{"store/f", "store/spare", "store/a/b/f", "store/empty/", "out/secret"}
	for _, link := range c.links {
		entries = append(entries, "store/"+link)
	}
	w := twins{guarded: testenv.Tree(t, entries...), loose: testenv.Tree(t, entries...)}
	start := testenv.Snapshot(t, w.loose)
	require.Equal(t, "out/secret", content(t, w.guarded+"/store/../out/secret"))

	for _, op := range operations {
		if why := c.unsupported(t, op); why != "" {
			t.Run(op.name, func(t *testing.T) { t.Skip(why) })
			continue
		}
		root, err := containment.OpenRoot(w.guarded+"/store", c.opt)
		require.NoError(t, err)
		w.root = root
		switch {
		case c.all != nil:
			w.refuses(t, op, c.name, c.all)
		case c.final != nil && (op.follows || op.name == "NoFollow" && errors.Is(c.final, containment.ErrSymlink)):
			w.refuses(t, op, c.name, c.final)
		case c.same != "":
			w.agree(t, op, c.name, c.same)
		default:
			w.agree(t, op, c.name, c.name)
		}
		require.NoError(t, root.Close())
		if !maps.Equal(start, testenv.Snapshot(t, w.loose)) {
			for _, top := range []string{w.guarded, w.loose} {
				require.NoError(t, os.RemoveAll(top))
				require.NoError(t, fixture.Build(top, entries...))
			}
		}
	}
}

func runMethodTable(t *testing.T) {
	testenv.NoLeaks(t)
	for _, c := range nameCases {
		t.Run(c.name, c.run)
	}
}

func TestEveryMethod(t *testing.T) { testenv.WithAndWithoutOpenat2(t, runMethodTable) }

func TestHasEveryMethodOfOSRoot(t *testing.T) {
	theirs, ours := reflect.TypeFor[*os.Root](), reflect.TypeFor[*containment.Root]()
	for i := range theirs.NumMethod() {
		want := theirs.Method(i)
		got, ok := ours.MethodByName(want.Name)
		require.True(t, ok, want.Name)
		assert.Equal(t, strings.ReplaceAll(want.Type.String(), "os.Root", "containment.Root"), got.Type.String())
	}
}
