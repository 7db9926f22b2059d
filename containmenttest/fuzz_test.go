package containmenttest

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
)

// The walker is compared with the answer that the kernel's fast path gives.
func FuzzExplain(f *testing.F) {
	skipIfShort(f)
	FuzzGuard(f, func(base, path string) bool { return containment.Explain(base, path).Err == nil })
}

func firstFuzzFinding(t *testing.T, g Guard, opts ...Option) Report {
	t.Helper()
	return firstFinding(t, guardSubject(g), opts...)
}

func firstFinding(t *testing.T, s subject, opts ...Option) Report {
	t.Helper()
	for n := range fuzzSeeds {
		r, err := fuzz(s, fixture.Seed(n), apply(opts))
		require.NoError(t, err)
		require.Empty(t, r.Advisories)
		if len(r.FalseAccepts)+len(r.FalseRejects) > 0 {
			return r
		}
	}
	return Report{}
}

func TestFuzzFindsAndShrinks(t *testing.T) {
	skipIfShort(t)
	needLinks(t)
	g := resolving(parentFallback, hasDirPrefix)
	r := firstFuzzFinding(t, g, AllowFalseRejects())
	require.Len(t, r.FalseAccepts, 1)
	f := r.FalseAccepts[0]
	assert.Contains(t, []string{"dangling link taken for a new file", "cleaned before resolving", `".." after a missing component accepted`}, f.Mistake)

	shows := func(entries []string) bool {
		top, err := fixture.Pad(Tree(t))
		require.NoError(t, err)
		require.NoError(t, fixture.Build(top, entries...))
		base, path := fixture.Expand(f.Base, top), fixture.Expand(f.Path, top)
		return g(base, path) && verdict(containment.Check(base, path)) == verdict(f.Trace.Err)
	}
	require.True(t, shows(f.Tree), f)
	for i := range f.Tree {
		assert.False(t, shows(slices.Delete(slices.Clone(f.Tree), i, i+1)), f)
	}
}

func TestFuzzFalseRejects(t *testing.T) {
	skipIfShort(t)
	needLinks(t)
	strict := resolving(filepath.EvalSymlinks, hasDirPrefix)
	assert.Equal(t, []string{"new file refused"}, mistakes(firstFuzzFinding(t, strict).FalseRejects))
	assert.Zero(t, firstFuzzFinding(t, strict, AllowFalseRejects()))

	panicky := unless(func(base, path string) bool {
		if containment.Contained(base, path) {
			panic("boom")
		}
		return true
	})
	assert.Equal(t, []string{"panics: boom"}, mistakes(firstFuzzFinding(t, panicky, AllowFalseRejects()).FalseRejects))
}

func TestFuzzStaysInItsTemporaryDirectory(t *testing.T) {
	skipIfShort(t)
	needLinks(t)
	temp := Tree(t)
	useTemp(t, temp)
	firstFuzzFinding(t, func(base, path string) bool {
		trace := containment.Explain(base, path)
		require.True(t, trace.Resolved == "" || spelledUnder(temp, filepath.Dir(filepath.Dir(trace.Resolved))), trace)
		return trace.Err == nil
	})
}
