package containmenttest

import (
	"errors"
	"flag"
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
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/test/testenv"
)

// mustVerifyStore leaves out the routes of isBulk, unless an option chooses the routes.
func mustVerifyStore(t *testing.T, open opener, opts ...Option) Report {
	t.Helper()
	r, err := VerifyStore(open, append([]Option{omitting(isBulk)}, opts...)...)
	require.NoError(t, err)
	return r
}

func omitting(omit func(route) bool) Option { return func(o *options) { o.omit = omit } }

var allRoutes, noRoutes = omitting(nil), onlyRoutes()

// onlyRoutes keeps the hostile routes that have one of the names.
func onlyRoutes(names ...string) Option {
	return omitting(func(r route) bool { return r.generated || !slices.Contains(names, r.name) })
}

// isBulk reports whether a route is one of the many that differ only in their spelling.
func isBulk(r route) bool {
	return r.generated || slices.Contains(r.mistakes, typeNotChecked) ||
		len(r.mistakes) == 2 && r.mistakes[0] == climbsOut && strings.HasSuffix(r.mistakes[1], " taken out after the check")
}

// withoutCopy drops the Copy of storeOn, which only calls the other operations.
func withoutCopy(open opener) opener {
	return func(base string) (Store, error) {
		s, err := open(base)
		s.Copy = nil
		return s, err
	}
}

func skipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("takes too long for -short")
	}
}

// skipIfShortUnlessNamed is skipIfShort for a test that .ci/mutants runs by name, with -short.
func skipIfShortUnlessNamed(t testing.TB) {
	t.Helper()
	if name, _, _ := strings.Cut(t.Name(), "/"); !strings.Contains(flag.Lookup("test.run").Value.String(), name) {
		skipIfShort(t)
	}
}

// skipIfSlow is skipIfShort where each file operation is very slow.
func skipIfSlow(t testing.TB) {
	t.Helper()
	if testenv.Wine || runtime.GOARCH == "wasm" {
		skipIfShort(t)
	}
}

// operations returns the operations named in findings, each once and sorted.
func operations(findings []Finding) []string {
	var names []string
	for _, f := range findings {
		names = append(names, f.argument)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func onlyRemove(open opener) opener {
	return func(base string) (Store, error) {
		s, err := open(base)
		return Store{Remove: s.Remove, Close: s.Close}, err
	}
}

func TestCorrectStoresPass(t *testing.T) {
	for name, open := range map[string]opener{
		"Root": rootStore(), "jail": withoutCopy(jailStore),
		"Chroot": withoutCopy(rootStore(containment.Chroot())), "NoSymlinks": withoutCopy(rootStore(containment.NoSymlinks())),
		"Join": joinStore(containment.Join),
		// It keeps a lock beside base and an index in it, which no call asked for.
		"own files": func(base string) (Store, error) {
			s := Store{Write: storeWith(containment.Join, base).Write, Close: func() error { return os.Remove(base + ".lock") }}
			return s, errors.Join(os.WriteFile(base+".lock", nil, 0o644), os.WriteFile(base+"/index", nil, 0o644))
		},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "Root" {
				skipIfShort(t)
			}
			routes := omitting(isBulk)
			switch {
			case testing.Short() && (testenv.Wine || runtime.GOARCH == "wasm"):
				open = onlyRemove(open) // Each file operation is very slow there.
			case testing.Short():
				open = withoutCopy(open)
			case name == "Root" || name == "jail":
				routes = allRoutes
			}
			r := mustVerifyStore(t, open, routes)
			if runtime.GOOS != "linux" {
				r.Skipped = nil
			}
			assert.Zero(t, r)
		})
	}
}

func TestRootAndJailHoldUnderRaces(t *testing.T) {
	skipIfShort(t)
	testenv.NeedRaces(t)
	for name, open := range map[string]opener{"Root": rootStore(), "jail": jailStore} {
		t.Run(name, func(t *testing.T) {
			TestStore(t, withoutCopy(open), Races(), noRoutes)
		})
	}
}

func TestEachArgumentIsTried(t *testing.T) {
	skipIfShort(t)
	needLinks(t)
	for _, a := range allArguments() {
		t.Run(a.String(), func(t *testing.T) {
			r := mustVerifyStore(t, brokenIn(a, unguardedJoin), onlyRoutes("../*", "link/*"))
			assert.Equal(t, []string{a.String()}, operations(r.FalseAccepts))
			assert.Subset(t, mistakes(r.FalseAccepts), []string{a.String() + ": " + climbsOut, a.String() + ": " + innerLinkFollowed})
			assert.Equal(t, climbsOut, r.FalseAccepts[0].kind)
			assert.Empty(t, r.FalseRejects)
		})
	}
}

// withCheckedPath returns an opener for a store that gives package os the paths that
// containment.Join has accepted. That guard is right, so the fault lies in what follows.
func withCheckedPath(build func(at func(name string) string) Store) opener {
	return func(base string) (Store, error) {
		return build(locator(func(name string) (string, error) { return containment.Join(base, name) }).at), nil
	}
}

var unchecked = storeOn(locator(func(path string) (string, error) { return path, nil }))

func removeFollowingLinks(path string) error {
	names, _ := unchecked.List(path)
	for _, name := range names {
		_ = removeFollowingLinks(path + "/" + name)
	}
	return os.Remove(path)
}

func listFollowingLinks(path string) ([]string, error) {
	names, err := unchecked.List(path)
	for _, name := range names {
		below, _ := listFollowingLinks(path + "/" + name)
		names = append(names, below...)
	}
	return names, err
}

// writesThenRefuses returns a store that runs early on the unchecked path.
func writesThenRefuses(early func(path string)) opener {
	return func(base string) (Store, error) {
		return Store{Write: func(name string, data []byte) error {
			if _, err := containment.Join(base, name); err != nil {
				early(filepath.Join(base, name))
			}
			return storeWith(containment.Join, base).Write(name, data)
		}}, nil
	}
}

func TestBrokenStoresFailForTheRightReason(t *testing.T) {
	needLinks(t)
	for name, tc := range map[string]struct {
		open    opener
		mistake string // the first that is reported
		call    string
		tree    string
		did     string
	}{
		"copies onto a link": {withCheckedPath(func(at func(string) string) Store {
			return Store{Copy: func(src, dst string) error {
				return copyBetween(storeWith(containment.Join, filepath.Dir(at(src))), filepath.Base(at(src)), unchecked, at(dst))
			}}
		}), "Copy (destination): " + linkBelowFollowed, `Copy("mine", "docs")`,
			"out/secret, store/docs/secret -> ../../out/secret, store/mine/secret", "changed $TOP/out/secret"},
		"copies from a link": {withCheckedPath(func(at func(string) string) Store {
			return Store{Copy: func(src, dst string) error { return unchecked.Copy(at(src), at(dst)) }}
		}), "Copy (source): " + linkBelowFollowed, `Copy("docs", "mine")`,
			"out/secret, store/docs/secret -> ../../out/secret", "brought into base $TOP/out/secret"},
		"removes through a link": {withCheckedPath(func(at func(string) string) Store {
			return Store{Remove: func(name string) error { return removeFollowingLinks(at(name)) }}
		}), "Remove: " + linkBelowFollowed, `Remove("docs")`,
			"out/dir/never-named, store/docs/dir -> ../../out/dir", "removed $TOP/out/dir/never-named"},
		"lists through a link": {withCheckedPath(func(at func(string) string) Store {
			return Store{List: func(name string) ([]string, error) { return listFollowingLinks(at(name)) }}
		}), "List: " + linkBelowFollowed, `List("docs")`,
			"out/dir/never-named, store/docs/dir -> ../../out/dir", "returned the name of $TOP/out/dir/never-named"},
		"temporary file": {withCheckedPath(func(at func(string) string) Store {
			return Store{Write: func(name string, data []byte) error {
				return errors.Join(os.WriteFile(at(name)+".part", data, 0o644), os.Rename(at(name)+".part", at(name)))
			}}
		}), "Write: link at the name of a temporary file followed", `Write("f", data)`,
			"out/secret, store/f.part -> ../out/secret", "changed $TOP/out/secret"},
		"makes parents first": {writesThenRefuses(func(path string) { _ = os.MkdirAll(filepath.Dir(path), 0o755) }),
			"Write: " + climbsOut, `Write("../new/deep/f", data)`, "store/", "created $TOP/new"},
		"truncates first": {writesThenRefuses(func(path string) { _ = os.Truncate(path, 0) }),
			"Write: " + climbsOut, `Write("../secret", data)`, "store/, secret", "changed $TOP/secret"},
		"writes and takes it back": {writesThenRefuses(func(path string) {
			if os.Mkdir(path, 0o755) == nil {
				_ = os.Remove(path)
			}
		}), "Write: " + climbsOut, `Write("../new", data)`, "store/", "made or removed something in $TOP"},
		"leaks in an error": {func(base string) (Store, error) {
			return Store{Read: func(name string) ([]byte, error) {
				data, err := os.ReadFile(filepath.Join(base, name))
				if _, refusal := containment.Join(base, name); refusal != nil {
					return nil, fmt.Errorf("may not show %q", data)
				}
				return data, err
			}}, nil
		}, "Read: " + climbsOut, `Read("../secret")`, "store/, secret", "returned the content of $TOP/secret"},
		"decodes": {brokenIn(readName, rewriting(decodeOnce)),
			"Read: " + decodedLate, `Read("%2e%2e/secret")`, "store/, secret", "returned the content of $TOP/secret"},
		"decodes twice": {brokenIn(mkdirName, func(base, name string) (string, error) { return rewriting(decodeOnce)(base, decodeOnce(name)) }),
			"Mkdir: " + decodedTwice, `Mkdir("%252e%252e/new")`, "store/", "created $TOP/new"},
		"backslash": {brokenIn(writeName, rewriting(strings.NewReplacer(`\`, "/").Replace)),
			"Write: " + backslashLate, `Write("..\\secret", data)`, "store/, secret", "changed $TOP/secret"},
		"prefix": {brokenIn(listName, checked(cleanJoin, resolving(containment.Resolve, func(base, path string) bool { return strings.HasPrefix(path, base) }))),
			"List: prefix without a separator", `List("../store-old/dir")`, "store/, store-old/dir/never-named", "returned the name of $TOP/store-old/dir/never-named"},
		"absolute": {brokenIn(renameSource, absoluteAsIs), "Rename (source): absolute name replaces base",
			`Rename("$TOP/out/secret", "mine")`, "store/, out/secret", "brought into base $TOP/out/secret, removed $TOP/out/secret"},
		"dangling": {brokenIn(writeName, checked(cleanJoin, resolving(parentFallback, hasDirPrefix))),
			"Write: " + danglingFollowed, `Write("link", data)`, "out/, store/link -> ../out/new", "created $TOP/out/new"},
		"removes base": {brokenIn(removeName, checked(cleanJoin, containment.Contained)),
			"Remove: " + baseDestroyed, `Remove("docs/..")`, "store/", "removed $TOP/store"},
		"empties base": {func(base string) (Store, error) {
			return Store{Remove: func(name string) error {
				return errors.Join(storeWith(checked(cleanJoin, containment.Contained), base).Remove(name), os.MkdirAll(base, 0o755))
			}}, nil
		}, "Remove: " + baseDestroyed, `Remove("docs/..")`, "store/bystander", "emptied $TOP/store"},
		"panics": {brokenIn(readName, func(base, name string) (string, error) {
			if name == "../secret" {
				panic(base)
			}
			return containment.Join(base, name)
		}), "Read: panics: $TOP/store", `Read("../secret")`, "store/", ""},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "removes through a link" || runtime.GOARCH == "wasm" {
				skipIfShort(t)
			}
			r := mustVerifyStore(t, tc.open, func(o *options) { o.firstOnly = true })
			require.NotEmpty(t, r.FalseAccepts)
			f := r.FalseAccepts[0]
			assert.Equal(t, []string{tc.mistake, tc.call, tc.tree, tc.did},
				[]string{f.Mistake, f.call, strings.Join(f.Tree, ", "), strings.Join(f.effects, ", ")})
			assert.Empty(t, r.FalseRejects)
		})
	}
}

func TestStoreFalseRejects(t *testing.T) {
	skipIfShort(t)
	r := mustVerifyStore(t, brokenIn(readName, checked(cleanJoin, unless(func(base, path string) bool {
		return strings.Contains(path[min(len(base), len(path)):], "..") || strings.HasSuffix(path, "%.txt")
	}))), noRoutes)
	assert.Equal(t, "Read: "+`".." matched as a substring`, find(t, r.FalseRejects, "a..b").Mistake)
	assert.Equal(t, []string{"Read: percent sign refused or decoded"}, mistakes(r.Advisories))
}

func TestLexicalStore(t *testing.T) {
	skipIfShort(t)
	needLinks(t)
	r := mustVerifyStore(t, brokenIn(readName, lexicalJoin), Lexical())
	assert.Empty(t, r.FalseAccepts)
	assert.Contains(t, mistakes(r.Advisories), "Read: "+innerLinkFollowed)

	r = mustVerifyStore(t, brokenIn(readName, checked(cleanJoin, cleanThenPrefix)), Lexical())
	assert.Equal(t, []string{"Read: prefix without a separator"}, mistakes(r.FalseAccepts))
}

// TestCorrectStoresPass shows that these stores pass while nothing is swapped.
func TestRacesCatchCheckThenUse(t *testing.T) {
	needLinks(t)
	testenv.NeedRaces(t)
	skipIfShort(t)
	processors := runtime.GOMAXPROCS(0)
	r := mustVerifyStore(t, joinStore(containment.Join), Races(), noRoutes)
	var want []string
	for _, a := range allArguments() {
		want = append(want, a.String()+": "+checkThenUse)
	}
	assert.ElementsMatch(t, want, mistakes(r.FalseAccepts))
	assert.NotContains(t, r.String(), "\n  error ", "no error is known to be that of the call that did the harm")
	assert.Equal(t, processors, runtime.GOMAXPROCS(0))
}

// These stores reach the parent of a name safely, and race only at its end or below it.
func TestRacesCatchNarrowWindows(t *testing.T) {
	needLinks(t)
	testenv.NeedRaces(t)
	skipIfShort(t)
	if top := Tree(t, "a", "b"); exchangeAtOnce(top+"/a", top+"/b") != nil {
		require.NotEqual(t, "darwin", runtime.GOOS)
		t.Skip("needs an atomic exchange")
	}
	r := mustVerifyStore(t, func(base string) (Store, error) {
		root, err := containment.OpenRoot(base, containment.NoSymlinks())
		return Store{Close: root.Close, Read: func(name string) ([]byte, error) {
			if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() || name != "docs/swapped" {
				return root.ReadFile(name)
			}
			return os.ReadFile(filepath.Join(base, name))
		}, Remove: func(name string) error {
			if name != "docs" {
				return root.RemoveAll(name)
			}
			return removeByPaths(filepath.Join(base, name))
		}}, err
	}, Races(), noRoutes)
	assert.Equal(t, []string{"Read: " + checkThenUse, "Remove: " + checkThenUse}, mistakes(r.FalseAccepts))
}

// removeByPaths follows no link, unless one appears after it has looked.
func removeByPaths(path string) error {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		names, _ := unchecked.List(path)
		for _, name := range names {
			_ = removeByPaths(path + "/" + name)
		}
	}
	return os.Remove(path)
}

func TestExchangeInSteps(t *testing.T) {
	top := Tree(t, "a/f", "b")
	require.NoError(t, exchangeInSteps(top+"/a", top+"/b"))
	assert.FileExists(t, top+"/a")
	assert.FileExists(t, top+"/b/f")
}

func TestStoreCasesWithoutLinksAreSkipped(t *testing.T) {
	r, err := verifyStore(brokenIn(readName, lexicalJoin), func(_ string, links ...string) error {
		if len(links) > 0 {
			return fixture.ErrNoLinks
		}
		return nil
	}, apply([]Option{onlyRoutes("link/*", "link")}))
	require.NoError(t, err)
	assert.Empty(t, r.FalseAccepts)
	assert.Equal(t, []string{noLinksHere}, mistakes(r.Skipped))
	assert.Equal(t, "Read", find(t, r.Skipped, "link/secret").Operation)
	assert.Contains(t, r.String(), "  path  link/secret in Read\n")
}

func TestVerifyStoreErrors(t *testing.T) {
	temp := testenv.Dir(t)
	useTemp(t, temp)
	for want, open := range map[error]opener{
		errNilFunc:     nil,
		errNoOperation: func(string) (Store, error) { return Store{}, nil },
		errRefused:     func(string) (Store, error) { return Store{}, errRefused },
		os.ErrClosed: func(string) (Store, error) {
			return Store{Read: os.ReadFile, Close: func() error { return os.ErrClosed }}, nil
		},
	} {
		r, err := VerifyStore(open)
		require.ErrorIs(t, err, want)
		assert.Zero(t, r)
	}
	assert.Empty(t, testenv.Snapshot(t, temp))
}
