package confine_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

// A race pits an operation against a goroutine that keeps changing the tree. The
// directory outside holds "f" and "only-outside", which must never be reached.
type race struct {
	entries []string
	outside string
	dir     string // the name of the directory that the operations work in
	via     string // the start of dir, if the control goes there first
	opts    []containment.Option
	disturb func(store string)
}

// swap trades the places of two entries, and then trades them back.
func swap(a, b string) func(store string) {
	return func(store string) {
		for range 2 {
			exchange(store+"/"+a, store+"/"+b)
		}
	}
}

// exchangeInSteps leaves each name empty for a moment. What an operation makes
// there meanwhile is cleared away.
func exchangeInSteps(a, b string) {
	for _, move := range [][2]string{{a, a + ".aside"}, {b, a}, {a + ".aside", b}} {
		for try := 0; os.Rename(move[0], move[1]) != nil && try < 100; try++ {
			_ = os.RemoveAll(move[1])
		}
	}
}

var races = map[string]race{
	"a link out is swapped in": {
		entries: []string{"store/a/d/f", "store/a/l -> ../../out"},
		outside: "out", dir: "a/d", disturb: swap("a/d", "a/l"),
	},
	"a link out is swapped in behind an absolute link": {
		entries: []string{"store/a/d/f", "store/a/l -> ../../out", "store/abs -> $TOP/store/a"},
		outside: "out", dir: "abs/d", disturb: swap("a/d", "a/l"),
	},
	"a directory moves during dot-dot": {
		entries: []string{"store/a/b/c/", "store/a/d/f"},
		outside: "d", dir: "a/b/c/../../d", via: "a/b/c/",
		disturb: func(store string) {
			_ = os.Rename(store+"/a/b/c", store+"/c")
			_ = os.Rename(store+"/c", store+"/a/b/c")
		},
	},
	"a link inside is swapped in under NoSymlinks": {
		entries: []string{"store/a/d/f", "store/a/l -> ../other"},
		outside: "store/other", dir: "a/d", disturb: swap("a/d", "a/l"),
		opts: []containment.Option{containment.NoSymlinks()},
	},
}

// raceOperations report whether they saw the outside directory. Changes to it are seen anyway.
var raceOperations = map[string]func(d roottest.Files, dir string) (sawOutside bool, err error){
	"read": func(d roottest.Files, dir string) (bool, error) {
		data, err := d.ReadFile(dir + "/f")
		return string(data) == "outside", err
	},
	"stat": func(d roottest.Files, dir string) (bool, error) {
		_, err := d.Stat(dir + "/only-outside")
		return err == nil, err
	},
	"list": func(d roottest.Files, dir string) (bool, error) {
		entries, err := d.ReadDir(dir)
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
			fi, err := e.Info()
			return e.Name() == "only-outside" || err == nil && fi.Size() == int64(len("outside"))
		}), err
	},
	"write": func(d roottest.Files, dir string) (bool, error) {
		return false, d.WriteFile(dir+"/f", []byte("written"), 0o644)
	},
	"put": func(d roottest.Files, dir string) (bool, error) {
		return false, d.Put(dir+"/f", strings.NewReader("put"), 0o644)
	},
	"chmod": func(d roottest.Files, dir string) (bool, error) { return false, d.Chmod(dir+"/only-outside", 0o400) },
	"mkdir": func(d roottest.Files, dir string) (bool, error) { return false, d.MkdirAll(dir+"/new/sub", 0o755) },
	"rename": func(d roottest.Files, dir string) (bool, error) {
		return false, d.Rename(dir+"/only-outside", dir+"/moved")
	},
	"remove":    func(d roottest.Files, dir string) (bool, error) { return false, d.Remove(dir + "/only-outside") },
	"removeall": func(d roottest.Files, dir string) (bool, error) { return false, d.RemoveAll(dir + "/only-outside") },
}

// during calls attempt, while disturb runs in a loop, until attempt says to stop.
func during(disturb func(), attempt func(n int) (stop bool)) {
	var done atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer done.Store(true)
	wg.Go(func() {
		for !done.Load() {
			disturb()
		}
	})
	for n := 0; !attempt(n); n++ { //nolint:revive // attempt does the work.
	}
}

// controlLoses fails the test unless attempt, a naive check and then an unguarded
// call, reaches the outside directory. It returns how many attempts the guarded call must
// survive.
func controlLoses(t *testing.T, disturb func(), attempt func() (lost bool)) (attempts int) {
	deadline := time.Now().Add(time.Minute)
	during(disturb, func(n int) bool {
		require.True(t, time.Now().Before(deadline), "the control never lost, so this race proves nothing")
		attempts = min(max(3*n, 200), 3000)
		return attempt()
	})
	if testing.Short() || !testenv.Thorough { // ".ci/testenv long" makes them all.
		return attempts / 5
	}
	return attempts
}

func allowed(t *testing.T, err error) {
	for _, fine := range []error{nil, fs.ErrNotExist, fs.ErrExist, containment.ErrEscapes, containment.ErrSymlink, sys.ErrChanged} {
		if errors.Is(err, fine) {
			return
		}
	}
	if testenv.GVisor && errors.Is(err, syscall.EINVAL) {
		return // Its own lookup answers that if a link is replaced under it.
	}
	require.ErrorIs(t, err, syscall.ENOTDIR)
}

func (r race) run(t *testing.T, op func(roottest.Files, string) (bool, error)) {
	build := func() (store string, changed func() bool) {
		top := testenv.Tree(t, append([]string{r.outside + "/only-outside"}, r.entries...)...)
		require.NoError(t, os.WriteFile(top+"/"+r.outside+"/f", []byte("outside"), 0o644))
		before := testenv.Snapshot(t, top+"/"+r.outside)
		return top + "/store", func() bool { return !assert.ObjectsAreEqual(before, testenv.Snapshot(t, top+"/"+r.outside)) }
	}

	store, changed := build()
	t.Chdir(store)
	attempts := controlLoses(t, func() { r.disturb(store) }, func() bool {
		if name, err := containment.Rel(store, store+"/"+r.dir); err != nil || name != "a/d" || os.Chdir(store+"/"+r.via) != nil {
			return false
		}
		saw, err := op(roottest.Plain("."), r.dir[len(r.via):])
		return saw || err == nil && changed()
	})

	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		testenv.NoLeaks(t)
		store, changed := build()
		root := roottest.OpenRoot(t, store, r.opts...)
		during(func() { r.disturb(store) }, func(n int) bool {
			saw, err := op(root, r.dir)
			require.False(t, saw)
			allowed(t, err)
			return n >= attempts
		})
		assert.False(t, changed())
	})
}

func TestRaces(t *testing.T) {
	needRealRaces(t)
	for name, r := range races {
		for opName, op := range raceOperations {
			t.Run(name+"/"+opName, func(t *testing.T) {
				if !sys.Descriptors && r.opts != nil && opName == "rename" {
					t.Skip("this back end does not promise it")
				}
				if testenv.Quick() && opName != "read" {
					t.Skip("is too slow for the quick loop")
				}
				r.run(t, op)
			})
		}
	}
}

func needRealRaces(t *testing.T) {
	testenv.NeedRaces(t)
	testenv.NeedUnix(t)
	if testenv.FoldsCase(t) && runtime.GOOS == "linux" {
		t.Skip("this FUSE file system takes one call at a time")
	}
}

func TestRaceOnTheLastComponent(t *testing.T) {
	needRealRaces(t)
	for name, op := range map[string]func(roottest.Files) (bool, error){
		"read": func(d roottest.Files) (bool, error) {
			data, err := d.ReadFile("f")
			return string(data) == "out/secret", err
		},
		"write": func(d roottest.Files) (bool, error) { return false, d.WriteFile("f", nil, 0o644) },
		"chmod": func(d roottest.Files) (bool, error) { return false, d.Chmod("f", 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			build := func() (store string, disturb func(), changed func() bool) {
				top := testenv.Tree(t, "store/f", "store/l -> ../out/secret", "out/secret")
				before := testenv.Snapshot(t, top+"/out")
				return top + "/store", func() { swap("f", "l")(top + "/store") },
					func() bool { return !assert.ObjectsAreEqual(before, testenv.Snapshot(t, top+"/out")) }
			}
			store, disturb, changed := build()
			attempts := controlLoses(t, disturb, func() bool {
				if !containment.Contained(store, store+"/f") {
					return false
				}
				saw, _ := op(roottest.Plain(store))
				return saw || changed()
			})
			testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
				testenv.NoLeaks(t)
				store, disturb, changed := build()
				root := roottest.OpenRoot(t, store)
				during(disturb, func(n int) bool {
					saw, err := op(root)
					require.False(t, saw)
					if !errors.Is(err, errors.ErrUnsupported) { // Linux, asked to chmod a link
						allowed(t, err)
					}
					return n >= attempts
				})
				assert.False(t, changed())
			})
		})
	}
}

func TestOpenChildRace(t *testing.T) {
	needRealRaces(t)
	top := testenv.Tree(t, "alice/f", "bob/f", "l -> bob")
	disturb := func() { swap("alice", "l")(top) }
	attempts := controlLoses(t, disturb, func() bool {
		fi, err := os.Lstat(top + "/alice")
		data, _ := os.ReadFile(top + "/alice/f")
		return err == nil && fi.IsDir() && string(data) == "bob/f"
	})
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		testenv.NoLeaks(t)
		root := roottest.OpenRoot(t, top)
		during(disturb, func(n int) bool {
			alice, err := root.OpenChild("alice")
			if allowed(t, err); err == nil {
				require.Equal(t, "alice/f", roottest.Read(alice, "f"))
				require.NoError(t, alice.Close())
			}
			return n >= attempts
		})
	})
}

// The text of a link outside is a secret too.
func TestResolveRace(t *testing.T) {
	needRealRaces(t)
	testenv.NeedDescriptors(t)
	top := testenv.Tree(t, "store/d/x", "store/l -> ../out", "out/x -> secret-name")
	store := top + "/store"
	disturb := func() { swap("d", "l")(store) }
	attempts := controlLoses(t, disturb, func() bool {
		fi, err := os.Lstat(store + "/d")
		target, _ := os.Readlink(store + "/d/x")
		return err == nil && fi.IsDir() && target == "secret-name"
	})
	root := roottest.OpenRoot(t, store)
	during(disturb, func(n int) bool {
		name, err := root.Resolve("d/x")
		allowed(t, err)
		require.NotContains(t, name, "secret")
		return n >= 10*attempts
	})
}

func TestDirEntriesAreNotStatedByPath(t *testing.T) {
	testenv.NeedRaces(t)
	testenv.NeedUnix(t)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top := testenv.Tree(t, "store/d/f", "store/abs -> $TOP/store/d", "store/l -> ../out", "out/f")
		root := roottest.OpenRoot(t, top+"/store")
		size := func(d roottest.Files, name string) int64 {
			dir, err := d.OpenFile(name, os.O_RDONLY, 0)
			require.NoError(t, err)
			defer func() { _ = dir.Close() }()
			exchange(top+"/store/d", top+"/store/l")
			defer exchange(top+"/store/d", top+"/store/l")
			entries, err := dir.ReadDir(-1)
			require.NoError(t, err)
			fi, err := entries[0].Info()
			require.NoError(t, err)
			return fi.Size()
		}
		require.EqualValues(t, len("out/f"), size(roottest.Plain(top+"/store"), "d"), "the control")
		assert.EqualValues(t, len("store/d/f"), size(root, "d"))
		assert.EqualValues(t, len("store/d/f"), size(root, "abs"))
	})
}

// Join walks twice for a name that ends in a slash, and each walk may lose a race.
func TestJoinRace(t *testing.T) {
	needRealRaces(t)
	for _, target := range []string{"../out", "l"} {
		top := testenv.Tree(t, "store/a/x/", "store/l -> "+target, "out/x/")
		store := top + "/store"
		disturb := func() { swap("a", "l")(store) }
		attempts := controlLoses(t, disturb, func() bool {
			fi, err := os.Lstat(store + "/a")
			_, notLink := os.Readlink(store + "/a")
			return err == nil && fi.IsDir() && notLink == nil
		})
		root := roottest.OpenRoot(t, store)
		during(disturb, func(n int) bool {
			if path, err := root.Join("a/x/"); err == nil {
				require.Equal(t, "x", filepath.Base(path))
			}
			return n >= 5*attempts
		})
	}
}
