//go:build !containment_portable && !containment_bsd

package confine_test

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

// assertServersFault demands that err, if there is one, is the fault f and has the status 500.
func assertServersFault(t *testing.T, f *testenv.Fault, err error) {
	t.Helper()
	if err != nil {
		assert.NotEmpty(t, f.Call, "the control fails: %v", err)
		assert.Equal(t, 500, containment.HTTPStatus(err), "%v: %v", f, err)
	}
}

// restrict gives a file each limit on access that the caller may set.
func restrict(t *testing.T, path string) {
	_ = os.Chown(path, 500, 33)
	require.NoError(t, os.Chmod(path, 0o640))
	_ = unix.Setxattr(path, accessACL, aclFor(0), 0)
	_ = unix.Setxattr(path, smack, []byte(secretLabels[smack]), 0)
}

func TestEachFaultOfAPut(t *testing.T) {
	names := []string{"d/f", "abs/f"}
	if testing.Short() {
		names = names[:1]
	}
	for _, p := range roottest.Publishers {
		for _, name := range names {
			top := testenv.Tree(t, "d/", "abs -> $TOP/d")
			root, file := roottest.OpenRoot(t, top), top+"/d/f"
			testenv.NoLeaks(t)
			testenv.EachFault(t, func(f *testenv.Fault) {
				access := func() []string { return []string{accessOf(t, file), string(aclOf(file)), labelOf(file, smack)} }
				var before []string
				if p.Replaces {
					require.NoError(t, os.WriteFile(file, []byte("old"), 0o600))
					restrict(t, file)
					before = access()
				}
				var err error
				f.During(func() { err = p.Do(root, name, strings.NewReader("new")) })
				assertServersFault(t, f, err)

				// Only the sync of the directory, and the open for it, come after the rename.
				content, _ := os.ReadFile(file)
				if err == nil || string(content) == "new" && slices.Contains([]string{"fsync", "openat"}, f.Call) {
					assert.Equal(t, "new", string(content), "%s: %v", p.Name, f)
				} else {
					assert.Equal(t, map[bool]string{true: "old"}[p.Replaces], string(content), "%s: %v", p.Name, f)
				}
				if p.Name == "Put" {
					assert.Equal(t, before, access(), f)
					if slices.Contains([]string{"statx", "fstatfs", "getxattr", "fsync", "fchmod", "fchown"}, f.Call) {
						assert.Error(t, err, "%v was taken for an answer", f)
					}
				}
				require.NoError(t, os.RemoveAll(file))
				assert.Empty(t, testenv.Snapshot(t, top+"/d"), "%s: %v", p.Name, f)
			})
		}
	}
}

func TestEachFaultOfMkdirParents(t *testing.T) {
	top := testenv.Tree(t, "store/d/", "store/abs -> $TOP/store/d", "store/far -> ../x/f")
	root, before := roottest.OpenRoot(t, top+"/store"), testenv.Snapshot(t, top)
	testenv.NoLeaks(t)
	testenv.EachFault(t, func(f *testenv.Fault) {
		var err error
		f.During(func() { err = root.MkdirParents("abs/x/y/f", 0o755) })
		assertServersFault(t, f, err)
		if err == nil {
			assert.DirExists(t, top+"/store/d/x/y", f)
			assert.NotEqual(t, "fsync", f.Call)
		}
		require.NoError(t, os.RemoveAll(top+"/store/d/x"))
	})
	testenv.EachFault(t, func(f *testenv.Fault) {
		var err error
		f.During(func() { err = root.MkdirParents("far", 0o755) })
		assert.Contains(t, []int{403, 500}, containment.HTTPStatus(err), "%v: %v", f, err)
	})
	assert.Equal(t, before, testenv.Snapshot(t, top))
}

// Whichever system call fails, a call gives its usual answer or the status 500.
func TestEachFaultOfEveryCall(t *testing.T) {
	if testing.Short() {
		t.Skip("is slow")
	}
	build := func() *containment.Root {
		root, err := containment.OpenRoot(testenv.Tree(t, "spare", "d/f", "l -> d"))
		require.NoError(t, err)
		return root
	}
	for _, call := range slices.Sorted(maps.Keys(everyCall(roottest.OpenRoot(t, testenv.Dir(t)), ""))) {
		root := build()
		want := containment.HTTPStatus(everyCall(root, "l/f")[call]())
		require.NoError(t, root.Close())
		testenv.EachFault(t, func(f *testenv.Fault) {
			root := build()
			defer root.Close()
			var err error
			f.During(func() { err = everyCall(root, "l/f")[call]() })
			assert.Contains(t, []int{want, 500}, containment.HTTPStatus(err), "%s, %v: %v", call, f, err)
		})
	}
}

func TestEachFaultOfARenameToADirectory(t *testing.T) {
	root := roottest.OpenRoot(t, testenv.Tree(t, "a/f", "a/d/"))
	testenv.EachFault(t, func(f *testenv.Fault) {
		var err error
		f.During(func() { err = root.Rename("a/f", "a/d/") })
		if f.Call == "" {
			assert.ErrorIs(t, err, fs.ErrExist)
		}
		assert.Contains(t, []int{409, 500}, containment.HTTPStatus(err), "%v: %v", f, err)
	})
}

// A redeploy exchanges a tree and removes the old one. It does so here before each open in turn.
func TestAPutDuringARedeployIsNeverNotFound(t *testing.T) {
	roottest.InChild(t, func(string) {
		defer sys.WithoutOpenat2()() // Each directory on the way is then one open.
		var countdown atomic.Int32
		top := testenv.Tree(t, "site/a/b/", "link -> site/a/b/f")
		if err := testenv.InterceptCall(unix.SYS_OPENAT, func(uint64) {
			if countdown.Add(-1) == 0 { // Any open in here would wait for this very function.
				assert.NoError(t, errors.Join(os.Rename(top+"/site", top+"/old"), os.MkdirAll(top+"/site/a/b", 0o755),
					os.Remove(top+"/old/a/b"), os.Remove(top+"/old/a"), os.Remove(top+"/old")))
			}
		}); err != nil {
			t.Skip("needs seccomp with a listener:", err)
		}
		root := roottest.OpenRoot(t, top)
		for _, name := range []string{"site/a/b/f", "link"} {
			opens, status := int32(0), 200
			for status == 200 && opens < 50 { // Once Put holds the directory, it cannot start again.
				require.NoError(t, os.RemoveAll(top+"/site/a/b/f"))
				opens++
				countdown.Store(opens)
				status = containment.HTTPStatus(root.Put(name, strings.NewReader("new"), 0o644))
			}
			assert.Equal(t, 500, status, "%s, at open %d", name, opens)
			assert.Greater(t, opens, int32(3), name)
		}
	}, "intercepted")
}

// Without file handles, it takes several calls to recognize the root under another path.
func TestEachFaultOfRecognizingTheRoot(t *testing.T) {
	roottest.InChild(t, func(string) {
		if err := testenv.RefuseCall(unix.SYS_NAME_TO_HANDLE_AT, unix.EOPNOTSUPP); err != nil {
			t.Skip("needs seccomp:", err)
		}
		top := testenv.Tree(t, "store/f", "store/abs -> $TOP/store/f")
		root := roottest.OpenRoot(t, top+"/store")
		testenv.EachFault(t, func(f *testenv.Fault) {
			var err error
			f.During(func() { _, err = root.Resolve("abs") })
			assertServersFault(t, f, err)
		})
	}, "without handles")
}
