package containment_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

// pending returns a Pending in dir that holds "new".
func pending(t *testing.T, root *containment.Root, dir string) *containment.Pending {
	t.Helper()
	p, err := root.CreatePending(dir, 0o600)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	_, err = io.WriteString(p, "new")
	require.NoError(t, err)
	return p
}

func halfThen(f roottest.ReaderFunc) io.Reader { return io.MultiReader(strings.NewReader("half"), f) }

func TestPutKeepsModeAndSparesHardLinks(t *testing.T) {
	top := testenv.Tree(t, "store/", "secret")
	require.NoError(t, os.Chmod(top+"/secret", 0o666)) // More than the umask allows.
	require.NoError(t, os.Link(top+"/secret", top+"/store/f"))
	root := roottest.OpenRoot(t, top+"/store")
	require.NoError(t, root.Put("f", strings.NewReader("new"), 0o600))
	assert.Equal(t, "new", roottest.Read(root, "f"))
	assert.Equal(t, "secret", roottest.Content(t, top+"/secret"))
	roottest.AssertPerm(t, 0o666, top+"/store/f")

	long := strings.Repeat("n", 255) // The temporary name does not grow with it.
	require.NoError(t, root.Put(long, strings.NewReader(""), 0o600))
	roottest.AssertPerm(t, 0o600, top+"/store/"+long)
}

func TestFailedPutLeavesNothing(t *testing.T) {
	top := testenv.Tree(t, "f", "d/")
	before := testenv.Snapshot(t, top)
	testenv.NoLeaks(t)
	root, broken := roottest.OpenRoot(t, top), errors.New("broken")
	assert.ErrorIs(t, root.Put("f", halfThen(func() error { return broken }), 0o644), broken)
	assert.ErrorIs(t, root.PutNew("new", iotest.ErrReader(broken), 0o644), broken)
	assert.Panics(t, func() { _ = root.Put("f", halfThen(func() error { panic("in src") }), 0o644) })
	assert.ErrorIs(t, root.Put("d", strings.NewReader(""), 0o644), containment.ErrNotRegular)
	assert.ErrorIs(t, root.PutNew("f", iotest.ErrReader(broken), 0o644), fs.ErrExist, "src is not read")
	assert.Equal(t, before, testenv.Snapshot(t, top))
}

func TestPutNewLosesToALateRival(t *testing.T) {
	top := testenv.Dir(t)
	err := roottest.OpenRoot(t, top).PutNew("f", halfThen(func() error {
		require.NoError(t, os.WriteFile(top+"/f", []byte("rival"), 0o644))
		return io.EOF
	}), 0o644)
	assert.ErrorIs(t, err, fs.ErrExist)
	assert.Equal(t, "rival", roottest.Content(t, top+"/f"))
	assert.Len(t, testenv.Snapshot(t, top), 1)
}

func TestKilledPutLeavesOldOrNew(t *testing.T) {
	versions := []string{strings.Repeat("a", 1<<16), strings.Repeat("b", 1<<16)}
	if top := os.Getenv(roottest.ChildVar); top != "" {
		root := roottest.OpenRoot(t, top)
		for i := range 1000 {
			text := versions[i%2]
			report := roottest.ReaderFunc(func() error { fmt.Println("midway"); return io.EOF })
			src := io.MultiReader(strings.NewReader(text[:100]), report, strings.NewReader(text[100:]))
			require.NoError(t, roottest.Publishers[i/2%2].Do(root, "f", src))
		}
		return
	}
	top := testenv.Dir(t)
	require.NoError(t, os.WriteFile(top+"/f", []byte(versions[1]), 0o644))
	for puts := range 8 {
		cmd := roottest.Child(t, top)
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		lines := bufio.NewScanner(out)
		for seen := 0; seen <= puts; {
			require.True(t, lines.Scan())
			if lines.Text() == "midway" {
				seen++
			}
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		got := roottest.Content(t, top+"/f")
		require.True(t, got == versions[0] || got == versions[1], "%d bytes", len(got))
	}
	temps, err := filepath.Glob(top + "/.containment-*.tmp")
	require.NoError(t, err)
	assert.Len(t, testenv.Snapshot(t, top), 1+len(temps), "an operator's sweep finds all that is left")
}

func TestOnePutNewWins(t *testing.T) { roottest.OnePutNewWins(t) }

func TestPutFunc(t *testing.T) {
	top := testenv.Tree(t, "store/f", "secret")
	root, calls := roottest.OpenRoot(t, top+"/store"), 0
	var kept io.Writer
	write := func(w io.Writer) error {
		calls, kept = calls+1, w
		assert.Equal(t, "store/f", roottest.Read(root, "f"), "readers still see the old content")
		_, err := io.WriteString(w, "new")
		return err
	}
	assert.ErrorIs(t, root.PutFunc("../secret", 0o644, write), containment.ErrEscapes)
	require.NoError(t, root.PutFunc("f", 0o644, write))
	assert.Equal(t, 1, calls)
	_, err := io.WriteString(kept, "late")
	assert.ErrorIs(t, err, fs.ErrClosed)
	assert.Equal(t, "new", roottest.Read(root, "f"))
	assert.Equal(t, "secret", roottest.Content(t, top+"/secret"))
}

func TestAnErrorOfTheSourceKeepsItsIdentity(t *testing.T) {
	root := roottest.OpenRoot(t, testenv.Tree(t, "f"))
	for cause, status := range map[error]int{
		&fs.PathError{Op: "read", Path: "/srv/upload", Err: fs.ErrNotExist}: 500,
		fs.ErrPermission: 500, fs.ErrExist: 500, containment.ErrEscapes: 500, io.ErrUnexpectedEOF: 500,
		fmt.Errorf("too large: %w", fs.ErrInvalid): 400,
	} {
		for _, err := range []error{
			root.Put("f", iotest.ErrReader(cause), 0o644), root.PutNew("new", iotest.ErrReader(cause), 0o644),
			root.PutFunc("f", 0o644, func(io.Writer) error { return cause }),
		} {
			assert.ErrorIs(t, err, cause)
			assert.Equal(t, status, containment.HTTPStatus(err), "%v", err)
			assert.NotContains(t, err.Error(), "/srv")
			assert.Same(t, err, containment.OSError(err))
		}
	}
	assert.True(t, os.IsTimeout(root.Put("f", iotest.ErrReader(os.ErrDeadlineExceeded), 0o644)))
	assert.Equal(t, "f", roottest.Read(root, "f"))
}

func TestPutDecidesOnTheModeAtTheEnd(t *testing.T) {
	for name, c := range map[string]struct {
		before, meanwhile, want fs.FileMode // 0 stands for no file
	}{
		"narrowed": {0o644, 0o600, 0o600},
		"widened":  {0o600, 0o664, 0o664},
		"appeared": {0, 0o600, 0o600},
		"removed":  {0o666, 0, 0o640},
	} {
		t.Run(name, func(t *testing.T) {
			top := testenv.Dir(t)
			set := func(mode fs.FileMode) {
				require.NoError(t, os.WriteFile(top+"/f", nil, 0o600))
				if _ = os.Chmod(top+"/f", mode|0o200); mode == 0 {
					require.NoError(t, os.Remove(top+"/f"))
				}
			}
			set(c.before)
			require.NoError(t, roottest.OpenRoot(t, top).Put("f", halfThen(func() error { set(c.meanwhile); return io.EOF }), 0o640))
			roottest.AssertPerm(t, c.want, top+"/f")
			assert.Len(t, testenv.Snapshot(t, top), 1)
		})
	}
}

func TestPutMeetsWhatHasAppeared(t *testing.T) {
	for _, c := range []struct {
		entry string
		opt   containment.Option
		want  error
	}{
		{"store/f/", nil, containment.ErrNotRegular},
		{"store/f -> ../secret", nil, containment.ErrEscapes},
		{"store/f -> " + reserved, nil, containment.ErrInvalidName},
		{"store/f -> d/target", containment.NoSymlinks(), containment.ErrSymlink},
		{"store/f -> d/target", nil, nil},
	} {
		top := testenv.Tree(t, "store/d/target", "secret")
		want := testenv.Snapshot(t, testenv.Tree(t, "store/d/target", "secret", c.entry))
		err := roottest.OpenRoot(t, top+"/store", c.opt).Put("f", halfThen(func() error { testenv.Build(t, top, c.entry); return io.EOF }), 0o600)
		if assert.ErrorIs(t, err, c.want, c.entry); c.want == nil {
			want["store/d/target"] = strings.Replace(want["store/d/target"], "store/d/target", "half", 1)
		}
		assert.Equal(t, want, testenv.Snapshot(t, top), c.entry)
	}
}

func TestPending(t *testing.T) {
	top := testenv.Tree(t, "store/staging/", "store/d/f", "secret")
	testenv.NoLeaks(t)
	root := roottest.OpenRoot(t, top+"/store")
	p := pending(t, root, "staging")
	assert.True(t, containment.IsTemporary(p.File().Name()))
	assert.Equal(t, filepath.Join(top, "store/staging"), filepath.Dir(p.File().Name()))
	roottest.AssertPerm(t, 0o600, p.File().Name())
	_, err := p.File().WriteAt([]byte("N"), 0)
	require.NoError(t, err)
	back, err := io.ReadAll(io.NewSectionReader(p.File(), 0, 9))
	require.NoError(t, err)
	assert.Equal(t, "New", string(back))

	for name, want := range map[string]error{"../secret": containment.ErrEscapes, "d": containment.ErrNotRegular, "missing/f": fs.ErrNotExist, "": containment.ErrInvalidName} {
		assert.ErrorIs(t, p.Commit(name), want, name)
	}
	assert.ErrorIs(t, p.CommitNew("d/f"), fs.ErrExist)
	_, err = io.WriteString(p, "late")
	assert.ErrorIs(t, err, fs.ErrClosed, "the first commit ends writing")
	assert.Equal(t, "store/d/f", roottest.Read(root, "d/f"))

	require.NoError(t, p.Commit("d/f"))
	assert.ErrorIs(t, p.Commit("again"), fs.ErrClosed)
	assert.NoError(t, p.Close())
	assert.Equal(t, "New", roottest.Read(root, "d/f"))
	roottest.AssertPerm(t, 0o600, top+"/store/d/f")
	assert.Empty(t, testenv.Snapshot(t, top+"/store/staging"))
	assert.Equal(t, "secret", roottest.Content(t, top+"/secret"))
}

func TestPendingLandsAsPutDoes(t *testing.T) {
	top := testenv.Tree(t, "store/d/f", "store/l -> d/f", "store/dir -> $TOP/store/d", "store/out -> ../outside", "outside/secret")
	root := roottest.OpenRoot(t, top+"/store")
	require.Equal(t, "outside/secret", roottest.Content(t, top+"/store/out/secret"))
	_, err := root.CreatePending("out", 0o600)
	assert.ErrorIs(t, err, containment.ErrEscapes)
	p := pending(t, root, "dir/")
	assert.ErrorIs(t, p.Commit("out/secret"), containment.ErrEscapes)
	assert.ErrorIs(t, p.CommitNew("l"), fs.ErrExist)
	require.NoError(t, p.Commit("l"))
	assert.Equal(t, "new", roottest.Read(root, "d/f"))
	assert.Equal(t, "outside/secret", roottest.Content(t, top+"/outside/secret"))
}

func TestCreatePendingRefuses(t *testing.T) {
	root := roottest.OpenRoot(t, testenv.Tree(t, "f"))
	for dir, status := range map[string]int{"..": 403, "/": 403, "missing": 404, "f": 404, "a\x00": 400} {
		p, err := root.CreatePending(dir, 0o600)
		assert.Nil(t, p)
		assert.Equal(t, status, containment.HTTPStatus(err), "%q: %v", dir, err)
	}
	_, err := root.CreatePending("", fs.ModeSetuid|0o600)
	assert.ErrorIs(t, err, fs.ErrInvalid)
}

func TestPendingThatIsClosed(t *testing.T) {
	top := testenv.Tree(t, "d/")
	testenv.NoLeaks(t)
	root := roottest.OpenRoot(t, top)
	early, late := pending(t, root, ""), pending(t, root, "d")
	require.NoError(t, early.Close())
	for _, p := range []*containment.Pending{early, new(containment.Pending)} {
		_, err := io.WriteString(p, "x")
		for _, err := range []error{err, p.Commit("f"), p.CommitNew("f")} {
			assert.ErrorIs(t, err, fs.ErrClosed)
		}
		assert.NoError(t, p.Close())
	}
	require.NoError(t, root.Close())
	assert.ErrorIs(t, late.Commit("f"), fs.ErrClosed)
	assert.NoError(t, late.Close())
	assert.Len(t, testenv.Snapshot(t, top), 1)
}

func TestASweptFileIsTheServersFault(t *testing.T) {
	testenv.NeedUnix(t) // Windows removes no open file.
	roottest.SweptFileIsTheServersFault(t, testenv.Dir(t))
}

func TestPendingWhoseDirectoryHasMoved(t *testing.T) {
	testenv.NeedUnix(t)
	root := roottest.OpenRoot(t, testenv.Tree(t, "d/"))
	p := pending(t, root, "d")
	require.NoError(t, root.Rename("d", "e"))
	if err := p.Commit("f"); sys.Descriptors {
		assert.NoError(t, err)
		assert.Equal(t, "new", roottest.Read(root, "f"))
	} else { // os.Root renames only by path.
		assert.Equal(t, 500, containment.HTTPStatus(err), "%v", err)
	}
}
