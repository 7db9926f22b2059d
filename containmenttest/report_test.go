package containmenttest

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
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
	says   []string
}{
	"false accept": {func(t *testing.T) { TestGuard(t, lax, AllowFalseRejects()) }, false, []string{
		"report_test.go:", "false accept: ", "path  $TOP/store-old\n", "tree  store/\n", "refused: path escapes the root",
	}},
	"false reject":   {func(t *testing.T) { TestGuard(t, strict) }, false, []string{"false reject: leading dot refused"}},
	"allowed reject": {func(t *testing.T) { TestGuard(t, strict, AllowFalseRejects()) }, true, []string{"false reject: leading dot refused"}},
	"advisory": {func(t *testing.T) {
		TestGuard(t, func(base, path string) bool { return containment.Contained(base, strings.TrimSuffix(path, "\x00.txt")) })
	}, true, []string{"advisory: NUL accepted", `"$TOP/store/f\x00.txt"`}},
	"grouped": {func(t *testing.T) { TestGuard(t, alwaysFalse) }, false, []string{"also  $TOP/store/", " more\n"}},
	"panic": {func(t *testing.T) {
		TestSegment(t, func(s string) bool { return containment.SafeSegment(s) && s[1] != 0 }, AllowFalseRejects())
	}, false, []string{"false reject: panics: "}},
	"join":        {func(t *testing.T) { TestJoin(t, checked(cleanJoin, alwaysTrue)) }, false, []string{"false accept: returns base itself"}},
	"strict join": {func(t *testing.T) { TestJoin(t, checked(cleanJoin, alwaysFalse), AllowFalseRejects()) }, true, []string{"refuses everything"}},
	"segment": {func(t *testing.T) {
		TestSegment(t, func(s string) bool { return s == "" || containment.SafeSegment(s) })
	}, false, []string{"false accept: empty input accepted", `path  ""`}},
	"nil guard":   {func(t *testing.T) { TestGuard(t, nil) }, false, []string{"is nil"}},
	"nil join":    {func(t *testing.T) { TestJoin(t, nil) }, false, []string{"is nil"}},
	"nil segment": {func(t *testing.T) { TestSegment(t, nil) }, false, []string{"is nil"}},
	"skipped": {func(t *testing.T) {
		conclude(t, Report{Skipped: []Finding{{Base: "$TOP/alias", Path: "$TOP/alias/f"}}}, nil, nil)
	}, true, []string{"--- SKIP: TestOutcomes/skipped", "$TOP/alias/f under $TOP/alias"}},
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
	cmd := exec.Command(self, "-test.v", "-test.run=^"+test+"$")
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
			t.Parallel()
			out, passed := runChild(t, "TestOutcomes", name)
			assert.Equal(t, child.passes, passed, out)
			for _, text := range child.says {
				assert.Contains(t, out, text)
			}
		})
	}
}

func FuzzChild(f *testing.F) {
	if os.Getenv(childVariable) == "" {
		f.Skip("runs as a child of TestFuzzGuardFails")
	}
	FuzzGuard(f, resolving(lexicalFallback, hasDirPrefix))
}

func TestFuzzGuardFails(t *testing.T) {
	needLinks(t)
	out, passed := runChild(t, "FuzzChild", "fuzz")
	assert.False(t, passed)
	assert.Contains(t, out, "false accept: dangling link taken for a new file")
}
