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
