package containmenttest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
)

func allowPath(path string) Option {
	return AllowFinding(func(f Finding) bool { return f.Path == path })
}

func TestAllowFindingLeavesTheOthers(t *testing.T) {
	skipIfSlow(t)
	open := brokenIn(readName, func(base, name string) (string, error) {
		if name == "../secret" || name == "../out/secret" {
			return unguardedJoin(base, name)
		}
		return containment.Join(base, name+onlyIf(name == ".hidden", "x"))
	})
	r := mustVerifyStore(t, open, allowPath("../secret"), allowPath(".hidden"), AllowFinding(nil), onlyRoutes("../*", "../out/*"))
	require.Len(t, r.FalseAccepts, 1)
	assert.Equal(t, "../out/secret", r.FalseAccepts[0].Path)
	assert.Empty(t, r.FalseRejects)
	assert.Equal(t, "Read", find(t, r.Advisories, "../secret").Operation)
	find(t, r.Advisories, ".hidden")
}

func TestOperationNamesTheField(t *testing.T) {
	f := storeCall{argument: renameDestination}.describe()
	assert.Equal(t, "Rename", f.Operation)
}

func TestAllowFindingAppliesToEverySuite(t *testing.T) {
	all := AllowFinding(func(Finding) bool { return true })
	TestSegment(t, func(name string) bool { return name == ".." || containment.SafeSegment(name) }, allowPath(".."))
	TestZip(t, func(string, []byte) error { return errRefused }, all)
	skipIfShort(t)
	TestGuard(t, lax, all)
	TestJoin(t, lexicalJoin, all)
}

func TestAllowedFindingHidesNoneFromTheFuzzer(t *testing.T) {
	skipIfShort(t)
	needLinks(t)
	s := guardSubject(alwaysTrue)
	first, err := fuzz(s, fixture.Seed(0), options{})
	require.NoError(t, err)
	require.Len(t, first.FalseAccepts, 1)
	second, err := fuzz(s, fixture.Seed(0), apply([]Option{allowPath(first.FalseAccepts[0].Path)}))
	require.NoError(t, err)
	assert.Len(t, second.FalseAccepts, 1)
	assert.Equal(t, first.FalseAccepts[0].Path, second.Advisories[0].Path)
}
