// Package testenv has what this module's tests share: temporary trees, skips for
// what a system cannot do, and the mounts that .ci/testenv sets up. Only tests use it.
package testenv

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/sys"
)

// Wine is set in the test environment that runs the Windows build under Wine.
var Wine bool

// Thorough is set in every environment of .ci/testenv. Without it, the costly tests try
// only some of their cases, so that "go test" stays quick.
var Thorough = os.Getenv("CONTAINMENT_TEST_ENV") != ""

// Quick reports whether this is the quick loop: "go test -short" outside .ci/testenv.
func Quick() bool { return testing.Short() && !Thorough }

// Dir returns the real path of a new directory.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Tree builds entries, as fixture.Build takes them, in a new directory and
// returns its real path.
func Tree(t testing.TB, entries ...string) string {
	t.Helper()
	top := Dir(t)
	Build(t, top, entries...)
	return top
}

// Build adds entries, as fixture.Build takes them, to the directory top.
func Build(t testing.TB, top string, entries ...string) {
	t.Helper()
	Must(t, fixture.Build(top, entries...))
}

// Must fails the test if err is not nil. It skips the test instead if the error
// says that this system, other than Linux, cannot make links.
func Must(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, fixture.ErrNoLinks) && runtime.GOOS != "linux" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Snapshot describes everything below top, as fixture.Snapshot does.
func Snapshot(t testing.TB, top string) map[string]string {
	t.Helper()
	state, err := fixture.Snapshot(top)
	Must(t, err)
	return state
}

// WithAndWithoutOpenat2 runs test as it is and, on Linux, again without openat2. That switch is
// for the whole process, so test must not be parallel.
func WithAndWithoutOpenat2(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	t.Run("default", test)
	if runtime.GOOS == "linux" {
		defer sys.WithoutOpenat2()()
		t.Run("walker", test)
	}
}

// NeedUnix skips a test that depends on how Unix reads names, if it runs on Windows.
func NeedUnix(t testing.TB) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix's reading of names")
	}
}

// NeedLiteralDots skips a test of ".." on systems that remove it from a path
// before they look anything up.
func NeedLiteralDots(t testing.TB) {
	t.Helper()
	if runtime.GOOS == "windows" || runtime.GOOS == "wasip1" {
		t.Skip(`needs a system that does not collapse ".."`)
	}
}

// NeedRaces skips a race test where two system calls never run at the same time.
func NeedRaces(t testing.TB) {
	t.Helper()
	if runtime.GOARCH == "wasm" {
		t.Skip("needs system calls that run in parallel")
	}
}

// NeedPermissions skips a test unless permission bits bind this process.
func NeedPermissions(t testing.TB) {
	t.Helper()
	dir := Tree(t, "locked/f")
	Chmod(t, filepath.Join(dir, "locked"), 0)
	if _, err := os.Lstat(filepath.Join(dir, "locked", "f")); err == nil {
		t.Skip("needs a user whom permission bits bind")
	}
}

// Chmod changes a mode until the test ends.
func Chmod(t testing.TB, path string, mode os.FileMode) {
	t.Helper()
	Must(t, os.Chmod(path, mode))
	t.Cleanup(func() { _ = os.Chmod(path, 0o755) })
}

// FoldsCase reports whether temporary directories ignore letter case.
func FoldsCase(t testing.TB) bool {
	t.Helper()
	_, err := os.Lstat(filepath.Join(Tree(t, "lower"), "LOWER"))
	return err == nil
}

// NoLeaks fails the test if it ends with more open descriptors than it has now.
// It checks on Linux only.
func NoLeaks(t testing.TB) {
	t.Helper()
	count := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	if runtime.GOOS != "linux" {
		return
	}
	// The runtime opens its poller's descriptors on first use.
	r, w, err := os.Pipe()
	Must(t, errors.Join(err, r.Close(), w.Close()))
	// Without the collector, no finalizer can hide a leak.
	percent := debug.SetGCPercent(-1)
	before := count()
	t.Cleanup(func() {
		defer debug.SetGCPercent(percent)
		if after := count(); after > before {
			t.Errorf("%d descriptors leaked", after-before)
		}
	})
}

// NeedDescriptors skips a test of what only the *at system calls can do.
func NeedDescriptors(t testing.TB) {
	t.Helper()
	if !sys.Descriptors {
		t.Skip("needs the back end that works on descriptors")
	}
}
