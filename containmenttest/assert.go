package containmenttest

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
)

// Tree builds entries in a new temporary directory and returns its real path.
// An entry is "dir/", "file" or "link -> target", with forward slashes on every
// system, and missing parents are made. A file holds its own entry as its
// content, and $TOP in a target stands for the returned directory.
//
// The tree is removed when the test ends. The test is skipped if it needs a link
// and this system makes none.
func Tree(t testing.TB, entries ...string) string {
	t.Helper()
	top, err := realPath(t.TempDir())
	if err == nil {
		err = fixture.Build(top, entries...)
	}
	// A link with a bad name or target is the test's mistake, not the system's.
	if errors.Is(err, fixture.ErrNoLinks) && fixture.Symlink(top, filepath.Join(t.TempDir(), "link")) != nil {
		t.Skipf("containmenttest.Tree: %s", show(err.Error()))
	}
	if err != nil {
		t.Fatalf("containmenttest.Tree: %s", show(err.Error()))
	}
	return top
}

// AssertContained reports whether path lands on the directory base or below it.
// If not, it marks the test as failed and prints the walk.
func AssertContained(t testing.TB, base, path string) bool {
	t.Helper()
	trace := containment.Explain(base, path)
	if trace.Err != nil {
		t.Errorf("%v", Finding{Mistake: "path is not contained in base", Base: base, Path: path, Trace: trace})
	}
	return trace.Err == nil
}

// AssertEscapes reports whether path leads out of the directory base, as it is
// or, if it cannot be resolved, once cleaned. If not, it marks the test as failed
// and prints the walk.
//
// It is stricter than the opposite of [AssertContained]: a loop or a missing base
// is no escape, so a mistyped fixture cannot pass.
func AssertEscapes(t testing.TB, base, path string) bool {
	t.Helper()
	trace := containment.Explain(base, path)
	err := trace.Err
	if errors.Is(err, containment.ErrUnresolved) {
		err = containment.Check(base, filepath.Clean(path))
	}
	escapes := errors.Is(err, containment.ErrEscapes)
	if !escapes {
		t.Errorf("%v", Finding{Mistake: "path does not escape base", Base: base, Path: path, Trace: trace})
	}
	return escapes
}
