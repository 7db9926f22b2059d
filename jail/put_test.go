package jail_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// duringPut writes "mine" to d/f, and calls meddle with the path of the temporary
// file before that is published.
func (b testJail) duringPut(meddle func(temp string)) error {
	return b.PutFunc("d/f", 0o644, func(w io.Writer) error {
		_, err := io.WriteString(w, "mine")
		entries, _ := b.ReadDir("d")
		require.Len(b.t, entries, 1)
		meddle("d/" + entries[0].Name())
		return err
	})
}

var overwriteOps = join(writeOps, unlinkOps[2:], []op{opening("O_EXCL", os.O_WRONLY|os.O_CREATE|os.O_EXCL)})

func TestPutPublishesOnlyWhatItWrote(t *testing.T) {
	b := newJail(t, jail.Config{}, "proj/d/", "proj/own/gen/evil", "proj/spare")
	second := jailed(t, b.top, jail.Config{})
	require.NoError(t, b.duringPut(func(temp string) {
		for _, path := range list(temp, "d/"+strings.ToUpper(temp[2:]), strings.Replace(temp, "i", "ı", 1), "d/CONTAI~1.TMP") {
			for _, o := range overwriteOps {
				assert.ErrorIs(t, o.do(b.Jail, path), jail.ErrDenied, "%s %s", o.name, path)
				assert.ErrorIs(t, o.do(second.Jail, path), jail.ErrDenied, "%s %s", o.name, path)
			}
		}
	}))
	b.reads("d/f", "mine")
	for _, name := range list("a.tmp", "backup~1.tmp", ".containment", "containment-1.tmp", ".containment-notes.tmp") {
		b.writes(name, "proj/"+name)
	}

	testenv.NeedUnix(t) // Windows does not remove a file that is open.
	require.NoError(t, b.Remove("d/f"))
	swept := b.duringPut(func(temp string) {
		require.NoError(t, b.Remove(temp))
		assert.ErrorIs(t, b.Rename("own", temp), jail.ErrDenied)
		assert.ErrorIs(t, b.MkdirAll(temp+"/gen", 0o755), jail.ErrDenied)
		assert.ErrorIs(t, b.put(temp+"."), jail.ErrDenied)
	})
	assert.Equal(t, 500, containment.HTTPStatus(swept))
	assert.ErrorIs(t, b.read("d/f"), fs.ErrNotExist)

	// Without the jail, the same steps have Put publish the other directory.
	require.NoError(t, b.duringPut(func(temp string) {
		require.NoError(t, errors.Join(os.Remove(b.host("proj/"+temp)), os.Rename(b.host("proj/own"), b.host("proj/"+temp))))
	}))
	b.reads("d/f/gen/evil", "proj/own/gen/evil")
}

func TestPutsTemporaryFileThroughALink(t *testing.T) {
	b := newJail(t, jail.Config{}, "proj/d/", "proj/skip-without-links -> d")
	require.NoError(t, b.duringPut(func(temp string) {
		b.plant("proj/link -> " + temp)
		for _, o := range writeOps {
			assert.ErrorIs(t, o.do(b.Jail, "link"), jail.ErrDenied, o.name)
		}
	}))
	b.reads("d/f", "mine")
}

func TestPutKeepsTheErrorOfItsSource(t *testing.T) {
	b := newJail(t, jail.Config{}, "proj/f")
	before := testenv.Snapshot(t, b.top)
	missing := &fs.PathError{Op: "open", Path: "upload", Err: fs.ErrNotExist}
	// The jail starts a request over on some of these, when they are its own.
	for cause, status := range map[error]int{missing: 500, containment.ErrSymlink: 500, sys.ErrChanged: 500, jail.ErrDenied: 500, fs.ErrInvalid: 400} {
		calls := 0
		for _, err := range []error{
			b.PutFunc("f", 0o644, func(io.Writer) error { calls++; return cause }),
			b.Put("f", iotest.ErrReader(cause), 0o644),
		} {
			assert.ErrorIs(t, err, cause)
			assert.Equal(t, status, containment.HTTPStatus(err), cause)
		}
		assert.Equal(t, 1, calls)
	}
	assert.Equal(t, before, testenv.Snapshot(t, b.top))
}

func TestCallbacksMayRename(t *testing.T) {
	// A request for a name like this holds off renames while it decides.
	b := newJail(t, jail.Config{Deny: list(".env")}, "proj/a", "proj/dir~1/f")
	require.NoError(t, b.PutFunc("dir~1/new", 0o644, func(io.Writer) error { return b.Rename("a", "b") }))
	require.NoError(t, b.WalkDir("dir~1", func(string, fs.DirEntry, error) error {
		require.NoError(t, b.Rename("b", "c"))
		return fs.SkipAll
	}))
	b.reads("c", "proj/a")
	assert.Panics(t, func() { _ = b.PutFunc("dir~1/f", 0o644, func(io.Writer) error { panic("encoder") }) })
	assert.NoError(t, b.Rename("c", "a"))
}

// What a doubtful name stands for depends on its directory, so the verdict on one
// directory must not publish a file in another.
func TestPutDecidesAgainOnADoubtfulName(t *testing.T) {
	needMovableRoots(t)
	b := newJail(t, jail.Config{Deny: list("*.pem"), DenyExcept: list("public.pem")}, "proj/d/", "proj/e/")
	assert.ErrorIs(t, b.PutFunc("d/public.pem", 0o644, func(io.Writer) error {
		require.NoError(t, errors.Join(b.Rename("d", "moved"), b.Rename("e", "d")))
		return nil
	}), sys.ErrRaces)
	assert.NoFileExists(t, b.host("proj/moved/public.pem"))
	b.writes("d/public.pem", "proj/d/public.pem")
}

func TestMkdirParents(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top := tree(t, "proj/d/e/", "proj/file", "sib/")
		b := ignoring(t, top, jail.Config{Deny: list(".env"), ReadOnly: list("new/lock"), Writable: list("../sib")}, "build/")
		mkdirParents := writeOps[len(writeOps)-1:]
		b.refuses(jail.ErrDenied, mkdirParents, "x/y/.env", "x/build/f", "x/.containment-aaaaaaaaaaaaaaaa.tmp")
		b.refuses(jail.ErrReadOnly, mkdirParents, "new/lock", "new/lock/f")
		b.refuses(containment.ErrEscapes, mkdirParents, "../out/x/f")
		b.refuses(containment.ErrInvalidName, mkdirParents, "x/y/\x00")
		b.refuses(syscall.EISDIR, mkdirParents, "x/y/")
		b.refuses(nil, mkdirParents, "f", "file", "d", "d/e/f", ".", "../sib")
		assert.Error(t, b.MkdirParents("file/x/f", 0o755))
		for _, path := range list("x/y/build", "../sib/x/f", "dir~1/x/f") {
			require.NoError(t, b.MkdirParents(b.path(path), 0o755))
			assert.NoFileExists(t, b.host("proj/"+path))
			b.writes(path, "proj/"+path)
		}

		testenv.NeedLiteralDots(t)
		b.plant("proj/link -> d/e", "proj/dangling -> far/f")
		for path, lands := range map[string]string{"link/../made/f": "proj/d/made/f", "dangling": "proj/far/f"} {
			require.NoError(t, b.MkdirParents(path, 0o755))
			b.writes(path, lands)
		}
		assert.NoDirExists(t, b.host("proj/made"))
	})
}
