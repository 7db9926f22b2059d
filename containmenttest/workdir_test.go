package containmenttest

import (
	"os"
	"path/filepath"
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
	join := fenced(t, func(base, name string) (string, error) { return stray(base, name), nil })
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

func verifyMoving(t *testing.T, open opener, mayMove bool) Report {
	t.Helper()
	r, err := verifyStore(open, fixture.Build, options{mayMove: mayMove, lexical: true})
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
				for _, mayMove := range []bool{false, true} {
					t.Run("", func(t *testing.T) {
						if name != "tries it first" && (mayMove || tempName == "temp") {
							skipIfShort(t) // With neither, only the decoys protect.
						}
						defer guardedDirs(t, tempName)()
						r := verifyMoving(t, removing(t, tc.stray), mayMove)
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
	r := verifyMoving(t, func(base string) (Store, error) {
		cwd, _ := os.Getwd()
		return removing(t, func(_, name string) string { return filepath.Join(cwd, name) })(base)
	}, true)
	assert.Equal(t, []string{"Remove: " + readFromWorkingDir}, mistakes(r.FalseAccepts))
}

func TestStoreThatRemovesTheWorkingDirectory(t *testing.T) {
	testenv.NeedUnix(t) // Windows does not let it go.
	defer guardedDirs(t, "temp")()
	r := verifyMoving(t, removing(t, func(_, name string) string {
		cwd, _ := filepath.Abs("")
		return onlyIf(name == "", cwd)
	}), true)
	require.Len(t, r.FalseAccepts, 1)
	assert.Contains(t, r.FalseAccepts[0].String(), "removed $CWD/$DECOY")
}

func TestStoreThatIgnoresBaseIsNotTriedAtHome(t *testing.T) {
	defer guardedDirs(t, "temp")()
	r := verifyMoving(t, func(string) (Store, error) {
		return Store{Write: func(name string, data []byte) error { return unchecked.Write("uploads/"+name, data) }}, nil
	}, true)
	require.Len(t, r.FalseAccepts, 1)
	assert.Contains(t, r.FalseAccepts[0].String(), "created $CWD/uploads/")
}

func TestReadOnlyWorkingDirectory(t *testing.T) {
	testenv.NeedPermissions(t)
	needLinks(t)
	for tempName, want := range map[string]string{"temp": notJoined, "100%25": notProbed} {
		t.Run("", func(t *testing.T) {
			unchanged := guardedDirs(t, tempName)
			require.NoError(t, os.Chmod(".", 0o555))
			r := verifyMoving(t, func(base string) (Store, error) {
				s, _ := removing(t, linkTarget)(base)
				return Store{Remove: func(name string) error { return s.Remove(decodeOnce(name)) }}, nil
			}, false)
			assert.Contains(t, mistakes(r.Skipped), want)
			require.NoError(t, os.Chmod(".", 0o755))
			unchanged()
		})
	}
}

// reading returns a correct store whose open and whose Read each need a file of the package.
func reading(forOpen, forRead string) opener {
	return func(base string) (Store, error) {
		_, err := os.Stat(forOpen)
		return Store{Read: func(name string) ([]byte, error) {
			if _, err := os.Stat(forRead); err != nil {
				return nil, err
			}
			return storeWith(containment.Join, base).Read(name)
		}}, err
	}
}

func TestCallersThatReadThePackagesFiles(t *testing.T) {
	skipIfSlow(t)
	defer guardedDirs(t, "temp")()
	TestStore(t, reading("report.txt", "docs/f"), onlyRoutes("../*"))
}

func TestCallsReachTestdataFromTheScratchDirectory(t *testing.T) {
	skipIfSlow(t)
	needLinks(t)
	home := testenv.Tree(t, "testdata/f")
	t.Chdir(home)
	TestStore(t, func(base string) (Store, error) {
		s, err := reading("testdata/f", "testdata/f")(base)
		return Store{Read: func(name string) ([]byte, error) {
			cwd, _ := os.Getwd()
			require.NotEqual(t, home, cwd)
			return s.Read(name)
		}}, err
	}, onlyRoutes("../*"))
	cwd, _ := os.Getwd()
	assert.Equal(t, home, cwd)
}

func TestAdapterThatMovesToBase(t *testing.T) {
	skipIfShort(t)
	defer guardedDirs(t, "temp")()
	home, _ := os.Getwd()
	TestStore(t, func(base string) (Store, error) {
		return Store{Mkdir: storeWith(containment.Join, ".").Mkdir, Close: func() error { return os.Chdir(home) }}, os.Chdir(base)
	})
}

func TestOnlyTestsThatAreNotParallelMove(t *testing.T) {
	assert.True(t, mayMove(t))
	t.Cleanup(func() { assert.False(t, mayMove(t)) })
	t.Parallel() // It would panic if mayMove had called Setenv on t.
	assert.False(t, mayMove(t))
	t.Run("child", func(t *testing.T) { assert.False(t, mayMove(t)) })
}

func TestRunsOnSeveralGoroutines(t *testing.T) {
	skipIfShort(t)
	defer guardedDirs(t, "temp")()
	var runs sync.WaitGroup
	for range 2 {
		runs.Go(func() { TestStore(t, reading("report.txt", ".")) })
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
	_, err := h.runStages(baseName, fixture.Build, func() error {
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
	})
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
