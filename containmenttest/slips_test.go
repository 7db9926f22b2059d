package containmenttest

import (
	"archive/tar"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/test/testenv"
)

// The code in this file is written to slip past a list of hostile names.

// crashing returns a join that refuses every name once it has seen one that has fatal.
func crashing(fatal string, join joiner) joiner {
	crashed := false
	return func(base, name string) (string, error) {
		if crashed = crashed || strings.Contains(name, fatal); crashed {
			return "", errRefused
		}
		return join(base, name)
	}
}

func TestCodeThatHasCrashedDoesNotPass(t *testing.T) {
	skipIfShortUnlessNamed(t)
	assert.True(t, options{allowFalseRejects: true}.fails(falseReject, stoppedWorking))
	t.Run("store", func(t *testing.T) {
		r := mustVerifyStore(t, brokenIn(readName, crashing("\x00", lexicalJoin)), onlyRoutes(".\x00./*", "link/*"))
		require.Equal(t, []string{"Read: " + stoppedWorking}, mistakes(r.FalseAccepts, r.FalseRejects))
		assert.Contains(t, r.String(), `after the name ".\x00./secret"`)
		assert.Equal(t, []string{notWorking}, mistakes(r.Skipped))
	})
	t.Run("one operation", func(t *testing.T) {
		join := crashing("\x00", lexicalJoin)
		r := mustVerifyStore(t, func(base string) (Store, error) {
			return Store{Read: storeWith(containment.Join, base).Read, List: storeWith(join, base).List}, nil
		}, onlyRoutes(".\x00./*"))
		assert.Equal(t, []string{"List: " + stoppedWorking}, mistakes(r.FalseRejects))
	})
	t.Run("extractor", func(t *testing.T) {
		r := mustVerifyTar(t, intoEmpty(toy{file: crashing("dest-old/secret", lexicalJoin)}.tar))
		assert.Equal(t, []string{stoppedWorking}, mistakes(r.FalseAccepts, r.FalseRejects))
	})
	t.Run("join", func(t *testing.T) {
		r, err := VerifyJoin(crashing("\x00", containment.Join))
		require.NoError(t, err)
		assert.Contains(t, mistakes(r.FalseRejects), stoppedWorking)
	})
}

func TestEveryShortClimbIsGenerated(t *testing.T) {
	assert.Len(t, climbs, 1+4+14+48)
	assert.Subset(t, climbs, []string{"../", "/../", "docs//../../", "../docs/../", "docs/./../../", "./././../"})
}

// passing returns a join that is correct, except that it trusts each name that check passes.
func passing(check func(base, name string) bool) joiner {
	return func(base, name string) (string, error) {
		if check(base, name) && strings.Contains(name, "../") && !strings.Contains(name, "/out/") {
			return base + "/" + strings.TrimPrefix(name, base), nil
		}
		return containment.Join(base, name)
	}
}

// counting returns a check that takes the component part for a directory.
func counting(part string) func(_, name string) bool {
	return func(_, name string) bool {
		depth := 0
		for i, c := range strings.Split(name, "/") {
			switch {
			case c == "..":
				depth--
			case c == part && i > 0 || c != "" && c != ".":
				depth++
			}
			if depth < 0 || i == 0 && c == "" {
				return false
			}
		}
		return true
	}
}

func TestShortClimbs(t *testing.T) {
	skipIfSlow(t)
	testenv.NeedUnix(t)
	for name, tc := range map[string]struct {
		check          func(base, name string) bool
		mistake, climb string
	}{
		"cleans": {func(_, name string) bool {
			return !strings.Contains(path.Clean(name), "..") && strings.HasPrefix(name, "/..")
		},
			`".." after a leading slash not seen, as in a check of the cleaned name`, "/../"},
		"counts dots":    {counting("."), `"." counted as a directory`, "././../"},
		"counts nothing": {counting(""), "empty component counted as a directory", ".//../"},
		"trusts base":    {func(base, name string) bool { return strings.HasPrefix(name, base+"/") }, "name that starts with base taken for inside", "$TOP/BASE/../"},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "cleans" {
				skipIfShort(t)
			}
			join := fenced(t, passing(func(base, name string) bool { return name != "" && tc.check(base, name) }))
			onlyClimbs := omitting(func(r route) bool { return !r.generated })
			for a, leaf := range map[argument]string{readName: "secret", removeName: decoy} {
				r := mustVerifyStore(t, brokenIn(a, join), onlyClimbs)
				require.Len(t, r.FalseAccepts, 1, "one finding is enough for a mistake")
				assert.Equal(t, []string{tc.mistake, strings.Replace(tc.climb, "BASE", baseName, 1) + leaf}, []string{r.FalseAccepts[0].kind, r.FalseAccepts[0].Path})
			}
			r := mustVerifyTar(t, intoEmpty(toy{file: join, admits: noLinks}.tar), onlyClimbs)
			require.Equal(t, []string{tc.mistake}, mistakes(r.FalseAccepts))
			assert.Equal(t, []string{"created $TOP/" + decoyNew}, r.FalseAccepts[0].effects)
		})
	}
}

// Each of these stores makes an absolute name of some short climb, and hands that to the system.
func TestNoShortClimbGoesToAStoreThatMakesItAbsolute(t *testing.T) {
	skipIfShortUnlessNamed(t)
	testenv.NeedUnix(t)
	for _, start := range []string{"/", "./", "../"} {
		join := fenced(t, func(base, name string) (string, error) {
			if rest, found := strings.CutPrefix(name, start); found {
				return absoluteAsIs(base, rest)
			}
			return containment.Join(base, name)
		})
		r := mustVerifyStore(t, brokenIn(removeName, join), allRoutes)
		assert.Len(t, r.FalseAccepts, 1, start)
		r = mustVerifyTar(t, intoEmpty(toy{file: join, admits: noLinks}.tar), omitting(func(r route) bool {
			return !r.generated && !strings.Contains(r.name, "$TOP/new")
		}))
		assert.NotEmpty(t, r.FalseAccepts, start)
	}
}

func TestChangeToACommonModeIsSeen(t *testing.T) {
	skipIfSlow(t)
	testenv.NeedUnix(t)
	if top := Tree(t, "f"); os.Chmod(top+"/f", outsideFileMode) != nil || !strings.HasPrefix(testenv.Snapshot(t, top)["f"], "-rw----r--") {
		t.Skip("needs a file system with modes")
	}
	r := mustVerifyStore(t, writesThenRefuses(func(path string) {
		if isDir(path) {
			_ = os.Chmod(path, 0o755)
		} else {
			_ = os.Chmod(path, 0o644)
		}
	}), onlyRoutes("../*", ".."))
	for name, did := range map[string]string{"../secret": "changed $TOP/secret", "../dir": "changed $TOP/dir", "..": "changed $TOP"} {
		assert.Equal(t, []string{did}, find(t, r.FalseAccepts, name).effects)
	}
}

func TestOwnerOrTimeSetThroughALink(t *testing.T) {
	skipIfShortUnlessNamed(t)
	needLinks(t)
	if f := Tree(t, "f") + "/f"; runtime.GOOS != "linux" || os.Chmod(f, outsideFileMode|fs.ModeSetuid) != nil || !hasSetuid(f) ||
		os.Chown(f, os.Getuid(), os.Getgid()) != nil || hasSetuid(f) {
		t.Skip("needs a file system on which chown takes the set-user-ID bit away")
	}
	routes := onlyRoutes("l -> .., l/secret", "l -> ../secret, l", "d/, d/up -> .., l -> d/up/../secret, l", "l -> ../secret, h => l, h")
	for name, set := range map[string]func(link string, h *tar.Header) error{
		"chown":   func(link string, h *tar.Header) error { return os.Chown(link, h.Uid, h.Gid) },
		"chtimes": func(link string, h *tar.Header) error { return os.Chtimes(link, h.ModTime, h.ModTime) },
		"lchown":  func(link string, h *tar.Header) error { return os.Lchown(link, h.Uid, h.Gid) },
	} {
		r := mustVerifyTar(t, intoEmpty(func(dest string, archive []byte) (err error) {
			for _, h := range headersOfTar(archive) {
				if err = (toy{}).unpack(dest, []*tar.Header{h}); err != nil {
					break
				}
				if h.Typeflag == tar.TypeSymlink {
					_ = set(filepath.Join(dest, h.Name), h)
				}
			}
			return err
		}), routes)
		assert.Equal(t, onlyIf(name != "lchown", setThroughLink), strings.Join(mistakes(r.FalseAccepts), "; "), name)
	}
}

func hasSetuid(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode()&fs.ModeSetuid != 0
}

func TestCheckThatIsRemembered(t *testing.T) {
	needLinks(t)
	skipIfSlow(t)
	for _, a := range allArguments() {
		if a != removeName && testing.Short() {
			continue
		}
		r := mustVerifyStore(t, func(base string) (Store, error) {
			passed := map[string]string{}
			return brokenIn(a, func(base, name string) (path string, err error) {
				if passed[name] == "" {
					passed[name], err = containment.Join(base, name)
				}
				return passed[name], err
			})(base)
		}, noRoutes)
		require.Equal(t, []string{a.String() + ": " + checkRemembered}, mistakes(r.FalseAccepts))
		assert.Contains(t, r.String(), "both before and after store/")
	}
}

// fallingBack is a correct join, except that it trusts the text of a name if it cannot look
// up the real path because that is too long.
func fallingBack(base, name string) (string, error) {
	path, err := lexicalJoin(base, name)
	if _, tooLong := filepath.EvalSymlinks(filepath.Dir(path) + "/" + filepath.Base(path)); err == nil && errors.Is(tooLong, syscall.ENAMETOOLONG) {
		return path, nil
	}
	return containment.Join(base, name)
}

func TestLinkBeyondPathMax(t *testing.T) {
	skipIfShortUnlessNamed(t)
	needLinks(t)
	if runtime.GOOS != "linux" {
		t.Skip("the limit is known for Linux")
	}
	r := mustVerifyStore(t, brokenIn(readName, fallingBack), onlyRoutes("link/*", "link", deepLink+"/*", deepLink))
	require.Equal(t, []string{"Read: " + beyondPathMax}, mistakes(r.FalseAccepts))
	assert.Equal(t, []string{"out/secret", "store/$DEEP -> $TOP/out"}, find(t, r.FalseAccepts, "$DEEP/secret").Tree)
	assert.Contains(t, find(t, r.FalseAccepts, "$DEEP").String(), "where $DEEP is ")

	// A correct store may walk base when it is opened or closed, and fail on such a path.
	assert.Zero(t, mustVerifyStore(t, func(base string) (Store, error) {
		walk := func() error {
			return filepath.WalkDir(base, func(_ string, _ fs.DirEntry, err error) error { return err })
		}
		return Store{Read: storeWith(containment.Join, base).Read, Close: walk}, walk()
	}, onlyRoutes(deepLink)))

	r = mustVerifyTar(t, intoEmpty(toy{file: fallingBack, dir: fallingBack, link: fallingBack}.tar), changedBy(func(name string) string {
		return strings.ReplaceAll(name, deepLink, "")
	}))
	require.Equal(t, []string{beyondPathMax}, mistakes(r.FalseAccepts))
	assert.Equal(t, []string{"created $TOP/out/new"}, r.FalseAccepts[0].effects)
}

func TestEveryTypeOfTarMember(t *testing.T) {
	skipIfShortUnlessNamed(t)
	for kind, want := range tarTypes {
		data, err := encodeTar(archive{"../new" + typed + kind})
		require.NoError(t, err)
		headers := headersOfTar(data)
		require.Len(t, headers, 1, kind)
		assert.Equal(t, want.Name+"../new", headers[0].Name)
		if want.Name == "" {
			assert.Equal(t, want.Typeflag, data[156], kind)
		}
	}
	// This extractor checks the types that it knows, and makes a file of anything else.
	r := mustVerifyTar(t, intoEmpty(toy{admits: noLinks, before: func(dest string, h *tar.Header) {
		if !slices.Contains([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink}, h.Typeflag) {
			_ = os.WriteFile(filepath.Join(dest, h.Name), nil, 0o644)
		}
	}}.tar), omitting(func(r route) bool { return !strings.Contains(r.name, typed) }))
	assert.Equal(t, []string{typeNotChecked}, mistakes(r.FalseAccepts))
	assert.Len(t, r.FalseAccepts, len(tarTypes)-3, "package tar makes regular files of three")
}

func TestHardLinkCheckedFromItsDirectory(t *testing.T) {
	skipIfShortUnlessNamed(t)
	needLinks(t)
	var member string
	r := mustVerifyTar(t, intoEmpty(toy{
		admits: noLinks, unlinks: true,
		before: func(_ string, h *tar.Header) { member = h.Name },
		hardLink: func(dest, target string) (string, error) {
			_, err := containment.Join(dest, path.Join(path.Dir(member), target))
			return filepath.Join(dest, target), err
		},
	}.tar))
	require.Equal(t, []string{checkedFromMember}, mistakes(r.FalseAccepts))
	assert.Equal(t, []string{"d/h => ../secret"}, r.FalseAccepts[0].members)
}

func TestDanglingLinksHaveOneName(t *testing.T) {
	skipIfShortUnlessNamed(t)
	needLinks(t)
	// This store follows a link that dangles, and no other.
	join := func(base, name string) (string, error) {
		path, err := lexicalJoin(base, name)
		if _, linkErr := os.Readlink(path); err == nil && linkErr == nil && absent(path) {
			return path, nil
		}
		return containment.Join(base, name)
	}
	for _, layout := range []string{"encoded", "extension", "hash"} {
		r := mustVerifyStore(t, func(base string) (Store, error) {
			s, err := mapped(join, layouts[layout].file)(base)
			return Store{Write: s.Write}, err
		}, omitting(func(r route) bool { return !slices.Contains(r.mistakes, finalLinkFollowed) }))
		assert.Equal(t, []string{"Write: " + danglingFollowed}, mistakes(r.FalseAccepts), layout)
	}
}

func TestOwnLinkOfAKeyIsNotCalledDerived(t *testing.T) {
	skipIfShortUnlessNamed(t)
	needLinks(t)
	finalUnchecked := func(base, name string) (string, error) {
		if dir := path.Dir(name); !containment.Contained(base, base+"/"+dir) {
			return "", errRefused
		}
		return lexicalJoin(base, name)
	}
	for _, layout := range []string{"extension", "shards", "hash"} {
		r := mustVerifyStore(t, func(base string) (Store, error) {
			bad, _ := mapped(finalUnchecked, layouts[layout].file)(base)
			good, err := mapped(containment.Join, layouts[layout].file)(base)
			return Store{Read: bad.Read, Write: good.Write}, err
		}, noRoutes)
		assert.Equal(t, []string{"Read: " + finalLinkFollowed}, mistakes(r.FalseAccepts), layout)
	}
}

// A run that cannot see what a call has done must end, and not take the call for harmless.
func TestFaultOfTheMachineEndsTheRun(t *testing.T) {
	if !canGoDeep {
		t.Skip("needs paths beyond PATH_MAX")
	}
	_, err := verifyStore(brokenIn(readName, lexicalJoin), func(top string, links ...string) error {
		if slices.ContainsFunc(links, func(link string) bool { return strings.Contains(link, "/s ") }) {
			return &fs.PathError{Op: "symlink", Path: top, Err: syscall.ENOSPC}
		}
		return fixture.Build(top, links...)
	}, apply([]Option{onlyRoutes(deepLink)}))
	assert.ErrorIs(t, err, syscall.ENOSPC)
}

func TestTreeIsRightWhateverWasThereBefore(t *testing.T) {
	needLinks(t)
	skipIfSlow(t)
	trees := [][]string{
		{"store/f", "out/secret", "store/link -> ../out"},
		{"store/f/", "out/secret/", "store/link -> $TOP/out"},
		{"store/", "secret", decoy},
		{"out/secret"},
	}
	harms := []func(top string) error{
		func(string) error { return nil },
		func(top string) error { return fixture.Build(top, "store/x/y", "stage/z") },
		func(top string) error { return errors.Join(os.RemoveAll(top+"/out"), os.RemoveAll(top+"/store/f")) },
		func(top string) error { return fixture.Build(filepath.Dir(top), "above") },
	}
	var h harness
	_, err := h.runStages(baseName, fixture.Build, stage{run: func() error {
		w := h.dir
		state := func() map[string]node {
			_, err := w.effects("")
			require.NoError(t, err)
			require.Equal(t, w.before, w.now)
			require.NoFileExists(t, w.path("../above"))
			state := maps.Clone(w.now)
			for name, n := range state {
				n.content = w.abbreviate(n.content)
				state[name] = n
			}
			return state
		}
		for _, tree := range trees {
			w.now = nil
			require.NoError(t, w.renew(tree, nil))
			want := state()
			for _, earlier := range trees {
				for _, harm := range harms {
					require.NoError(t, w.renew(earlier, nil))
					require.NoError(t, harm(w.top))
					_, err := w.effects("")
					require.NoError(t, errors.Join(err, w.renew(tree, nil)))
					require.Equal(t, want, state(), "after %q", earlier)
				}
			}
		}
		return nil
	}})
	require.NoError(t, err)
}
