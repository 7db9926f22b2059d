package containment_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

func TestDotsRemoveNothing(t *testing.T) {
	top := testenv.Tree(t, "store/a/b/f", "store/f", "secret")
	before := testenv.Snapshot(t, top)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		root := roottest.OpenRoot(t, top+"/store")
		for name, want := range map[string]string{
			".": "ErrIsRoot", "./": "ErrIsRoot", "a/..": "ErrIsRoot", "a/b/../..//": "ErrIsRoot",
			"..": "ErrEscapes", "a/../..": "ErrEscapes", "/": "ErrEscapes",
			"a/.": "ErrInvalidName", "a/b/..": "ErrInvalidName", "a/missing/..": "ErrInvalidName", "f/.": "ErrInvalidName",
		} {
			for _, err := range []error{root.Remove(name), root.RemoveAll(name), root.Rename(name, "new"), root.Rename("a", name)} {
				assert.Equal(t, want, roottest.Verdict(err), name)
			}
			require.Equal(t, before, testenv.Snapshot(t, top), name)
		}
	})
	require.NoError(t, roottest.OpenRoot(t, top+"/store").RemoveAll("a/b/../b"))
	assert.NoDirExists(t, top+"/store/a/b")
}

func TestTrailingSlashOnALink(t *testing.T) {
	testenv.NeedUnix(t)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top := testenv.Tree(t, "store/d/f", "store/in -> d", "store/esc -> ../out", "store/dangle -> ../out/new", "out/secret")
		root := roottest.OpenRoot(t, top+"/store")
		before := testenv.Snapshot(t, top)

		fi, err := root.Lstat("in/")
		require.NoError(t, err)
		assert.True(t, fi.IsDir())
		_, err = root.Lstat("esc/")
		assert.ErrorIs(t, err, containment.ErrEscapes)
		assert.ErrorIs(t, root.Lchown("esc/", -1, -1), containment.ErrEscapes)
		assert.ErrorIs(t, root.WriteFile("dangle/", nil, 0o644), containment.ErrEscapes)
		for _, link := range []string{"in/", "esc/", "dangle/"} {
			_, err = root.Readlink(link)
			assert.ErrorIs(t, err, syscall.EINVAL)
			assert.ErrorIs(t, root.Remove(link), syscall.ENOTDIR)
			assert.ErrorIs(t, root.Rename(link, "new"), syscall.ENOTDIR)
			assert.ErrorIs(t, root.Rename("d/f", link), syscall.ENOTDIR)
			assert.ErrorIs(t, root.Link(link, "new"), syscall.ENOTDIR)
			assert.ErrorIs(t, root.Mkdir(link, 0o755), fs.ErrExist)
			assert.ErrorIs(t, root.Symlink("d", link), fs.ErrExist)
		}
		require.Equal(t, before, testenv.Snapshot(t, top))

		require.NoError(t, root.RemoveAll("esc/"))
		delete(before, "store/esc")
		assert.Equal(t, before, testenv.Snapshot(t, top))
	})
}

func TestRefusedMkdirAllLeavesNothing(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top := testenv.Tree(t, "store/d/", "out/")
		root := roottest.OpenRoot(t, top+"/store")
		before := testenv.Snapshot(t, top)
		for _, name := range []string{"new/../../out/x", "d/../../out/x", "new/x/\x00"} {
			assert.Error(t, root.MkdirAll(name, 0o755), name)
		}
		if long := strings.Repeat("n", 300); !os.IsNotExist(errOf(os.Lstat(top + "/" + long))) {
			assert.Equal(t, 400, containment.HTTPStatus(root.MkdirAll("new/x/"+long, 0o755)))
		}
		assert.Equal(t, before, testenv.Snapshot(t, top))
		require.NoError(t, root.MkdirAll("d/../new/./x/", 0o750))
		roottest.AssertPerm(t, 0o750, top+"/store/new/x")
	})
}

func errOf[T any](_ T, err error) error { return err }

func TestRemoveAllFollowsNoLink(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top := testenv.Tree(t, "store/t/a/b/f", "store/t/a/c/", "store/t/d/e/f", "store/t/a/esc -> ../../../out", "store/t/in -> ../keep", "store/keep/f", "out/secret")
		require.Equal(t, "out/secret", roottest.Content(t, top+"/store/t/a/esc/secret"))
		testenv.NoLeaks(t)
		require.NoError(t, roottest.OpenRoot(t, top+"/store").RemoveAll("t"))
		assert.Equal(t, testenv.Snapshot(t, testenv.Tree(t, "store/keep/f", "out/secret")), testenv.Snapshot(t, top))
	})
}

func TestRemoveAllGoesOnPastErrors(t *testing.T) {
	testenv.NeedPermissions(t)
	testenv.NeedDescriptors(t)
	top := testenv.Tree(t, "t/a/f", "t/blind/f", "t/fixed/f", "t/shut/", "t/z/f")
	testenv.Chmod(t, top+"/t/blind", 0o600)
	testenv.Chmod(t, top+"/t/fixed", 0o500)
	testenv.Chmod(t, top+"/t/shut", 0)
	testenv.NoLeaks(t)
	assert.ErrorIs(t, roottest.OpenRoot(t, top).RemoveAll("t"), fs.ErrPermission)
	left, err := os.ReadDir(top + "/t")
	require.NoError(t, err)
	require.Len(t, left, 2)
	assert.Equal(t, [2]string{"blind", "fixed"}, [2]string{left[0].Name(), left[1].Name()})
}

func TestRenameChangesCase(t *testing.T) {
	testenv.NeedDescriptors(t)
	top := testenv.Tree(t, "dir/f", "other/")
	root := roottest.OpenRoot(t, top)
	assert.ErrorIs(t, root.Rename("dir", "other"), fs.ErrExist)
	assert.ErrorIs(t, root.Rename("dir", "dir"), fs.ErrExist)
	require.NoError(t, root.Rename("dir", "DIR/"))
	assert.Equal(t, "dir/f", roottest.Read(root, "DIR/f"))
}

func TestConcurrentMkdirAll(t *testing.T) {
	testenv.NeedRaces(t)
	root := roottest.OpenRoot(t, testenv.Dir(t))
	for round := range 20 {
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() { assert.NoError(t, root.MkdirAll(fmt.Sprint(round, "/a/b/c/d/e/f"), 0o755)) })
		}
		wg.Wait()
	}
}

func TestMkdirTakesTheModeOfADirectory(t *testing.T) {
	top := testenv.Dir(t)
	root := roottest.OpenRoot(t, top)
	for _, err := range []error{root.Mkdir("a", fs.ModeDir|0o750), root.MkdirAll("b/c", fs.ModeDir|0o750), root.MkdirAll("a", fs.ModeDir|0o700)} {
		assert.NoError(t, err)
	}
	roottest.AssertPerm(t, 0o750, top+"/a")
	roottest.AssertPerm(t, 0o750, top+"/b/c")
	assert.ErrorIs(t, root.MkdirAll("a", fs.ModeDir|fs.ModeSetuid|0o750), fs.ErrInvalid)
}

func TestMkdirAllAndDanglingLinks(t *testing.T) {
	top := testenv.Tree(t, "dangling -> target")
	root := roottest.OpenRoot(t, top)
	assert.ErrorIs(t, root.MkdirAll("dangling", 0o755), fs.ErrExist)
	assert.NoError(t, root.MkdirAll("dangling/x", 0o755))
	assert.DirExists(t, top+"/target/x")
}

// needRenameNew skips a test where RenameNew says that it is not supported.
func needRenameNew(t *testing.T) {
	top := testenv.Tree(t, "f")
	if err := roottest.OpenRoot(t, top).RenameNew("f", "g"); errors.Is(err, errors.ErrUnsupported) {
		require.FileExists(t, top+"/f")
		require.NoFileExists(t, top+"/g")
		t.Skip(err)
	}
}

func TestRenameNew(t *testing.T) {
	needRenameNew(t)
	top := testenv.Tree(t, "store/f", "store/d/f", "store/file", "store/empty/", "store/sub/", "out/")
	root, before := roottest.OpenRoot(t, top+"/store"), testenv.Snapshot(t, top)
	for _, from := range []string{"f", "d"} {
		for to, want := range map[string]error{"file": fs.ErrExist, "empty": fs.ErrExist, "../out/new": containment.ErrEscapes, ".": containment.ErrIsRoot, "missing/new": fs.ErrNotExist} {
			assert.ErrorIs(t, root.RenameNew(from, to), want, "%s to %s", from, to)
		}
	}
	assert.ErrorIs(t, root.RenameNew("missing", "new"), fs.ErrNotExist)
	intoItself := root.RenameNew("d", "d/inner")
	assert.Error(t, intoItself)
	assert.NotErrorIs(t, intoItself, errors.ErrUnsupported)
	require.Equal(t, before, testenv.Snapshot(t, top))

	require.NoError(t, errors.Join(root.RenameNew("f", "sub/g"), root.RenameNew("d/", "sub/e")))
	assert.Equal(t, "store/f", roottest.Read(root, "sub/g"))
	assert.Equal(t, "store/d/f", roottest.Read(root, "sub/e/f"))
	assert.NoFileExists(t, top+"/store/f")
}

func TestRenameNewFollowsNoFinalLink(t *testing.T) {
	needRenameNew(t)
	top := testenv.Tree(t, "store/f", "store/dangling -> ../new", "store/esc -> ../secret", "secret")
	root := roottest.OpenRoot(t, top+"/store")
	assert.ErrorIs(t, root.RenameNew("f", "dangling"), fs.ErrExist)
	require.NoError(t, root.RenameNew("esc", "moved"))
	assert.Equal(t, "secret", roottest.Content(t, top+"/store/moved"))
	assert.FileExists(t, top+"/secret")
}

func TestOneRenameNewWins(t *testing.T) {
	needRenameNew(t)
	// winners lets eight callers move their own file to one name, each having seen it free.
	winners := func(move func(*containment.Root, string, string) error) int {
		root := roottest.OpenRoot(t, testenv.Tree(t, "0", "1", "2", "3", "4", "5", "6", "7"))
		var all, looked sync.WaitGroup
		var won atomic.Int32
		looked.Add(8)
		for i := range 8 {
			all.Go(func() {
				_, err := root.Lstat("prize")
				looked.Done()
				if looked.Wait(); err != nil && move(root, fmt.Sprint(i), "prize") == nil {
					won.Add(1)
				}
			})
		}
		all.Wait()
		return int(won.Load())
	}
	require.Greater(t, winners((*containment.Root).Rename), 1, "the control looks and then renames")
	assert.Equal(t, 1, winners((*containment.Root).RenameNew))
}
