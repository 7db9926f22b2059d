package containmenttest

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/test/testenv"
)

// removing returns a store whose Remove is correct, except that it first removes
// whatever stray returns.
func removing(t *testing.T, stray func(base, name string) string) opener {
	return removingIn(t, false, stray)
}

func removingIn(t *testing.T, noted bool, stray func(base, name string) string) opener {
	join := fenced(t, startingIn(t, noted, func(base, name string) (string, error) { return stray(base, name), nil }))
	return func(base string) (Store, error) {
		return Store{Remove: func(name string) error {
			if path, err := join(base, name); err == nil {
				_ = os.RemoveAll(path)
			}
			return storeWith(containment.Join, base).Remove(name)
		}}, nil
	}
}

func linkTarget(base, name string) string {
	target, _ := os.Readlink(filepath.Join(base, name))
	return target
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func onlyIf(condition bool, path string) string {
	if condition {
		return path
	}
	return ""
}

// startingIn returns join. If noted is true, a relative result starts in the directory that
// is the working directory before the run, as if that were in a package variable.
func startingIn(t *testing.T, noted bool, join joiner) joiner {
	home, err := os.Getwd()
	require.NoError(t, err)
	return func(base, name string) (string, error) {
		path, err := join(base, name)
		if noted && path != "" && !filepath.IsAbs(path) {
			path = home + sep + path
		}
		return path, err
	}
}

func verifyLexical(t *testing.T, open opener) Report {
	t.Helper()
	r, err := VerifyStore(open, Lexical())
	require.NoError(t, err)
	return r
}

func TestStoresThatUseTheWorkingDirectory(t *testing.T) {
	for name, tc := range map[string]struct {
		stray   func(base, name string) string
		mistake string
	}{
		"tries it first":  {func(_, name string) string { return name }, readFromWorkingDir},
		"for a directory": {func(base, name string) string { return onlyIf(isDir(filepath.Join(base, name)), name) }, readFromWorkingDir},
		"for a climb":     {func(_, name string) string { return onlyIf(strings.HasPrefix(name, "../"), name) }, readFromWorkingDir},
		"for a climb that it decodes": {func(_, name string) string {
			return onlyIf(strings.HasPrefix(name, "%2e%2e%2f"), decodeOnce(name))
		}, readFromWorkingDir},
		"for the name of a link": {func(base, name string) string { return onlyIf(linkTarget(base, name) != "", name) }, readFromWorkingDir},
		"for the entries of base": {func(base, name string) string {
			if names, _ := unchecked.List(base); name == "" && len(names) > 0 {
				return names[0]
			}
			return ""
		}, readFromWorkingDir},
		"for a target": {linkTarget, targetFromWorkingDir},
		"for the target of a link to a directory": {func(base, name string) string {
			return onlyIf(isDir(filepath.Join(base, name)), linkTarget(base, name))
		}, targetFromWorkingDir},
		"for a target that climbs": {func(base, name string) string {
			return onlyIf(strings.HasPrefix(linkTarget(base, name), ".."), linkTarget(base, name))
		}, targetFromWorkingDir},
		"for a target below the name": {func(base, name string) string { return linkTarget(base, name+"/link") }, targetFromWorkingDir},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "tries it first" {
				needLinks(t)
				skipIfSlow(t)
			}
			for _, tempName := range []string{"temp", "100%25"} {
				for _, noted := range []bool{false, true} {
					t.Run("", func(t *testing.T) {
						if name != "tries it first" && (!noted || tempName == "temp") {
							skipIfShort(t) // With neither, only the decoys protect.
						}
						defer guardedDirs(t, tempName)()
						r := verifyLexical(t, removingIn(t, noted, tc.stray))
						assert.Equal(t, []string{"Remove: " + tc.mistake}, mistakes(r.FalseAccepts))
						assert.Subset(t, []string{notJoined, stoppedEarly, unsafeTempDir}, mistakes(r.Skipped))
					})
				}
			}
		})
	}
}

// This is the control for the test above: with no guard, those faults do reach the files.
func TestStraysWouldDoHarm(t *testing.T) {
	needLinks(t)
	guardedDirs(t, "temp")
	base := testenv.Tree(t, "link -> docs")
	s, _ := removing(t, linkTarget)(base)
	require.DirExists(t, "docs")
	require.NoError(t, s.Remove("link"))
	assert.NoDirExists(t, "docs")
}

func TestStoreThatKeepsTheFirstWorkingDirectory(t *testing.T) {
	defer guardedDirs(t, "temp")()
	r := verifyLexical(t, func(base string) (Store, error) {
		cwd, _ := os.Getwd()
		return removing(t, func(_, name string) string { return filepath.Join(cwd, name) })(base)
	})
	assert.Equal(t, []string{"Remove: " + readFromWorkingDir}, mistakes(r.FalseAccepts))
}

// Each of these stores answers one name, which no decoy has, by removing what it takes for
// the working directory.
func TestStoreThatRemovesTheWorkingDirectory(t *testing.T) {
	testenv.NeedUnix(t) // Windows does not let it go.
	cwd := func() string {
		dir, _ := filepath.Abs("")
		return dir
	}
	var home string
	for name, where := range map[string]func() (inCall func() string){
		"in the call": func() func() string { return cwd },
		"in open": func() func() string {
			dir := cwd()
			return func() string { return dir }
		},
		"from PWD": func() func() string { return func() string { return os.Getenv("PWD") } },
		"after going back": func() func() string {
			assert.NoError(t, os.Chdir(home))
			return cwd
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer guardedDirs(t, "temp")()
			home = cwd()
			r := verifyLexical(t, func(base string) (Store, error) {
				dir := where()
				return removing(t, func(_, name string) string { return onlyIf(name == "", dir()) })(base)
			})
			require.Len(t, r.FalseAccepts, 1)
			assert.Contains(t, r.FalseAccepts[0].String(), "removed $CWD/$DECOY")
			assert.Equal(t, []string{home, home}, []string{cwd(), os.Getenv("PWD")})
		})
	}
}

func TestStoreThatIgnoresBaseIsNotTriedAtHome(t *testing.T) {
	defer guardedDirs(t, "temp")()
	r := verifyLexical(t, func(string) (Store, error) {
		return Store{Write: func(name string, data []byte) error { return unchecked.Write("uploads/"+name, data) }}, nil
	})
	require.Len(t, r.FalseAccepts, 1)
	assert.Contains(t, r.FalseAccepts[0].String(), "created $CWD/uploads/")
}

func TestReadOnlyWorkingDirectory(t *testing.T) {
	testenv.NeedPermissions(t)
	needLinks(t)
	for _, tempName := range []string{"temp", "100%25"} {
		t.Run("", func(t *testing.T) {
			unchanged := guardedDirs(t, tempName)
			require.NoError(t, os.Chmod(".", 0o555))
			r := verifyLexical(t, func(base string) (Store, error) {
				s, _ := removing(t, linkTarget)(base)
				return Store{Remove: func(name string) error { return s.Remove(decodeOnce(name)) }}, nil
			})
			assert.Contains(t, mistakes(r.Skipped), notJoined)
			require.NoError(t, os.Chmod(".", 0o755))
			unchanged()
		})
	}
}

func TestCodeThatWorksOnlyInThePackageIsNotRunThere(t *testing.T) {
	defer guardedDirs(t, "temp")()
	r := verifyLexical(t, func(base string) (Store, error) {
		return Store{Remove: func(name string) error {
			if _, err := os.Stat("report.txt"); err != nil {
				return err
			}
			return storeWith(containment.Join, base).Remove(name)
		}}, nil
	})
	require.Equal(t, []string{"Remove: " + notInBase}, mistakes(r.FalseRejects))
	assert.Contains(t, r.String(), "testdata")
}

func TestTestdataIsCopied(t *testing.T) {
	needLinks(t)
	top := testenv.Tree(t, "pkg/source", "pkg/testdata/d/f", "pkg/testdata/in -> d/f", "pkg/testdata/file -> ../source",
		"pkg/testdata/up -> ..", "pkg/testdata/absolute -> $TOP/pkg/testdata/d", "pkg/testdata/loop -> loop",
		"pkg/testdata/round -> ../../pkg/testdata/d", "pkg/testdata/through -> up/..")
	useTemp(t, testenv.Dir(t))
	t.Chdir(top + "/pkg")
	before := testenv.Snapshot(t, top)
	_, err := VerifyStore(func(string) (Store, error) {
		names, _ := unchecked.List("testdata")
		assert.Equal(t, []string{"d", "file", "in"}, names)
		for name, want := range map[string]string{"in": "pkg/testdata/d/f", "file": "pkg/source"} {
			content, _ := os.ReadFile("testdata/" + name)
			assert.Equal(t, want, string(content))
		}
		assert.NoError(t, errors.Join(os.WriteFile("testdata/file", nil, 0o644), removeFollowingLinks("testdata")))
		return Store{}, errRefused
	})
	require.ErrorIs(t, err, errRefused)
	assert.Equal(t, before, testenv.Snapshot(t, top))
}

func TestTemporaryDirectoryInTestdata(t *testing.T) {
	top := testenv.Tree(t, "pkg/testdata/tmp/")
	useTemp(t, filepath.Join(top, "pkg/testdata/tmp"))
	t.Chdir(top + "/pkg")
	_, err := VerifyStore(func(string) (Store, error) { return Store{}, errRefused })
	require.ErrorIs(t, err, errRefused)
}

func TestGoexitEndsARunCleanly(t *testing.T) {
	defer guardedDirs(t, "temp")()
	var run sync.WaitGroup
	run.Go(func() {
		_, _ = VerifyTar(func(string, []byte) error {
			runtime.Goexit()
			return nil
		})
	})
	run.Wait()
	assert.FileExists(t, "report.txt")
	assert.Len(t, mustVerifyTar(t, func(string, []byte) error { return nil }).FalseRejects, 1)
}

func TestAdapterThatMovesToBase(t *testing.T) {
	skipIfShort(t)
	defer guardedDirs(t, "temp")()
	home, _ := os.Getwd()
	TestStore(t, func(base string) (Store, error) {
		return Store{Mkdir: storeWith(containment.Join, ".").Mkdir, Close: func() error { return os.Chdir(home) }}, os.Chdir(base)
	})
}

func TestRunsOnSeveralGoroutines(t *testing.T) {
	skipIfShort(t)
	defer guardedDirs(t, "temp")()
	var runs sync.WaitGroup
	for range 2 {
		runs.Go(func() {
			r, err := VerifyStore(brokenIn(mkdirName, containment.Join), noRoutes)
			assert.NoError(t, err)
			assert.Empty(t, r.FalseAccepts)
		})
	}
	runs.Wait()
	assert.FileExists(t, "report.txt")
}

func TestEachCallGetsANewTree(t *testing.T) {
	skipIfSlow(t)
	seen := map[string]bool{}
	r := mustVerifyStore(t, func(base string) (Store, error) {
		require.False(t, seen[base], "%s is used again", base)
		seen[base] = true
		return Store{Mkdir: storeWith(containment.Join, base).Mkdir}, os.Mkdir(base+"/.own", 0o755)
	}, onlyRoutes("../*"))
	assert.Empty(t, mistakes(r.FalseAccepts, r.FalseRejects))
}

// once returns an adapter that opens its store on the first base, and keeps it.
func once(t *testing.T, open opener) opener {
	var s *Store
	return func(base string) (Store, error) {
		if s == nil {
			first, err := open(base)
			require.NoError(t, err)
			s = &first
		}
		return Store{Read: s.Read, Write: s.Write, Remove: s.Remove}, nil
	}
}

func TestStoreThatIsOpenedOnce(t *testing.T) {
	t.Run("holds base open", func(t *testing.T) {
		skipIfSlow(t)
		r := mustVerifyStore(t, once(t, func(base string) (Store, error) {
			root, err := containment.OpenRoot(base)
			t.Cleanup(func() { _ = root.Close() })
			return Store{Read: root.ReadFile}, err
		}), onlyRoutes("../*", "link/*"))
		assert.Empty(t, mistakes(r.FalseAccepts, r.FalseRejects))
	})
	t.Run("has a directory of its own", func(t *testing.T) {
		skipIfShort(t)
		r := mustVerifyStore(t, once(t, func(base string) (Store, error) {
			return Store{Write: storeWith(containment.Join, base+"/data").Write}, os.Mkdir(base+"/data", 0o755)
		}))
		assert.Empty(t, mistakes(r.FalseAccepts, r.FalseRejects))
		assert.NotContains(t, mistakes(r.Skipped), mightBeCut)
	})
	t.Run("has the same findings", func(t *testing.T) {
		skipIfShort(t)
		cases := func(open opener) (all []string) {
			for _, f := range mustVerifyStore(t, open).FalseAccepts {
				all = append(all, f.String())
			}
			return all
		}
		want := cases(brokenIn(removeName, unguardedJoin))
		require.NotEmpty(t, want)
		assert.Equal(t, want, cases(once(t, brokenIn(removeName, unguardedJoin))))
	})
	t.Run("is too deep", func(t *testing.T) {
		_, err := VerifyStore(once(t, mapped(containment.Join, func(name string) string { return "1/2/3/4/5/" + name })))
		assert.ErrorIs(t, err, errPinnedTooDeep)
	})
}

func TestHangingCallIsNamed(t *testing.T) {
	if os.Getenv(childVariable) != "" {
		TestStore(t, brokenIn(readName, func(base, name string) (string, error) {
			for name == "../secret" {
				time.Sleep(patience / 20)
				if left, _ := filepath.Glob("containmenttest-*"); len(left) == 0 {
					t.Fatal("the decoys are gone")
				}
			}
			return containment.Join(base, name)
		}))
		return
	}
	skipIfShort(t)
	t.Parallel()
	out, _ := runChild(t, "TestHangingCallIsNamed", "hang")
	assert.Regexp(t, `(?s)has not returned after 2s.*call  Read\("../secret"\).*the decoys are gone`, out)
}

func TestSlowCallIsRepeatedWithDecoys(t *testing.T) {
	var h harness
	_, err := h.runStages(baseName, fixture.Build, stage{run: func() error {
		require.NoError(t, h.cwd.lay())
		calls := 0
		o, err := h.guarded(func() (outcome, error) {
			calls++
			h.cwd.lift()
			return outcome{}, os.RemoveAll(h.cwd.decoy())
		})
		assert.Equal(t, 2, calls)
		assert.True(t, o.touchedDecoy())
		return err
	}})
	require.NoError(t, err)
}

func TestVariablesAreExplained(t *testing.T) {
	r := mustVerifyStore(t, brokenIn(readName, func(base, name string) (string, error) {
		if strings.HasPrefix(name, "../") {
			return name, nil
		}
		return containment.Join(base, name)
	}))
	const explanation = "\n  where $TOP_FROM_CWD is a relative path"
	f := find(t, r.FalseAccepts, "$TOP_FROM_CWD/out/secret")
	assert.Contains(t, f.String(), explanation)
	assert.Contains(t, describeSkipped([]Finding{{Mistake: unsafeTempDir, Path: f.Path}}), explanation)
	assert.NotContains(t, Finding{Path: "$TOP/x"}.String(), "where")
}
