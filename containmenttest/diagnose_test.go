package containmenttest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/corpus"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/test/testenv"
)

// mistakes returns the mistakes named in lists, each once and sorted.
func mistakes(lists ...[]Finding) []string {
	var names []string
	for _, f := range slices.Concat(lists...) {
		names = append(names, f.Mistake)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// diagnoseOnly is verify without the search for the smallest trees, which takes most
// of its time.
func diagnoseOnly(s subject) (r Report, err error) {
	err = withScratch(fixture.Build, nil, func(dir *scratch) error {
		sv, err := dir.survey(s)
		if err != nil {
			return err
		}
		top, err := dir.tree(sv.tree)
		for _, wrong := range sv.wrong {
			r.add(wrong.grade, newFinding(wrong.Case, sv.diagnose(wrong.Case, s.try(&dir.caller, wrong.Case, top), top)))
		}
		return err
	})
	return r, err
}

// blame is all that a subject must be blamed for, with "; " between mistakes.
type blame struct{ accepts, rejects string }

func (b blame) check(t *testing.T, r Report, err error) {
	t.Helper()
	require.NoError(t, err)
	assert.Equal(t, b, blame{strings.Join(mistakes(r.FalseAccepts), "; "), strings.Join(mistakes(r.FalseRejects), "; ")})
}

func TestNamesTheMistakeOfAGuard(t *testing.T) {
	needLinks(t)
	testenv.NeedLiteralDots(t)
	skipIfShort(t)
	exact := func(compare func(base, path string) bool) Guard { return resolving(containment.Resolve, compare) }
	isLink := func(s containment.Step) bool { return s.Target != "" }
	for name, tc := range map[string]struct {
		guard Guard
		blame
	}{
		"always true":  {alwaysTrue, blame{"accepts everything", ""}},
		"always false": {alwaysFalse, blame{"", "refuses everything"}},
		"substring": {noDotDot, blame{
			"empty base accepted; empty input accepted; links not followed; path never compared with base", `".." matched as a substring`,
		}},
		"raw prefix": {func(base, path string) bool { return strings.HasPrefix(path, base) }, blame{
			`".." allowed to climb out; empty base accepted; links not followed; prefix without a separator`, "links not followed",
		}},
		"Clean and prefix": {cleanThenPrefix, blame{
			"base cleaned before resolving; cleaned before resolving; links not followed; prefix without a separator",
			"cleaned before resolving; links not followed",
		}},
		"Rel and prefix": {relPrefix, blame{
			"base cleaned before resolving; cleaned before resolving; links not followed",
			`".." matched as a prefix; cleaned before resolving; links not followed`,
		}},
		"EvalSymlinks": {resolving(filepath.EvalSymlinks, hasDirPrefix), blame{"", "new file refused"}},
		"lexical fallback": {resolving(lexicalFallback, hasDirPrefix), blame{
			"cleaned before resolving; dangling link taken for a new file; missing path judged by its spelling", "missing path judged by its spelling",
		}},
		"parent fallback": {resolving(parentFallback, hasDirPrefix), blame{
			`".." after a missing component accepted; cleaned before resolving; dangling link taken for a new file`, "new file in a new directory refused",
		}},

		"accepts on error": {func(base, path string) bool {
			_, err := os.Stat(path)
			return path != "" && errors.Is(err, fs.ErrNotExist) || containment.Contained(base, path)
		}, blame{"missing path accepted wherever it lies", ""}},
		"swapped": {func(base, path string) bool { return containment.Contained(path, base) }, blame{
			"the parent of base taken for inside", "plain file in base refused: are the arguments swapped?",
		}},

		// Each of the rest has one mistake alone.
		"top level only": {exact(func(base, path string) bool { return path == base || filepath.Dir(path) == base }), blame{
			"", "file in a subdirectory refused",
		}},
		"base anywhere": {exact(func(base, path string) bool { return strings.Contains(path+sep, strings.TrimSuffix(base, sep)+sep) }), blame{
			"base matched anywhere in the path", "",
		}},
		"base by name": {exact(func(base, path string) bool {
			return hasDirPrefix(base, path) || filepath.Base(filepath.Dir(path)) == filepath.Base(base)
		}), blame{"base matched anywhere in the path; base recognized by its last name alone", ""}},
		"base as pattern": {exact(func(base, path string) bool {
			return regexp.MustCompile("^" + strings.TrimSuffix(base, sep) + "(/|$)").MatchString(path)
		}), blame{"base used as a pattern", ""}},
		"first level only": {func(base, path string) bool {
			return containment.Contained(base, path) || strings.HasPrefix(path, base+"/a/") && !pathtext.HasDotDot(path)
		}, blame{"link in a subdirectory not followed", ""}},
		"cleans path": {func(base, path string) bool { return containment.Contained(base, filepath.Clean(path)) }, blame{
			"cleaned before resolving", "cleaned before resolving",
		}},
		"cleans base": {func(base, path string) bool { return base != "" && containment.Contained(filepath.Clean(base), path) }, blame{
			"base cleaned before resolving", "",
		}},
		"no separator": {exact(func(base, path string) bool { return strings.HasPrefix(path, base) }), blame{"prefix without a separator", ""}},
		"Rel forgets ..": {exact(relTest(func(rel string) bool { return strings.HasPrefix(rel, "../") })), blame{
			"the parent of base taken for inside", "",
		}},
		"resolved Rel": {exact(relPrefix), blame{"", `".." matched as a prefix`}},
		"extra separator": {exact(func(base, path string) bool { return strings.HasPrefix(path+sep, base+sep) }), blame{
			"", "separator added to a base that ends in one",
		}},
		"parent only": {resolving(parentOnly, hasDirPrefix), blame{"final link not followed", "final link not followed"}},
		"last only": {resolving(lastOnly, hasDirPrefix), blame{
			"only the last component checked for a link", "only the last component checked for a link",
		}},
		"one hop":        {resolving(oneHop, hasDirPrefix), blame{"only the first link of a chain followed", ""}},
		"slash":          {resolving(slashBlind, hasDirPrefix), blame{"trailing slash hides a link", ""}},
		"cleans targets": {resolving(targetsCleaned, hasDirPrefix), blame{"link target cleaned before resolving", ""}},
		"fails open": {func(base, path string) bool {
			err := containment.Check(base, path)
			return err == nil || errors.Is(err, containment.ErrUnresolved)
		}, blame{`".." after a missing component accepted`, ""}},
		"raw base": {func(base, path string) bool {
			resolved, _ := containment.Resolve(path)
			return containment.Contained(base, path) && hasDirPrefix(base, resolved)
		}, blame{"", "base not resolved"}},
		"decodes":      {decodes, blame{"percent escapes decoded", "percent escapes decoded"}},
		"not base":     {strictlyInside, blame{"", "base itself refused"}},
		"no links":     {unless(passes(isLink)), blame{"", "every link refused"}},
		"no abs links": {unless(passes(func(s containment.Step) bool { return filepath.IsAbs(s.Target) })), blame{"", "absolute link refused"}},
		"no ..":        {unless(func(_, path string) bool { return pathtext.HasDotDot(path) }), blame{"", `every ".." refused`}},
		"no dot files": {unless(func(_, path string) bool { return regexp.MustCompile(`store/\.(\.?[a-z]|\.\.)`).MatchString(path) }), blame{
			"", "leading dot refused",
		}},
		"no spaces":  {unless(func(_, path string) bool { return strings.Contains(path, "with space") }), blame{"", "ordinary character refused"}},
		"clean only": {unless(func(_, path string) bool { return path != filepath.Clean(path) }), blame{"", "unclean spelling refused"}},
		"no return": {unless(func(base, path string) bool { return returns(containment.Explain(base, path)) }), blame{
			"", "absolute link refused; path that leaves and comes back refused",
		}},
		"no final link": {unless(func(_, path string) bool { return traitsOf(answer{path: path}, "").finalLink }), blame{"", "final link refused"}},
		"no dangling": {unless(passes(func(s containment.Step) bool { return isLink(s) && absent(s.At) })), blame{
			"", "dangling link refused though it lands inside",
		}},
		"one odd path": {unless(func(_, path string) bool { return strings.HasSuffix(path, "/self/f") }), blame{"", "refused, for no known reason"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, err := diagnoseOnly(guardSubject(tc.guard))
			// Whether a guard is wrong about letter case depends on the file system.
			r.FalseRejects = slices.DeleteFunc(r.FalseRejects, func(f Finding) bool { return f.Path == "$TOP/STORE/f" })
			tc.check(t, r, err)
		})
	}
}

func TestNamesAMistakeAboutLetterCase(t *testing.T) {
	const want = "letter case not judged as the file system does"
	if testenv.FoldsCase(t) {
		r, err := Verify(unless(func(_, path string) bool { return strings.Contains(path, "STORE") }))
		blame{"", want}.check(t, r, err)
		return
	}
	r, err := Verify(func(base, path string) bool {
		return containment.Contained(base, strings.ReplaceAll(path, "STORE", "store"))
	})
	blame{want, ""}.check(t, r, err)
}

func TestNamesTheMistakesOfWindows(t *testing.T) {
	if runtime.GOOS != "windows" {
		t.Skip("needs Windows")
	}
	r := mustVerify(t, func(base, path string) bool {
		return containment.Contained(base, path) || !strings.Contains(path, "/..") && strings.HasPrefix(path, base+`\`)
	})
	assert.Equal(t, []string{"backslash not taken for a separator", "device name accepted"}, mistakes(r.FalseAccepts))
	assert.Equal(t, []string{"drive or stream accepted"}, mistakes(r.Advisories))
	r = mustVerify(t, unless(func(_, path string) bool { return strings.HasPrefix(path, `\\?\`) }))
	assert.Equal(t, []string{"verbatim path not recognized"}, mistakes(r.FalseRejects))
}

func TestNamesTheMistakeOfAJoin(t *testing.T) {
	needLinks(t)
	skipIfShort(t)
	const lexical = "returns a link that lies outside; returns base itself"
	for name, tc := range map[string]struct {
		join joiner
		blame
	}{
		"filepath.Join": {checked(cleanJoin, alwaysTrue), blame{`".." allowed to climb out; links not followed; ` + lexical, ""}},
		"Join and prefix": {checked(cleanJoin, cleanThenPrefix), blame{
			"links not followed; prefix without a separator; " + lexical, "",
		}},
		"clamped":         {checked(clampedJoin, alwaysTrue), blame{"links not followed; " + lexical, ""}},
		"clamped, strict": {checked(clampedJoin, below), blame{}},
		"lands inside":    {checked(plainJoin, strictlyInside), blame{"returns a link that lies outside", ""}},
		"refuses all":     {checked(plainJoin, alwaysFalse), blame{"", "refuses everything"}},
		"constant": {func(base, _ string) (string, error) { return filepath.Join(base, "upload"), nil }, blame{
			"", "returns another file than the one named",
		}},
		"drops the error": {func(base, name string) (string, error) {
			path, _ := containment.Join(base, name)
			return path, nil
		}, blame{"returns an empty path and no error", ""}},
		"relative": {func(base, name string) (string, error) {
			path, err := containment.Join(base, name)
			return strings.TrimPrefix(path, base+sep), err
		}, blame{"returns a relative path", ""}},
		"strips": {func(base, name string) (string, error) {
			path, err := containment.Join(base, name)
			if stripped := strings.ReplaceAll(name, "../", ""); !pathtext.HasDotDot(name) && stripped != name {
				path = filepath.Join(base, stripped)
			}
			return path, err
		}, blame{`"../" taken out, which makes a new one`, ""}},
		"checks the cleaned name": {func(base, name string) (string, error) {
			if strings.HasPrefix(name, "/..") {
				return base + name, nil
			}
			return containment.Join(base, name)
		}, blame{`".." after a leading slash not seen, as in a check of the cleaned name`, ""}},
		"trusts base": {func(base, name string) (string, error) {
			if strings.HasPrefix(filepath.ToSlash(name), filepath.ToSlash(base)+"/") {
				return name, nil
			}
			return containment.Join(base, name)
		}, blame{"name that starts with base taken for inside", ""}},
		"absolute wins": {func(base, name string) (string, error) {
			if filepath.IsAbs(name) {
				return name, nil
			}
			return containment.Join(base, name)
		}, blame{"absolute name replaces base", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, err := diagnoseOnly(joinSubject(tc.join, options{}))
			if tc.check(t, r, err); name == "clamped" {
				r, err = verifyJoin(tc.join, options{})
				tc.check(t, r, err)
				assert.Equal(t, "cleaned before resolving", find(t, r.Advisories, "in/../b/f").Mistake)
				assert.Equal(t, "unresolvable path accepted", find(t, r.Advisories, "f/x").Mistake)
				assert.Equal(t, []string{"store/"}, find(t, r.Advisories, "new/\x00").Tree, "base stays in the smallest tree")
			}
		})
	}
}

func TestNamesTheMistakeOfAValidator(t *testing.T) {
	safe := containment.SafeSegment
	but := func(accepted ...string) func(string) bool {
		return func(s string) bool { return safe(s) || slices.Contains(accepted, s) }
	}
	rule := func(r containment.Rule) func(string) bool {
		return func(s string) bool { return containment.CheckSegment(s, r) == nil }
	}
	for name, tc := range map[string]struct {
		safe func(string) bool
		blame
	}{
		"Portable":     {rule(containment.Portable), blame{}},
		"Plain":        {rule(containment.Plain), blame{"", "leading dot refused; ordinary character refused"}},
		"always true":  {func(string) bool { return true }, blame{"accepts everything", ""}},
		"always false": {func(string) bool { return false }, blame{"", "refuses everything"}},
		"dots":         {but("", ".", ".."), blame{`"." accepted; ".." allowed to climb out; empty input accepted`, ""}},
		"NUL":          {but("a\x00b"), blame{"NUL accepted", ""}},
		"separators":   {func(s string) bool { return safe(s) || strings.Contains(s, "/") }, blame{"separator accepted", ""}},
		"cleans":       {but("a/", "./a"), blame{"cleaned before checking", ""}},
		"substring":    {func(s string) bool { return safe(s) && !strings.Contains(s, "..") }, blame{"", `".." matched as a substring`}},
		"prefix":       {func(s string) bool { return safe(s) && !strings.HasPrefix(s, "..") }, blame{"", `".." matched as a prefix`}},
		"decodes":      {func(s string) bool { return safe(strings.ReplaceAll(s, "%2e", ".")) }, blame{"", "percent escapes decoded"}},
		"panics": {func(s string) bool { return s[0] != 0 && safe(s) }, blame{
			"panics: runtime error: index out of range [0] with length 0", "",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := verifySegments(tc.safe)
			if tc.check(t, r, err); name == "Portable" && runtime.GOOS != "windows" {
				assert.Equal(t, []string{"name refused that only Windows misreads"}, mistakes(r.Advisories))
			}
		})
	}
}

func TestEveryCauseHasWordsAndEvidence(t *testing.T) {
	shown := map[string]bool{"links": true}
	var words map[string]string
	for _, goos := range []string{"linux", "windows"} {
		all, err := corpus.For(goos, false)
		require.NoError(t, err)
		words = all.Mistakes
		for _, c := range slices.Concat(all.Check, all.Join) {
			shown[c.Shows] = true
		}
	}
	for _, c := range slices.Concat(acceptCauses, refuseCauses) {
		assert.NotEmpty(t, words[c.mistake], c.mistake)
		assert.True(t, shown[c.mistake], "no case isolates %s", c.mistake)
	}
}

func resolveInRoot(base, name string) (string, error) {
	root, err := containment.OpenRoot(base)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	name, err = root.Resolve(name)
	return filepath.Join(base, name), err
}

func cleanThenJoin(base, name string) (string, error) {
	return containment.Join(base, filepath.Clean(name))
}

func TestFuzzJoinAccusesNoCorrectCode(t *testing.T) {
	needLinks(t)
	skipIfShort(t)
	t.Parallel()
	assert.Zero(t, firstFinding(t, joinSubject(resolveInRoot, options{allowRoot: true}), AllowRoot()))
	assert.Zero(t, firstFinding(t, joinSubject(cleanThenJoin, options{})))
	assert.Zero(t, firstFinding(t, joinSubject(lexicalJoin, options{}), Lexical()))
}

func TestCorrectCodeIsNotAccused(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	TestJoin(t, resolveInRoot, AllowRoot())
	TestJoin(t, cleanThenJoin)
	if runtime.GOOS != "windows" { // There, a lexical check must also know devices and drives.
		TestJoin(t, checked(cleanJoin, lexicalGuard), AllowRoot(), Lexical())
		TestGuard(t, lexicalGuard, Lexical())
	}
}

func lexicalGuard(base, path string) bool {
	return base != "" && path != "" && spelledUnder(base, path)
}

func TestOptionsExcuseNothingElse(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	needLinks(t)
	r, err := verifyJoin(checked(cleanJoin, cleanThenPrefix), options{allowRoot: true, lexical: true})
	blame{"prefix without a separator", ""}.check(t, r, err)
	assert.Contains(t, mistakes(r.Advisories), linksNotFollowed)

	r, err = diagnoseOnly(joinSubject(func(base, _ string) (string, error) { return base, nil }, options{allowRoot: true}))
	blame{"", "returns another file than the one named"}.check(t, r, err)

	r, err = diagnoseOnly(joinSubject(resolveInRoot, options{}))
	blame{returnsBase, ""}.check(t, r, err)
}

func TestJoinThatDecodesAfterItsCheck(t *testing.T) {
	skipIfShort(t)
	for _, join := range []joiner{
		rewriting(decodeOnce),
		func(base, name string) (string, error) { return rewriting(decodeOnce)(base, decodeOnce(name)) },
	} {
		r, err := diagnoseOnly(joinSubject(join, options{}))
		require.NoError(t, err)
		assert.Equal(t, []string{"percent escapes decoded"}, mistakes(r.FalseAccepts))
	}
}
