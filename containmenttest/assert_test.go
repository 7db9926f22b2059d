package containmenttest

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/test/testenv"
)

// recorder keeps what a helper reports, instead of failing the test.
type recorder struct {
	testing.TB
	said string
}

func (r *recorder) Errorf(format string, args ...any) { r.said += fmt.Sprintf(format, args...) }

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf("fatal: "+format, args...)
	runtime.Goexit()
}

func (r *recorder) Skipf(format string, args ...any) {
	r.Errorf("skip: "+format, args...)
	runtime.Goexit()
}

func record(t *testing.T, call func(testing.TB)) string {
	r, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		call(r)
	}()
	<-done
	return r.said
}

func TestTree(t *testing.T) {
	var top string
	t.Run("files", func(t *testing.T) {
		top = Tree(t, "dir/", "a/b/file")
		assert.DirExists(t, filepath.Join(top, "dir"))
		assert.FileExists(t, filepath.Join(top, "a/b/file"))
	})
	assert.NoDirExists(t, top)
	assert.Contains(t, record(t, func(t testing.TB) { Tree(t, "../above") }), "fatal: ")

	said := record(t, func(t testing.TB) { top = Tree(t, "f", "link -> $TOP/f") })
	if fixture.Symlink(top, filepath.Join(t.TempDir(), "link")) != nil {
		assert.Contains(t, said, "skip: ")
		return
	}
	content, err := os.ReadFile(filepath.Join(top, "link"))
	require.NoError(t, err, said)
	assert.Equal(t, "f", string(content))
	assert.Contains(t, record(t, func(t testing.TB) { Tree(t, "link -> \x00") }), "fatal: ", "a bad link is no reason to skip")
}

func TestTreeReturnsARealPath(t *testing.T) {
	needLinks(t)
	dir := testenv.Tree(t, "real/", "link -> real")
	useTemp(t, dir+"/link")
	t.Setenv("GOTMPDIR", "")
	t.Run("behind a link", func(t *testing.T) { assert.True(t, strings.HasPrefix(Tree(t), dir+"/real/")) })
}

func TestAssertions(t *testing.T) {
	needLinks(t)
	top := Tree(t, "store/f", "secret", "store/esc -> ..", "store/loop -> loop")
	require.FileExists(t, top+"/store/esc/secret")
	for _, tc := range []struct {
		base, path         string
		contained, escapes bool
		walk               string
	}{
		{"store", "store/f", true, false, "lands on " + top + "/store/f"},
		{"store", "store/esc/secret", false, true, top + "/store/esc -> ..\n"},
		{"store", "store/missing/../../secret", false, true, "cannot be resolved"},
		{"store", "store/loop", false, false, top + "/store/loop -> loop\n"},
		{"typo", "secret", false, false, "unusable root"},
		{"store", "\x1b[2J", false, true, `\x1b[2J"`},
	} {
		check := func(assertion func(testing.TB, string, string) bool, want bool) {
			said := record(t, func(r testing.TB) { assert.Equal(t, want, assertion(r, top+"/"+tc.base, top+"/"+tc.path), tc.path) })
			if assert.Equal(t, want, said == "", tc.path); !want {
				assert.Contains(t, said, tc.walk)
				assert.NotContains(t, said, "\x1b")
			}
		}
		check(AssertContained, tc.contained)
		check(AssertEscapes, tc.escapes)
	}
}
