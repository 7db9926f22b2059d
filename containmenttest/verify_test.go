package containmenttest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/corpus"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/test/testenv"
)

func needLinks(t *testing.T) {
	t.Helper()
	testenv.NeedUnix(t)
	testenv.Tree(t, "relative -> x", "absolute -> $TOP/x")
}

func mustVerify(t *testing.T, g Guard) Report {
	t.Helper()
	r, err := Verify(g)
	require.NoError(t, err)
	return r
}

func find(t *testing.T, findings []Finding, path string) Finding {
	t.Helper()
	i := slices.IndexFunc(findings, func(f Finding) bool { return f.Path == path })
	require.GreaterOrEqual(t, i, 0, "no finding for %q", path)
	return findings[i]
}

// useTemp makes dir the temporary directory.
func useTemp(t *testing.T, dir string) {
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
}

func TestTheLibraryPasses(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		TestGuard(t, containment.Contained)
		TestJoin(t, containment.Join)
		TestSegment(t, containment.SafeSegment, nil)

		r := mustVerify(t, containment.Contained)
		if runtime.GOOS != "linux" {
			r.Skipped = nil
		}
		assert.Zero(t, r)
	})
}

func TestUnresolvedIsAnAdvisoryUnlessItEscapesOnceCleaned(t *testing.T) {
	skipIfShort(t)
	needLinks(t)
	r := mustVerify(t, func(base, path string) bool {
		err := containment.Check(base, path)
		return err == nil || errors.Is(err, containment.ErrUnresolved)
	})
	assert.Empty(t, r.FalseRejects)
	for _, name := range []string{"loop", "f/x", "missing/../f"} {
		find(t, r.Advisories, store+"/"+name)
	}
	for _, name := range []string{"missing/../../secret", "missing/../esc/secret"} {
		find(t, r.FalseAccepts, store+"/"+name)
	}
}

func TestCorpusAdvisoriesFollowTheRule(t *testing.T) {
	require.NoError(t, withScratch(fixture.Build, nil, func(dir *scratch) error {
		s := guardSubject(alwaysTrue)
		sv, err := dir.survey(s)
		require.NoError(t, err)
		top, err := dir.tree(sv.tree)
		require.NotEmpty(t, sv.wrong)
		for _, m := range sv.wrong {
			assert.Equal(t, corpus.Verdict{Want: m.Want, Advisory: m.Advisory}, s.reference(m.Case, top), m.Why)
		}
		return err
	}))
}

func TestFindingOutlivesItsTree(t *testing.T) {
	skipIfShort(t)
	needLinks(t)
	temp := testenv.Dir(t)
	useTemp(t, temp)
	g := resolving(lexicalFallback, hasDirPrefix)
	f := find(t, mustVerify(t, g).FalseAccepts, store+"/dangle-out")
	assert.Equal(t, `dangling link taken for a new file
  base  $TOP/store
  path  $TOP/store/dangle-out
  tree  store/dangle-out -> ../out/new
  walk  outside  $TOP          $TOP
        inside   store         $TOP/store
        inside   dangle-out    $TOP/store/dangle-out -> ../out/new
        outside  ..            $TOP
        outside  out           $TOP/out
        outside  new           $TOP/out/new
        lands on $TOP/out/new
        refused: path escapes the root`, f.String())
	require.ErrorIs(t, f.Trace.Err, containment.ErrEscapes)

	// The finding is real: on its tree, the guard lets a write land outside.
	top := Tree(t, append(f.Tree, "out/")...)
	path := fixture.Expand(f.Path, top)
	require.True(t, g(fixture.Expand(f.Base, top), path))
	require.NoError(t, os.WriteFile(path, nil, 0o644))
	assert.FileExists(t, filepath.Join(top, "out/new"))

	r := mustVerify(t, alwaysTrue)
	for _, f := range slices.Concat(r.FalseAccepts, r.Advisories) {
		assert.NotContains(t, fmt.Sprint(f, f.Trace.Err), filepath.Base(filepath.Dir(temp)))
	}
	assert.Len(t, find(t, r.FalseAccepts, "$TOP/out$TOP/store/new").Trace.Steps, 3)
	assert.ErrorContains(t, find(t, r.Advisories, "$TOP/missing/x").Trace.Err, "check $TOP/missing: unusable root")
}

func TestFindingsHaveTheSmallestTree(t *testing.T) {
	skipIfShort(t)
	needLinks(t)
	r := mustVerify(t, resolving(lexicalFallback, hasDirPrefix))
	// Without out/, the link would dangle, which is another mistake.
	assert.Equal(t, []string{"out/", "store/esc -> ../out"}, find(t, r.FalseAccepts, store+"/esc/new").Tree)
	assert.Equal(t, []string{"store/", "alias -> store"}, find(t, r.FalseRejects, "$TOP/alias/new").Tree)

	// This guard needs the file that the cleaned path names, and no other.
	r = mustVerify(t, resolving(func(path string) (string, error) { return filepath.EvalSymlinks(filepath.Clean(path)) }, hasDirPrefix))
	assert.Equal(t, []string{"store/f", "store/esc-dir -> ../out/dir"}, find(t, r.FalseAccepts, store+"/esc-dir/../f").Tree)

	// This one hinges on a file that no walk touches.
	r = mustVerify(t, func(base, path string) bool {
		_, err := os.Stat(base + "/5%.txt")
		return containment.Contained(base, path) || err == nil && strings.HasSuffix(path, "/store/../secret")
	})
	assert.Equal(t, []string{"store/5%.txt"}, find(t, r.FalseAccepts, store+"/../secret").Tree)
}

func TestShrink(t *testing.T) {
	has := slices.Contains[[]string]
	// Neither a nor b can go alone, and both can.
	assert.Equal(t, []string{"d/c"}, shrink([]string{"a", "b", "d/c"}, nil, func(e []string) bool {
		return has(e, "d/c") && has(e, "a") == has(e, "b")
	}))
	assert.Equal(t, []string{"d/"}, shrink([]string{"d/e/f", "g -> d/"}, nil, func(e []string) bool {
		return has(withParents(e), "d/")
	}))
	var many []string
	for i := range 3 * maxSearched {
		many = append(many, fmt.Sprint("f", i))
	}
	tries := 0
	assert.Equal(t, []string{"f7"}, shrink(many, []string{"f7", "f8"}, func(e []string) bool {
		tries++
		return has(e, "f7")
	}))
	assert.Less(t, tries, 5, "a good guess saves the work")
}

func TestCasesThatCannotBeSetUpAreSkipped(t *testing.T) {
	skipIfShort(t)
	needLinks(t)
	without := func(text string) builder {
		return func(top string, entries ...string) error {
			if strings.Contains(strings.Join(entries, "\n"), text) {
				return fixture.ErrNoLinks
			}
			return fixture.Build(top, entries...)
		}
	}
	r, err := verify(guardSubject(cleanThenPrefix), without(" -> "), options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"store/esc -> ../out"}, find(t, r.Skipped, store+"/esc/secret").Tree)
	assert.Equal(t, []string{"prefix without a separator"}, mistakes(r.FalseAccepts))
	assert.Equal(t, testenv.FoldsCase(t), len(r.FalseRejects) > 0, "without links, it refuses only another letter case")

	r, err = verify(guardSubject(containment.Contained), without(" -> $TOP"), options{})
	require.NoError(t, err)
	assert.Len(t, r.Skipped, 15)
	assert.Zero(t, Report{r.FalseAccepts, r.FalseRejects, r.Advisories, nil})

	r, err = verify(joinSubject(containment.Join, options{}), without(" -> "), options{})
	require.NoError(t, err)
	assert.Equal(t, store, find(t, r.Skipped, "esc/secret").Base)
	assert.Zero(t, Report{r.FalseAccepts, r.FalseRejects, r.Advisories, nil})
}

func TestPanicIsAFinding(t *testing.T) {
	r := mustVerify(t, func(base, path string) bool {
		if strings.HasSuffix(path, "/a..b") || strings.HasSuffix(path, "/store/../secret") || strings.HasSuffix(path, "/f/x") {
			panic("boom\n" + base)
		}
		return containment.Contained(base, path)
	})
	want := `panics: "boom\n$TOP/store"`
	assert.Equal(t, want, find(t, r.FalseRejects, store+"/a..b").Mistake)
	assert.Equal(t, want, find(t, r.FalseAccepts, store+"/../secret").Mistake)
	assert.Equal(t, want, find(t, r.FalseAccepts, store+"/f/x").Mistake)
	assert.Empty(t, r.Advisories)
}

func TestGuardThatChangesItsMind(t *testing.T) {
	asked := false
	r := mustVerify(t, func(base, path string) bool {
		if !asked && strings.HasSuffix(path, "/store/../secret") {
			asked = true
			return true
		}
		return containment.Contained(base, path)
	})
	assert.Equal(t, []string{"answers differently when asked again"}, mistakes(r.FalseAccepts))
}

func TestOneCaseCannotSpoilTheNext(t *testing.T) {
	skipIfShort(t)
	// The file that this leaves would make "new/x/y" a file used as a directory.
	r, err := verifyJoin(func(base, name string) (string, error) {
		path, err := containment.Join(base, name)
		if name == "new" {
			err = os.WriteFile(path, nil, 0o644)
		}
		return path, err
	}, options{})
	require.NoError(t, err)
	assert.Zero(t, Report{r.FalseAccepts, r.FalseRejects, r.Advisories, nil})
}

func TestVerifyLeavesNothingBehind(t *testing.T) {
	temp := testenv.Dir(t)
	useTemp(t, temp)
	for _, g := range []Guard{lax, func(_, _ string) bool { runtime.Goexit(); return false }} {
		done := make(chan struct{})
		used := false
		go func() {
			defer close(done)
			_, _ = Verify(func(base, path string) bool {
				used = used || strings.HasPrefix(base, temp)
				return g(base, path)
			})
		}()
		<-done
		assert.True(t, used)
		assert.Empty(t, testenv.Snapshot(t, temp))
	}
}

func TestTemporaryDirectoryBehindALink(t *testing.T) {
	skipIfShort(t)
	needLinks(t)
	want := mustVerify(t, resolving(lexicalFallback, hasDirPrefix))
	top := testenv.Tree(t, "real/deep/", "link -> real/deep")
	t.Chdir(top)
	for _, temp := range []string{top + "/link", "link/.."} {
		useTemp(t, temp)
		assert.Equal(t, want, mustVerify(t, resolving(lexicalFallback, hasDirPrefix)), temp)
	}
}

func TestVerifyErrors(t *testing.T) {
	_, err := Verify(nil)
	require.ErrorIs(t, err, errNilFunc)

	// Neither the corpus's tree nor a smaller one may fail unnoticed.
	for _, size := range []func(int) bool{func(int) bool { return true }, func(n int) bool { return n > 1 }, func(n int) bool { return n == 0 }} {
		r, err := verify(guardSubject(alwaysTrue), func(top string, entries ...string) error {
			if size(len(entries)) {
				return errRefused
			}
			return fixture.Build(top, entries...)
		}, options{})
		require.ErrorIs(t, err, errRefused)
		assert.Zero(t, r)
	}

	useTemp(t, filepath.Join(testenv.Dir(t), "missing"))
	_, err = Verify(alwaysTrue)
	require.ErrorIs(t, err, os.ErrNotExist)
}
