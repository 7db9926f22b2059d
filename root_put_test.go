package containment_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/testenv"
)

// readerFunc runs a function in the middle of a Put.
type readerFunc func() error

func (f readerFunc) Read([]byte) (int, error) { return 0, f() }

func halfThen(f readerFunc) io.Reader { return io.MultiReader(strings.NewReader("half"), f) }

func TestPutKeepsModeAndSparesHardLinks(t *testing.T) {
	top := testenv.Tree(t, "store/", "secret")
	require.NoError(t, os.Chmod(top+"/secret", 0o666)) // More than the umask allows.
	require.NoError(t, os.Link(top+"/secret", top+"/store/f"))
	root := openRoot(t, top+"/store")
	require.NoError(t, root.Put("f", strings.NewReader("new"), 0o600))
	assert.Equal(t, "new", read(root, "f"))
	assert.Equal(t, "secret", content(t, top+"/secret"))
	assertPerm(t, 0o666, top+"/store/f")

	long := strings.Repeat("n", 255) // The temporary name does not grow with it.
	require.NoError(t, root.Put(long, strings.NewReader(""), 0o600))
	assertPerm(t, 0o600, top+"/store/"+long)
}

func TestFailedPutLeavesNothing(t *testing.T) {
	top := testenv.Tree(t, "f", "d/")
	before := testenv.Snapshot(t, top)
	testenv.NoLeaks(t)
	root, broken := openRoot(t, top), errors.New("broken")
	assert.ErrorIs(t, root.Put("f", halfThen(func() error { return broken }), 0o644), broken)
	assert.ErrorIs(t, root.PutNew("new", iotest.ErrReader(broken), 0o644), broken)
	assert.Panics(t, func() { _ = root.Put("f", halfThen(func() error { panic("in src") }), 0o644) })
	assert.ErrorIs(t, root.Put("d", strings.NewReader(""), 0o644), containment.ErrNotRegular)
	assert.ErrorIs(t, root.PutNew("f", iotest.ErrReader(broken), 0o644), fs.ErrExist, "src is not read")
	assert.Equal(t, before, testenv.Snapshot(t, top))
}

func TestPutNewLosesToALateRival(t *testing.T) {
	top := testenv.Dir(t)
	err := openRoot(t, top).PutNew("f", halfThen(func() error {
		require.NoError(t, os.WriteFile(top+"/f", []byte("rival"), 0o644))
		return io.EOF
	}), 0o644)
	assert.ErrorIs(t, err, fs.ErrExist)
	assert.Equal(t, "rival", content(t, top+"/f"))
	assert.Len(t, testenv.Snapshot(t, top), 1)
}

func TestOnePutNewWins(t *testing.T) {
	top := testenv.Dir(t)
	root := openRoot(t, top)
	const rivals = 16
	var all, midway sync.WaitGroup
	midway.Add(rivals)
	winners := make(chan string, rivals)
	for i := range rivals {
		all.Go(func() {
			// Every call is past its first look before any finishes.
			meet := readerFunc(func() error { midway.Done(); midway.Wait(); return io.EOF })
			text := fmt.Sprint("rival ", i)
			if err := root.PutNew("f", io.MultiReader(strings.NewReader(text), meet), 0o644); err == nil {
				winners <- text
			} else {
				assert.ErrorIs(t, err, fs.ErrExist)
			}
		})
	}
	all.Wait()
	require.Len(t, winners, 1)
	assert.Equal(t, <-winners, read(root, "f"))
	assert.Len(t, testenv.Snapshot(t, top), 1)
}

// child returns a command that runs only the current test again, with the
// environment variable childVar set to arg.
func child(t *testing.T, arg string) *exec.Cmd {
	testenv.NeedRaces(t)
	self, err := os.Executable()
	require.NoError(t, err)
	if _, err := os.Stat("/proc/self/exe"); err == nil && !onWindows {
		self = "/proc/self/exe" // Another user may be unable to reach the real path.
	}
	name, _, _ := strings.Cut(t.Name(), "/")
	cmd := exec.Command(self, "-test.run=^"+name+"$", "-test.v")
	cmd.Env = append(os.Environ(), childVar+"="+arg)
	return cmd
}

const childVar = "CONTAINMENT_TEST_CHILD"

func TestKilledPutLeavesOldOrNew(t *testing.T) {
	versions := []string{strings.Repeat("a", 1<<16), strings.Repeat("b", 1<<16)}
	if top := os.Getenv(childVar); top != "" {
		root := openRoot(t, top)
		for i := range 1000 {
			text := versions[i%2]
			report := readerFunc(func() error { fmt.Println("midway"); return io.EOF })
			require.NoError(t, root.Put("f", io.MultiReader(strings.NewReader(text[:100]), report, strings.NewReader(text[100:])), 0o644))
		}
		return
	}
	top := testenv.Dir(t)
	require.NoError(t, os.WriteFile(top+"/f", []byte(versions[1]), 0o644))
	for puts := range 6 {
		cmd := child(t, top)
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
		got := content(t, top+"/f")
		require.True(t, got == versions[0] || got == versions[1], "%d bytes", len(got))
	}
	temps, err := filepath.Glob(top + "/.containment-*.tmp")
	require.NoError(t, err)
	assert.Len(t, testenv.Snapshot(t, top), 1+len(temps), "an operator's sweep finds all that is left")
}
