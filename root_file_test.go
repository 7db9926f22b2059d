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
	"github.com/containment/containment/internal/roottest"
	"github.com/containment/containment/internal/testenv"
)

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
			require.NoError(t, root.Put("f", io.MultiReader(strings.NewReader(text[:100]), report, strings.NewReader(text[100:])), 0o644))
		}
		return
	}
	top := testenv.Dir(t)
	require.NoError(t, os.WriteFile(top+"/f", []byte(versions[1]), 0o644))
	for puts := range 6 {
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
