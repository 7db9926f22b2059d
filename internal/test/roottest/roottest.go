// Package roottest has what the tests of the checks and of Root share. Only test
// files import it.
package roottest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
)

var sentinels = map[string]error{
	"ErrInvalidName": containment.ErrInvalidName,
	"ErrEscapes":     containment.ErrEscapes,
	"ErrIsRoot":      containment.ErrIsRoot,
	"ErrSymlink":     containment.ErrSymlink,
	"ErrNotRegular":  containment.ErrNotRegular,
	"ErrUnresolved":  containment.ErrUnresolved,
	"ErrBadRoot":     containment.ErrBadRoot,
}

// Verdict names the sentinel that err matches, as the corpus does.
func Verdict(err error) string {
	if err == nil {
		return "ok"
	}
	var matched []string
	for name, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			matched = append(matched, name)
		}
	}
	if len(matched) != 1 {
		return err.Error()
	}
	return matched[0]
}

// OpenRoot opens a Root that is closed when the test ends.
func OpenRoot(t testing.TB, dir string, opts ...containment.Option) *containment.Root {
	t.Helper()
	root, err := containment.OpenRoot(dir, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, root.Close()) })
	return root
}

// Content reads path with no guard: it shows that an outside file can be reached.
func Content(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// Read returns the content of name, or the verdict on it.
func Read(root *containment.Root, name string) string {
	data, err := root.ReadFile(name)
	if err != nil {
		return Verdict(err)
	}
	return string(data)
}

// Opened returns a function that takes the results of a method that opens a
// Root, and closes that Root when the test ends.
func Opened(t *testing.T) func(*containment.Root, error) *containment.Root {
	return func(root *containment.Root, err error) *containment.Root {
		t.Helper()
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, root.Close()) })
		return root
	}
}

// AssertPerm compares the permission bits, where the file system keeps them.
func AssertPerm(t *testing.T, want fs.FileMode, path string) {
	t.Helper()
	probe := testenv.Tree(t, "f") + "/f"
	_ = os.Chmod(probe, 0o604)
	if fi, err := os.Stat(probe); err != nil || fi.Mode().Perm() != 0o604 {
		t.Log("permission bits are not kept here, and were not compared")
		return
	}
	fi, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, want, fi.Mode()&^fs.ModeType)
}

// Expect demands one verdict on name from Check, Rel and Join, with and without openat2.
func Expect(t *testing.T, want, base, name string) {
	t.Helper()
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		t.Helper()
		assert.Equal(t, want, Verdict(containment.Check(base, base+"/"+name)), "Check of %.80q", name)
		_, err := containment.Rel(base, base+"/"+name)
		assert.Equal(t, want, Verdict(err), "Rel of %.80q", name)
		_, err = containment.Join(base, name)
		assert.Equal(t, want, Verdict(err), "Join of %.80q", name)
	})
}

// Chain returns entries for n links, the first of which is prefix+"1".
func Chain(dir, prefix string, n int, end string) []string {
	var entries []string
	for i := 1; i < n; i++ {
		entries = append(entries, fmt.Sprintf("%s%s%d -> %s%d", dir, prefix, i, prefix, i+1))
	}
	entries = append(entries, fmt.Sprintf("%s%s%d -> %s", dir, prefix, n, end))
	slices.Reverse(entries) // Windows fixes the kind of a link when it is made, by its target.
	return entries
}

// Child returns a command that runs only the current test again, with the
// environment variable childVar set to arg.
func Child(t *testing.T, arg string) *exec.Cmd {
	testenv.NeedRaces(t)
	self, err := os.Executable()
	require.NoError(t, err)
	if _, err := os.Stat("/proc/self/exe"); err == nil && runtime.GOOS != "windows" {
		self = "/proc/self/exe" // Another user may be unable to reach the real path.
	}
	name, _, _ := strings.Cut(t.Name(), "/")
	cmd := exec.Command(self, "-test.run=^"+name+"$", "-test.v", fmt.Sprint("-test.short=", testing.Short()))
	cmd.Env = append(os.Environ(), ChildVar+"="+arg)
	return cmd
}

// ChildVar holds the argument of a test that runs in a process of its own.
const ChildVar = "CONTAINMENT_TEST_CHILD"

// InChild runs the current test in a process of its own, with each argument. If the
// test skips there, it skips here.
func InChild(t *testing.T, test func(arg string), args ...string) {
	if arg := os.Getenv(ChildVar); arg != "" {
		test(arg)
		return
	}
	for _, arg := range args {
		out, err := Child(t, arg).CombinedOutput()
		require.NoError(t, err, "%s", out)
		if strings.Contains(string(out), "--- SKIP: "+t.Name()+" ") {
			t.Skipf("in the child: %s", out)
		}
		require.Contains(t, string(out), "--- PASS: "+t.Name()+" ")
	}
}

// OnePutNewWins lets many calls of PutNew race for one name.
func OnePutNewWins(t *testing.T) {
	top := testenv.Dir(t)
	root := OpenRoot(t, top)
	const rivals = 16
	var all, midway sync.WaitGroup
	midway.Add(rivals)
	winners := make(chan string, rivals)
	for i := range rivals {
		all.Go(func() {
			// Every call is past its first look before any finishes.
			meet := ReaderFunc(func() error { midway.Done(); midway.Wait(); return io.EOF })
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
	assert.Equal(t, <-winners, Read(root, "f"))
	assert.Len(t, testenv.Snapshot(t, top), 1)
}

// ReaderFunc runs a function in the middle of a Put.
type ReaderFunc func() error

func (f ReaderFunc) Read([]byte) (int, error) { return 0, f() }
