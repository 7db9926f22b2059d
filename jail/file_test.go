package jail_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

func TestOpenFile(t *testing.T) {
	b := newJail(t, jail.Config{}, "proj/d/f")
	for _, c := range []struct {
		flag int
		want string
	}{{os.O_WRONLY | os.O_CREATE | os.O_EXCL, "ab"}, {os.O_WRONLY | os.O_APPEND, "abab"}, {os.O_RDWR | os.O_TRUNC, "ab"}} {
		f, err := b.OpenFile("new", c.flag, 0o644)
		require.NoError(t, err)
		_, err = f.WriteString("ab")
		require.NoError(t, errors.Join(err, f.Close()))
		b.reads("new", c.want)
	}
	assert.ErrorIs(t, failure(b.OpenFile("new", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)), fs.ErrExist)
	assert.ErrorIs(t, failure(b.OpenFile("d", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)), fs.ErrExist)
	b.refuses(containment.ErrNotRegular, join(readOps[:3], writeOps[:6]), "d", ".")

	b.plant("proj/dangling -> target")
	assert.ErrorIs(t, failure(b.OpenFile("dangling", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)), fs.ErrExist)
	assert.NoFileExists(t, b.host("proj/target"))
	b.writes("dangling", "proj/target")
}

func TestFailuresInsideAreThoseOfOS(t *testing.T) {
	testenv.NeedLiteralDots(t)
	b := newJail(t, jail.Config{}, "proj/f", "proj/d/f", "proj/loop -> loop")
	for path, want := range map[string]error{
		"none": fs.ErrNotExist, "none/f": fs.ErrNotExist, "none/../f": fs.ErrNotExist,
		"f/x": syscall.ENOTDIR, "f/": syscall.ENOTDIR, "loop": syscall.ELOOP,
	} {
		assert.ErrorIs(t, b.read(path), want, path)
		assert.NotErrorIs(t, b.read(path), containment.ErrUnresolved, path)
	}
	assert.ErrorIs(t, failure(b.Resolve("none/../f", jail.Read)), containment.ErrUnresolved)
	assert.ErrorIs(t, b.MkdirAll("none/../e", 0o755), fs.ErrNotExist)
	assert.ErrorIs(t, b.put("none/f"), fs.ErrNotExist)
	assert.ErrorIs(t, b.put("none/"), syscall.EISDIR)
	assert.Error(t, b.put("none/."))
	assert.ErrorIs(t, b.Remove("f/"), syscall.ENOTDIR)
	assert.ErrorIs(t, b.Remove("d"), syscall.ENOTEMPTY)
	assert.ErrorIs(t, b.Rename("f", "none/../g"), fs.ErrNotExist)
	assert.ErrorIs(t, b.Rename("none/../f", "g"), fs.ErrNotExist)
	assert.ErrorIs(t, failure(b.FS("f")), syscall.ENOTDIR)
	assert.NoFileExists(t, b.host("proj/none"))
	assert.NoDirExists(t, b.host("proj/none"))
}

func TestStatIsThatOfOS(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list("../lib")}, "lib/f", "proj/d/f", "proj/link -> ../lib/f", "proj/dir -> d")
	for _, name := range list("proj", "lib", "proj/d/f", "proj/link", "proj/dir", "proj/dir/") {
		path := b.top + "/" + name
		for _, stats := range [][2]func(string) (fs.FileInfo, error){{os.Stat, b.Stat}, {os.Lstat, b.Lstat}} {
			want, err := stats[0](path)
			require.NoError(t, err)
			got, err := stats[1](path)
			require.NoError(t, err)
			assert.Equal(t, want.Name(), got.Name())
			assert.True(t, os.SameFile(want, got), name)
		}
	}
}

func TestPutReadsItsSourceOnce(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list("ro")}, "proj/f")
	src := strings.NewReader("new")
	assert.ErrorIs(t, b.Put("ro", src, 0o644), jail.ErrReadOnly)
	assert.Equal(t, 3, src.Len())

	// This error of the source's own must not pass for a link that was swapped in.
	failed := false
	flaky := readerFunc(func([]byte) (int, error) {
		if failed = !failed; failed {
			return 0, containment.ErrSymlink
		}
		return 0, io.EOF
	})
	before := testenv.Snapshot(t, b.top)
	assert.ErrorIs(t, b.Put("f", io.MultiReader(src, flaky), 0o644), containment.ErrSymlink)
	assert.ErrorIs(t, b.Put("f", iotest.ErrReader(io.ErrClosedPipe), 0o644), io.ErrClosedPipe)
	assert.Equal(t, before, testenv.Snapshot(t, b.top))
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestFS(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list(".env", "secrets")}, "proj/a", "proj/d/b", "proj/d/c", "proj/d/.env", "proj/secrets/f", "proj/~/f", "out/f")
	fsys, err := b.FS(".")
	require.NoError(t, err)
	require.NoError(t, fstest.TestFS(fsys, "a", "d/b", "d/c", "~/f"))

	var walked []string
	// The wrapper leaves only Open, so this lists through the open directory.
	require.NoError(t, fs.WalkDir(struct{ fs.FS }{fsys}, ".", func(name string, _ fs.DirEntry, err error) error {
		walked = append(walked, name)
		return err
	}))
	assert.Equal(t, list(".", "a", "d", "d/b", "d/c", "~", "~/f"), walked)
	for name, want := range map[string]error{"d/.env": jail.ErrDenied, "secrets": jail.ErrDenied, "../out/f": fs.ErrInvalid, "d/../a": fs.ErrInvalid} {
		_, openErr := fsys.Open(name)
		for _, err := range []error{openErr, sliceFailure(fs.ReadFile(fsys, name)), failure(fs.Stat(fsys, name)),
			failure(fs.Lstat(fsys, name)), sliceFailure(fs.ReadDir(fsys, name)), failure(fs.ReadLink(fsys, name))} {
			assert.ErrorIs(t, err, want, name)
			assert.NotContains(t, err.Error(), b.top)
		}
	}
}

func TestFSWithLinks(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list("../lib")}, "lib/f", "out/f", "proj/d/a", "proj/d/link -> ../../lib/f", "proj/out -> ../out")
	fsys, err := b.FS("d")
	require.NoError(t, err)
	require.NoError(t, fstest.TestFS(fsys, "a", "link"))
	fsys, err = b.FS(".")
	require.NoError(t, err)
	assert.ErrorIs(t, sliceFailure(fs.ReadFile(fsys, "out/f")), containment.ErrEscapes)
	target, err := fs.ReadLink(fsys, "out")
	assert.NoError(t, err)
	assert.Equal(t, b.path("../out"), target)
}

func TestClose(t *testing.T) {
	top := tree(t, "proj/f", "proj/d/e/f", "proj/.git/", "sib/", "c/node_modules/f")
	testenv.NoLeaks(t)
	c := jail.Config{ReadOnly: list(".git", "../none"), Writable: list("../sib"), AdmitCaches: true}
	require.NoError(t, jailed(t, top, c).Close())
	b := jailed(t, top, c)
	b.reads("../c/node_modules/f", "c/node_modules/f")
	b.writes("d/e/f", "proj/d/e/f")
	require.NoError(t, b.RemoveAll("d"))
	fsys, err := b.FS(".")
	require.NoError(t, err)
	f, err := b.Open("f")
	require.NoError(t, err)

	closing := readerFunc(func(p []byte) (int, error) {
		assert.NoError(t, b.Close())
		return copy(p, "late"), io.EOF
	})
	require.NoError(t, b.Put("g", closing, 0o644), "a call in progress finishes")
	b.refuses(fs.ErrClosed, allOps, "f", "../c/node_modules/f")
	assert.ErrorIs(t, sliceFailure(fs.ReadFile(fsys, "f")), fs.ErrClosed)
	assert.NoError(t, iotest.TestReader(f, []byte("proj/f")))
	assert.NoError(t, f.Close())
	assert.Len(t, b.Relaxations(), 3)
	assert.FileExists(t, b.host("proj/g"))
}

func TestFSShowsNoHostPath(t *testing.T) {
	b := newJail(t, jail.Config{}, "out/f", "proj/node_modules/linked -> ../../out")
	fsys, err := b.FS(".")
	require.NoError(t, err)
	_, err = fs.ReadFile(fsys, "node_modules/linked/f")
	require.ErrorIs(t, err, containment.ErrEscapes)
	assert.NotContains(t, err.Error(), b.top)
}

func TestRenameNew(t *testing.T) {
	b := newJail(t, jail.Config{Writable: list("../sib")}, "proj/a", "proj/b", "proj/d/f", "proj/empty/", "sib/")
	before := testenv.Snapshot(t, b.top)
	if err := b.RenameNew("a", "c"); errors.Is(err, errors.ErrUnsupported) {
		assert.Equal(t, before, testenv.Snapshot(t, b.top))
		return
	}
	assert.ErrorIs(t, b.RenameNew("c", "b"), fs.ErrExist)
	assert.ErrorIs(t, b.RenameNew("d", "empty"), fs.ErrExist)
	assert.NoError(t, b.RenameNew("d", b.path("../sib/d")))
	b.reads("b", "proj/b")
	b.reads("c", "proj/a")
	b.reads("../sib/d/f", "proj/d/f")
}

func TestMkdirAllTakesTheModeOfADirectory(t *testing.T) {
	b := newJail(t, jail.Config{})
	require.NoError(t, b.MkdirAll("a/b", fs.ModeDir|0o755))
	assert.DirExists(t, b.host("proj/a/b"))
	assert.ErrorIs(t, b.MkdirAll("c", fs.ModeSymlink|0o755), fs.ErrInvalid)
}

func TestOSErrorOnTheJailsErrors(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list("ro"), Deny: list(".env")}, "proj/spare", "out/f")
	for _, o := range changeOps {
		for _, path := range list("../out/f", "ro/f", ".env") {
			assert.True(t, os.IsPermission(containment.OSError(o.do(b.Jail, path))), "%s %s", o.name, path)
		}
		assert.ErrorIs(t, containment.OSError(o.do(b.Jail, "~/f")), syscall.EINVAL, o.name)
	}
	assert.True(t, os.IsPermission(containment.OSError(b.Remove("."))))
	assert.True(t, os.IsNotExist(containment.OSError(b.read("none/../f"))))
	assert.True(t, os.IsNotExist(b.read("none")))
}
