package containment_test

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

// parentsCase is a name, and either the directories that MkdirParents makes for it or its error.
type parentsCase struct {
	name string
	made []string
	err  error
}

func checkParents(t *testing.T, tree []string, opt containment.Option, cases []parentsCase) {
	t.Helper()
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		testenv.NoLeaks(t)
		for _, c := range cases {
			top := testenv.Tree(t, tree...)
			root, before := roottest.OpenRoot(t, top+"/store", opt), testenv.Snapshot(t, top)
			assert.ErrorIs(t, root.MkdirParents(c.name, 0o755), c.err, "%.80q", c.name)
			var made []string
			for _, name := range slices.Sorted(maps.Keys(testenv.Snapshot(t, top))) {
				if _, old := before[name]; !old {
					made = append(made, strings.TrimPrefix(name, "store/"))
				}
			}
			assert.Equal(t, c.made, made, "%.80q", c.name)
			assert.Equal(t, c.err == nil, root.Put(c.name, strings.NewReader("new"), 0o644) == nil, "Put of %.80q", c.name)
			require.NoError(t, root.Close())
		}
	})
}

func TestMkdirParents(t *testing.T) {
	checkParents(t, []string{"store/d/f"}, nil, []parentsCase{
		{name: "f"},
		{name: "d/f"},
		{name: "x/y/f", made: []string{"x", "x/y"}},
		{name: "./d//x/./f", made: []string{"d/x"}},
		{name: "d/../x/f", made: []string{"x"}},
		{name: "../x/f", err: containment.ErrEscapes},
		{name: "/x/f", err: containment.ErrEscapes},
		{name: "", err: containment.ErrInvalidName},
		{name: "x/y/a\x00", err: containment.ErrInvalidName},
		{name: "x/y/" + reserved, err: containment.ErrInvalidName},
		{name: "x/" + reserved + "/f", err: containment.ErrInvalidName},
		{name: "x/y/", err: syscall.EISDIR},
		{name: "d/f/x/f", err: syscall.ENOTDIR},
	})
}

func TestMkdirParentsCleansNothing(t *testing.T) {
	testenv.NeedLiteralDots(t)
	tree := []string{"store/d/e/", "store/lnk -> d/e", "store/abs -> $TOP/store/d", "store/dangling -> x/y", "store/out -> ../outside",
		"store/far -> ../x/f", "store/temp -> x/" + reserved, "outside/"}
	checkParents(t, tree, nil, []parentsCase{
		{name: "lnk/../new/f", made: []string{"d/new"}},
		{name: "abs/x/f", made: []string{"d/x"}},
		{name: "dangling", made: []string{"x"}},
		{name: "dangling/f", made: []string{"x", "x/y"}},
		{name: "out/x/f", err: containment.ErrEscapes},
		{name: "far", err: containment.ErrEscapes},
		{name: "temp", err: containment.ErrInvalidName},
		{name: "x/../y/f", err: fs.ErrNotExist},
		{name: "x/y/..", err: fs.ErrNotExist},
		{name: "x/y/.", err: syscall.EISDIR},
		{name: "x/y/" + strings.Repeat("n", 2000), err: syscall.ENAMETOOLONG},
	})
	checkParents(t, tree, containment.NoSymlinks(), []parentsCase{
		{name: "lnk/x/f", err: containment.ErrSymlink},
		{name: "dangling", err: containment.ErrSymlink},
	})
	checkParents(t, tree, containment.Chroot(), []parentsCase{{name: "/../out/f", made: []string{"outside"}}})

	top := testenv.Tree(t, tree...)
	require.NoError(t, roottest.OpenRoot(t, top+"/store").MkdirAll(path.Dir("lnk/../new/f"), 0o755))
	require.NoError(t, os.MkdirAll(top+"/store/out/x", 0o755))
	assert.DirExists(t, top+"/store/new", "the control leaves a stray directory")
	assert.DirExists(t, top+"/outside/x", "the control escapes")
}

func TestMkdirParentsTakesAModeAsMkdirDoes(t *testing.T) {
	top := testenv.Dir(t)
	root := roottest.OpenRoot(t, top)
	assert.ErrorIs(t, root.MkdirParents("x/f", fs.ModeSetgid|0o700), fs.ErrInvalid)
	assert.NoDirExists(t, top+"/x")
	require.NoError(t, root.MkdirParents("x/y/f", fs.ModeDir|0o700))
	roottest.AssertPerm(t, 0o700, top+"/x")
	roottest.AssertPerm(t, 0o700, top+"/x/y")
}

func TestRivalsMakeTheSameParents(t *testing.T) {
	top := testenv.Dir(t)
	root := roottest.OpenRoot(t, top)
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() { assert.NoError(t, root.MkdirParents("a/b/c/d/f", 0o755)) })
	}
	all.Wait()
	assert.Len(t, testenv.Snapshot(t, top), 4)
}
