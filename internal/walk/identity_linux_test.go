package walk_test

import (
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

// withAndWithoutHandles also runs test where the kernel gives no file handles, as
// on other systems.
func withAndWithoutHandles(t *testing.T, test func()) {
	if os.Getenv(roottest.ChildVar) == "" {
		test()
	}
	roottest.InChild(t, func(string) {
		if err := testenv.RefuseCall(unix.SYS_NAME_TO_HANDLE_AT, unix.EOPNOTSUPP); err != nil {
			t.Log("no seccomp here, so handles stay on:", err)
		}
		test()
	}, "no handles")
}

func TestMountWithRepeatedNumbers(t *testing.T) {
	withAndWithoutHandles(t, func() {
		top := testenv.OnMount(t, testenv.RepeatedInodes)
		testenv.CollidingDirs(t, top, "alice", "bob", "Alice")
		for _, user := range []string{"alice", "bob", "Alice"} {
			testenv.Build(t, top, user+"/docs/secret")
		}
		testenv.Build(t, top, "alias -> alice", "alice/to-bob -> ../bob/docs/secret", "alice/abs-bob -> $TOP/bob/docs/secret",
			"alice/home -> $TOP/alias/docs/secret", "alice/round -> ../alice/docs/secret")
		alice := top + "/alice"
		require.Equal(t, "bob/docs/secret", roottest.Content(t, alice+"/to-bob"))

		for _, base := range []string{alice, top + "/alias", alice + "/docs"} {
			for path, want := range map[string]string{
				"alice/../bob/docs/secret": "ErrEscapes", "Alice/docs/secret": "ErrEscapes", "alice/to-bob": "ErrEscapes",
				"alias/docs/secret": "ok", "bob/../alice/docs/secret": "ok", "alice/home": "ok",
			} {
				assert.Equal(t, want, roottest.Verdict(containment.Check(base, top+"/"+path)), "%s in %s", path, base)
			}
		}
		root := roottest.OpenRoot(t, alice)
		for name, want := range map[string]string{"to-bob": "ErrEscapes", "abs-bob": "ErrEscapes", "home": "ok", "round": "ok"} {
			roottest.Expect(t, want, alice, name)
			assert.Equal(t, want, roottest.Verdict(root.Put(name, strings.NewReader(name), 0o644)), name)
			assert.Equal(t, want == "ok", roottest.Read(root, "docs/secret") == name, name)
		}
		assert.Equal(t, "bob/docs/secret", roottest.Content(t, top+"/bob/docs/secret"))

		for dir, want := range map[string]bool{"alice": true, "alice/docs": true, "bob": false, "bob/docs": false} {
			t.Run("from "+dir, func(t *testing.T) {
				t.Chdir(top + "/" + dir)
				assert.Equal(t, want, containment.Contained(alice, "new"))
			})
		}
	})
}

// A directory with the number of an ancestor of the root is no ancestor.
func TestMountWithRepeatedNumbersCannotBeProbed(t *testing.T) {
	withAndWithoutHandles(t, func() {
		top := testenv.OnMount(t, testenv.RepeatedInodes)
		testenv.CollidingDirs(t, top, "home", "home/alice", "home/bob")
		testenv.Build(t, top, "home/alice/f", "home/alice/probe -> ../bob/../alice/f", "home/alice/climb -> ../../home/../home/alice/f")
		require.Equal(t, "home/alice/f", roottest.Content(t, top+"/home/alice/probe"))
		root := roottest.OpenRoot(t, top+"/home/alice")
		assert.Equal(t, "ErrEscapes", roottest.Read(root, "probe"))
		assert.Equal(t, "home/alice/f", roottest.Read(root, "climb"))
		assert.False(t, containment.Contained(top+"/home/alice", top+"/home"))
	})
}

func TestBindMountOfTheRootIsTheRoot(t *testing.T) {
	withAndWithoutHandles(t, func() {
		top := testenv.Tree(t, "store/f", "beside/", "far/away/", "other/f", "store/l -> $TOP/beside/f")
		for _, alias := range []string{"/beside", "/far/away"} {
			testenv.BindMount(t, top+"/store", top+alias)
			assert.True(t, containment.Contained(top+"/store", top+alias+"/f"), alias)
			assert.True(t, containment.Contained(top+alias, top+"/store/f"), alias)
			assert.False(t, containment.Contained(top+"/store", top+alias+"/../other/f"), alias)
		}
		assert.Equal(t, "store/f", roottest.Read(roottest.OpenRoot(t, top+"/store"), "l"))
	})
}

func TestMountShowsTheRootInAnotherCase(t *testing.T) {
	withAndWithoutHandles(t, func() {
		// On exfat-fuse and CIFS each spelling has a number of its own, so there the answer is no.
		mounts := []testenv.Mount{testenv.VFAT, testenv.ExFAT, testenv.Casefold, testenv.FoldedCase}
		testenv.OnMounts(t, mounts, func(t *testing.T, top string) {
			testenv.Build(t, top, "store/f", "secret")
			require.FileExists(t, top+"/STORE/../SECRET")
			assert.True(t, containment.Contained(top+"/store", top+"/STORE/F"))
			assert.False(t, containment.Contained(top+"/store", top+"/STORE/../SECRET"))
		})
	})
}

func TestJoinOnAMountAfterTheRootsPathIsGivenToATwin(t *testing.T) {
	top := testenv.OnMount(t, testenv.RepeatedInodes, "current -> one", "next -> two")
	testenv.CollidingDirs(t, top, "one", "two")
	root := roottest.OpenRoot(t, top+"/current")
	path, err := root.Join("f")
	require.NoError(t, err)
	assert.Equal(t, top+"/one/f", path)
	require.NoError(t, os.Rename(top+"/next", top+"/current"))
	_, err = root.Join("f")
	assert.ErrorIs(t, err, containment.ErrBadRoot)
}

// Without handles, attributes tell two directories apart. A tenant who keeps
// writing to one of them must not be able to blur that.
func TestMountWithRepeatedNumbersWhileTheRootIsBusy(t *testing.T) {
	withAndWithoutHandles(t, func() {
		top := testenv.OnMount(t, testenv.RepeatedInodes, "alias -> alice")
		testenv.CollidingDirs(t, top, "alice/data", "Alice/data", "bob/data", "carol")
		root := top + "/alice/data"
		var done atomic.Bool
		var writer sync.WaitGroup
		defer writer.Wait()
		defer done.Store(true)
		writer.Go(func() {
			for !done.Load() {
				_ = os.Mkdir(root+"/busy", 0o755)
				_ = os.Remove(root + "/busy")
			}
		})
		for range 20 {
			for dir, want := range map[string]bool{"alias/data": true, "Alice/data": false, "bob/data": false, "carol": false} {
				require.Equal(t, want, containment.Contained(root, top+"/"+dir+"/secret"), dir)
			}
		}
	})
}
