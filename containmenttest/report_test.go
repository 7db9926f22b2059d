package containmenttest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
)

// A *testing.T cannot be faked, so tests that must fail run in a child process.
const childVariable = "CONTAINMENTTEST_CHILD"

func lax(base, path string) bool {
	return containment.Contained(base, path) || strings.HasSuffix(path, "store-old")
}

var strict = unless(func(_, path string) bool { return strings.HasSuffix(path, "/.hidden") })

var children = map[string]struct {
	run    func(*testing.T)
	passes bool
	says   []string // in this order
}{
	"false accept": {func(t *testing.T) { TestGuard(t, lax, AllowFalseRejects()) }, false, []string{
		"report_test.go:", "false accept: ", "path  $TOP/store-old\n", "tree  store/\n", "refused: path escapes the root",
	}},
	"false reject":   {func(t *testing.T) { TestGuard(t, strict) }, false, []string{"false reject: leading dot refused"}},
	"allowed reject": {func(t *testing.T) { TestGuard(t, strict, AllowFalseRejects()) }, true, []string{"false reject: leading dot refused"}},
	"advisory": {func(t *testing.T) {
		TestGuard(t, func(base, path string) bool { return containment.Contained(base, strings.TrimSuffix(path, "\x00.txt")) })
	}, true, []string{"advisory: NUL accepted", `"$TOP/store/f\x00.txt"`}},
	"grouped": {func(t *testing.T) { TestGuard(t, alwaysFalse) }, false, []string{"  and ", " more\n"}},
	"panic": {func(t *testing.T) {
		TestSegment(t, func(s string) bool { return containment.SafeSegment(s) && s[1] != 0 }, AllowFalseRejects())
	}, false, []string{"false reject: panics: "}},
	"join": {func(t *testing.T) { TestJoin(t, checked(cleanJoin, alwaysTrue)) }, false, []string{
		`false accept: ".." allowed to climb out`, "path  ..\n", "gave  $TOP\n", "false accept: returns base itself", "AllowRoot()", "deleted",
	}},
	"cleaning guard": {func(t *testing.T) {
		TestGuard(t, func(base, path string) bool { return containment.Contained(base, filepath.Clean(path)) }, Lexical())
	}, true, nil},
	"store": {func(t *testing.T) { TestStore(t, brokenIn(removeName, checked(cleanJoin, alwaysTrue))) }, false, []string{
		`false accept: Remove: ".." allowed to climb out`, `call  Remove("`, "did   removed $TOP", " more, in Remove\n", baseDestroyed,
	}},
	"stopped store": {func(t *testing.T) {
		TestStore(t, func(string) (Store, error) { return Store{Read: os.ReadFile}, nil }, AllowFalseRejects())
	}, false, []string{"false reject: Read: " + notInBase, "error open ", "Set an operation to nil", stoppedEarly}},
	"strict join": {func(t *testing.T) { TestJoin(t, checked(cleanJoin, alwaysFalse), AllowFalseRejects()) }, true, []string{"refuses everything"}},
	"segment": {func(t *testing.T) {
		TestSegment(t, func(s string) bool { return s == "" || containment.SafeSegment(s) })
	}, false, []string{"false accept: empty input accepted", `path  ""`}},
	"parallel store": {func(t *testing.T) {
		t.Parallel()
		TestStore(t, func(string) (Store, error) { panic("opened") })
	}, false, []string{"report_test.go:", whyNotParallel}},
	"parallel parent": {func(t *testing.T) {
		t.Parallel()
		t.Run("", func(t *testing.T) { TestTar(t, func(string, []byte) error { return nil }) })
	}, false, []string{whyNotParallel}},
	"nil guard":   {func(t *testing.T) { TestGuard(t, nil) }, false, []string{"is nil"}},
	"nil join":    {func(t *testing.T) { TestJoin(t, nil) }, false, []string{"is nil"}},
	"nil segment": {func(t *testing.T) { TestSegment(t, nil) }, false, []string{"is nil"}},
	"skipped": {func(t *testing.T) {
		conclude(t, Report{Skipped: []Finding{{Mistake: noLinksHere, Base: "$TOP/alias", Path: "$TOP/alias/f"}}}, nil, nil)
	}, true, []string{"1 cases need links", "$TOP/alias/f under $TOP/alias", "--- SKIP: TestOutcomes/skipped"}},
}

func runChild(t *testing.T, test, name string) (output string, passed bool) {
	t.Helper()
	if runtime.GOARCH == "wasm" {
		t.Skip("needs a child process")
	}
	self, err := os.Executable()
	require.NoError(t, err)
	if runtime.GOOS == "linux" {
		self = "/proc/self/exe" // The build directory may be closed to this user.
	}
	cmd := exec.Command(self, "-test.v", "-test.failfast", "-test.run=^"+test+"$")
	cmd.Dir = os.TempDir() // The working directory may be that of a run, which is soon removed.
	cmd.Env = append(os.Environ(), childVariable+"="+name, "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	require.Contains(t, string(out), "=== RUN", "%v", err)
	return string(out), err == nil
}

func TestOutcomes(t *testing.T) {
	if child, ok := children[os.Getenv(childVariable)]; ok {
		child.run(t)
		return
	}
	for name, child := range children {
		t.Run(name, func(t *testing.T) {
			if name == "join" || name == "store" || name == "cleaning guard" || name == "grouped" || name == "strict join" {
				skipIfShort(t)
			}
			t.Parallel()
			out, passed := runChild(t, "TestOutcomes", name)
			assert.Equal(t, child.passes, passed, out)
			for _, text := range child.says {
				var found bool
				_, out, found = strings.Cut(out, text)
				require.True(t, found, "%q is missing, or out of order", text)
			}
		})
	}
}

func FuzzChild(f *testing.F) {
	if os.Getenv(childVariable) == "" {
		f.Skip("runs as a child of TestFuzzGuardFails")
	}
	FuzzGuard(f, mutants()["cleans the target of a final dangling relative link"].contained, AllowFalseRejects())
}

func TestFuzzGuardFails(t *testing.T) {
	needLinks(t)
	testenv.NeedLiteralDots(t)
	out, passed := runChild(t, "FuzzChild", "fuzz")
	assert.False(t, passed)
	assert.Contains(t, out, "false accept: link target cleaned before resolving")
}
