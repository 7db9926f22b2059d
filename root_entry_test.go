package containment_test

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/roottest"
	"github.com/containment/containment/internal/testenv"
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

func errOf(_ fs.FileInfo, err error) error { return err }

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
