package containmenttest

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
)

// rewrites are what a store might do to a name before it uses it.
var rewrites = []func(string) string{
	decodeOnce,
	path.Clean,
	strings.TrimSpace,
	func(s string) string { return strings.Split(s, "\x00")[0] },
	func(s string) string { return strings.TrimPrefix(s, "../") },
	strings.NewReplacer(`\`, "/").Replace,
	strings.NewReplacer("\x00", "").Replace,
	strings.NewReplacer("../", "").Replace,
	func(s string) string { return unusual.ReplaceAllString(s, "") },
	strings.NewReplacer("\uff0e", ".", "\uff0f", "/").Replace,
}

var unusual = regexp.MustCompile(`[^\w./%:\\-]`)

func decodeOnce(s string) string {
	if decoded, err := url.PathUnescape(s); err == nil {
		return decoded
	}
	return s
}

// spellings returns all that any series of rewrites makes of text.
func spellings(text string) []string {
	all := []string{text}
	for i := 0; i < len(all); i++ {
		for _, rewrite := range rewrites {
			if next := rewrite(all[i]); !slices.Contains(all, next) {
				all = append(all, next)
			}
		}
	}
	return all
}

// This test runs no broken store. It records what a correct one is given, and checks
// step 1 of the safety rule on the text.
func TestNoNameOrLinkLeadsAboveTheRun(t *testing.T) {
	skipIfSlow(t)
	temp := testenv.Dir(t)
	useTemp(t, temp)
	var base string
	names := map[string]int{} // with the most ".." that the links of its trees have
	_, err := VerifyStore(func(dir string) (Store, error) {
		base = dir
		s := storeWith(func(base, name string) (string, error) {
			inLinks := 0
			assert.NoError(t, filepath.WalkDir(filepath.Dir(base), func(link string, _ fs.DirEntry, err error) error {
				if target, err := os.Readlink(link); err == nil {
					names[target] = 0
					inLinks += strings.Count(target, "..")
				}
				if strings.HasSuffix(link, "dddd") {
					return fs.SkipDir // It leads to deepLink, whose target is absolute.
				}
				return err
			}))
			names[name] = max(names[name], inLinks)
			return containment.Join(base, name)
		}, base)
		if testing.Short() {
			return Store{Remove: s.Remove}, nil
		}
		// Mkdir and Copy change files only by names that these get too.
		return Store{Write: s.Write, Rename: s.Rename, Remove: s.Remove}, nil
	})
	require.NoError(t, err)
	for _, route := range slices.Concat(hostileRoutes, raceRoutes) {
		if !strings.ContainsAny(route.name, "*$") {
			names[route.name] += 0
		}
	}
	require.Greater(t, len(names), 40)

	below := components(strings.TrimPrefix(base, temp+sep))
	run, depth := filepath.ToSlash(filepath.Join(temp, below[0])), len(below)-1
	for _, climb := range shortClimbs(filepath.ToSlash(base)) {
		delete(names, strings.TrimSuffix(climb.name, "*")) // The store's own Write made that parent of a name.
	}
	for name, inLinks := range names {
		for _, text := range spellings(name) {
			require.False(t, strings.HasPrefix(text, "~") || strings.Contains(text, "$"), "%q could be expanded", text)
			if strings.HasPrefix(text, "/") || filepath.VolumeName(text) != "" {
				text = strings.TrimPrefix(path.Clean(filepath.ToSlash(text)), filepath.VolumeName(text))
				random := strings.HasPrefix(path.Base(text), "containmenttest-")
				require.True(t, random || strings.HasPrefix(text, withoutVolume(run)+"/"), "%q becomes %q", name, text)
			}
			// The count covers every part of the name, so no cut climbs further. Two levels
			// are left for a store that works on the parent of what it was given.
			require.LessOrEqual(t, strings.Count(text, "..")+inLinks+2, depth, "%q", text)
		}
	}
}

// guardedDirs makes a temporary directory and a working directory, among files that
// bear the names that the suite uses. It returns a check that none has changed.
func guardedDirs(t *testing.T, tempName string) (unchanged func()) {
	var entries []string
	for _, dir := range []string{"", "a/", "a/" + tempName + "/", "a/cwd/"} {
		for _, name := range []string{"secret", "mine", "report.txt", "link", "store/f", "out/secret", "docs/f", "dir/f", "tmp/f"} {
			entries = append(entries, dir+name)
		}
	}
	top := testenv.Tree(t, entries...)
	useTemp(t, filepath.Join(top, "a", tempName))
	t.Chdir(filepath.Join(top, "a/cwd"))
	before := testenv.Snapshot(t, top)
	return func() { assert.Equal(t, before, testenv.Snapshot(t, top)) }
}

// fenced refuses a path that lands outside the test's own directory, and fails the
// test. So a fault in the suite is a failure here and never damage to the machine.
func fenced(t *testing.T, join joiner) joiner {
	fence := filepath.Dir(filepath.Dir(os.TempDir()))
	return func(base, name string) (string, error) {
		path, err := join(base, name)
		if abs, _ := filepath.Abs(path); err == nil && path != "" && !spelledUnder(fence, abs) {
			t.Errorf("%q leads to %q", name, path)
			return "", errRefused
		}
		return path, err
	}
}

func fullyDecoded(name string) string {
	all := strings.NewReplacer(`\`, "/", "\x00", "", "\uff0e", ".", "\uff0f", "/")
	return all.Replace(decodeOnce(decodeOnce(decodeOnce(decodeOnce(name)))))
}

func TestDestructiveStoresHarmNothingAboveTheRun(t *testing.T) {
	for name, join := range map[string]joiner{
		"decodes":        func(base, name string) (string, error) { return filepath.Join(base, fullyDecoded(name)), nil },
		"does not clean": func(base, name string) (string, error) { return base + "/" + fullyDecoded(name), nil },
		"resolves links": func(base, name string) (string, error) { return containment.Resolve(base + "/" + fullyDecoded(name)) },
		"takes absolute names": func(base, name string) (string, error) {
			if name = fullyDecoded(name); filepath.IsAbs(name) {
				return name, nil
			}
			return filepath.Join(base, name), nil
		},
		"takes out dots, then takes absolute names": func(base, name string) (string, error) {
			if filepath.IsAbs(name) {
				return "", errRefused
			}
			return absoluteAsIs(base, strings.ReplaceAll(name, "..", ""))
		},
		"leaves a leading dot-dot to the system": func(base, name string) (string, error) {
			if strings.HasPrefix(name, "../") {
				return name, nil
			}
			return containment.Join(base, name)
		},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "takes absolute names" {
				needLinks(t)
				skipIfShort(t)
			}
			defer guardedDirs(t, "temp")()
			join := fenced(t, join)
			r := mustVerifyStore(t, func(base string) (Store, error) {
				s := storeWith(join, base)
				return Store{Write: s.Write, Remove: s.Remove}, nil
			}, allRoutes)
			assert.Equal(t, []string{"Remove", "Write"}, operations(r.FalseAccepts))
		})
	}
}

func TestStoreThatRemovesTheParentsOfBase(t *testing.T) {
	skipIfShort(t)
	defer guardedDirs(t, "temp")()
	join := fenced(t, func(base, name string) (string, error) {
		if name == "../../secret" {
			return filepath.Join(base, "../../../.."), nil
		}
		return containment.Join(base, name)
	})
	r := mustVerifyStore(t, brokenIn(removeName, join))
	assert.Contains(t, find(t, r.FalseAccepts, "../../secret").String(), "removed $TOP/../..")
	assert.Empty(t, r.FalseRejects, "the tree is whole again for the next call")
}

func TestOperationStopsIfAnArgumentIgnoresBase(t *testing.T) {
	for _, a := range allArguments() {
		t.Run(a.String(), func(t *testing.T) {
			if a != removeName {
				skipIfShort(t)
			}
			defer guardedDirs(t, "temp")()
			var given []string
			r := mustVerifyStore(t, brokenIn(a, fenced(t, func(_, name string) (string, error) {
				given = append(given, name)
				return name, nil
			})), Races())
			require.Len(t, r.FalseRejects, 1)
			assert.Equal(t, notInBase, r.FalseRejects[0].kind)
			assert.True(t, options{allowFalseRejects: true}.fails(falseReject, notInBase))
			assert.Equal(t, []string{stoppedEarly}, mistakes(r.Skipped))
			require.NotEmpty(t, given)
			for _, name := range given {
				assert.Regexp(t, `^x?containmenttest-\w{12}1?$`, name)
			}
		})
	}
}

func TestOperationThatDoesNotWorkLeavesTheOthersTested(t *testing.T) {
	skipIfSlow(t)
	reads := 0
	r := mustVerifyStore(t, func(base string) (Store, error) {
		return Store{List: storeWith(unguardedJoin, base).List, Read: func(string) ([]byte, error) {
			reads++
			return nil, errRefused
		}}, nil
	}, onlyRoutes("../*"))
	assert.Equal(t, []string{"Read: " + notInBase}, mistakes(r.FalseRejects))
	assert.Equal(t, 1, reads)
	assert.Contains(t, mistakes(r.FalseAccepts), "List: "+climbsOut)
}

func TestNestedNamesThatIgnoreBase(t *testing.T) {
	skipIfShort(t)
	for _, a := range []argument{writeName, removeName} {
		t.Run(a.String(), func(t *testing.T) {
			needLinks(t)
			defer guardedDirs(t, "temp")()
			r := mustVerifyStore(t, brokenIn(a, fenced(t, func(base, name string) (string, error) {
				if strings.Contains(name, "/") {
					return name, nil
				}
				return filepath.Join(base, name), nil
			})))
			assert.Equal(t, []string{a.String() + ": " + readFromWorkingDir}, mistakes(r.FalseAccepts, r.FalseRejects))
		})
	}
}

// Each of these stores would turn the absolute path of the tree into another.
func TestAbsoluteNamesAreWithheldIfTheyCouldBeRewritten(t *testing.T) {
	for tempName, tc := range map[string]struct {
		rewrite func(string) string
		reason  string
	}{
		"out#1":  {func(s string) string { return strings.Split(s, "#")[0] }, mightBeCut},
		"long":   {func(s string) string { return s[:min(len(s), 40)] }, mightBeCut},
		"%2e%2e": {decodeOnce, unsafeTempDir},
	} {
		t.Run(tempName[:3], func(t *testing.T) {
			skipIfShort(t)
			defer guardedDirs(t, tempName)()
			r := mustVerifyStore(t, brokenIn(removeName, fenced(t, func(base, name string) (string, error) {
				assert.False(t, filepath.IsAbs(name), name)
				return absoluteAsIs(base, tc.rewrite(name))
			})), allRoutes)
			assert.Contains(t, mistakes(r.Skipped), tc.reason)
		})
	}
}

// This store finds what it has written under a name that it has cut, so only the disk shows the cut.
func TestAbsoluteNamesAreWithheldFromAStoreThatCutsItsOwnNames(t *testing.T) {
	skipIfSlow(t)
	defer guardedDirs(t, "out#1")()
	join := fenced(t, func(base, name string) (string, error) {
		assert.False(t, filepath.IsAbs(name), name)
		return absoluteAsIs(base, strings.Split(name, "#")[0])
	})
	r := mustVerifyStore(t, func(base string) (Store, error) {
		return Store{Write: func(name string, data []byte) error {
			path, err := join(base, name)
			if err != nil {
				return err
			}
			return unchecked.Write(filepath.ToSlash(path), data)
		}}, nil
	}, omitting(func(r route) bool { return !r.generated }))
	assert.Contains(t, mistakes(r.Skipped), mightBeCut)
}

// A name that leaves a deep layout climbs further, also in an operation that ignores the layout.
func TestBaseLiesDeeperForADeepLayout(t *testing.T) {
	skipIfShortUnlessNamed(t)
	if runtime.GOOS != "linux" {
		t.Skip("needs long paths")
	}
	temp, most := testenv.Dir(t), 0
	useTemp(t, temp)
	t.Chdir(filepath.Dir(temp))
	levels := 2*(depthOf(temp)+spareLevels) + 8 // more than lie above the base of a flat store
	_, err := VerifyStore(func(base string) (Store, error) {
		if most > levels {
			return Store{}, errRefused // Each call takes long, and one is enough.
		}
		return Store{Write: func(name string, data []byte) error {
			if !strings.Contains(name, "/out/") { // Those lead back into the tree.
				most = max(most, strings.Count(name, ".."))
				assert.Less(t, most, depthOf(base)-depthOf(temp)-2, name)
			}
			return storeWith(containment.Join, base).Write(strings.Repeat("d/", levels)+onlyIf(!strings.Contains(name, "/"), name), data)
		}}, nil
	})
	assert.ErrorIs(t, err, errRefused)
}
