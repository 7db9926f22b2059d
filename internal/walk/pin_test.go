//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package walk

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/test/testenv"
)

func heldBase(t *testing.T, path string) Base {
	dir, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, dir.Close()) })
	b, err := HeldBase(sys.Opened(int(dir.Fd())), path, nil)
	require.NoError(t, err)
	return b
}

func TestPinsKeepASwappedLinkFromLeadingOutside(t *testing.T) {
	// swapped walks "a/b/x" and, after the given component, makes "a" a link out.
	swapped := func(open func(*testing.T, string) Base, component string, pin bool) (string, error) {
		top := testenv.Tree(t, "store/a/b/x", "store/l -> ../out", "out/b/x -> secret-name")
		opt := after(component, func() {
			rename(t, top, "store/a", "store/old")
			rename(t, top, "store/l", "store/a")
		})
		swap := opt.Visit
		opt.Visit = func(p *Position, s Step) error {
			if pin && p.Here().Kind == sys.Directory {
				require.NoError(t, p.Pin())
			}
			return swap(p, s)
		}
		end, err := open(t, top+"/store").Name("a/b/x", opt)
		return end.Name(), err
	}
	for _, component := range []string{"a", "b"} {
		name, _ := swapped(openBase, component, false)
		require.Equal(t, "a/b/secret-name", name, "the control reads the link outside")
	}

	_, err := swapped(heldBase, "a", false)
	assert.ErrorIs(t, err, sys.ErrChanged, "the swap came before the pin")
	name, err := swapped(heldBase, "b", false)
	assert.NoError(t, err)
	assert.Equal(t, "a/b/x", name, "the swap came after the pin")
	name, err = swapped(openBase, "a", true)
	assert.NoError(t, err)
	assert.Equal(t, "a/b/x", name, "Visit has pinned")
}

func TestAPinnedDirectoryThatMovesOutCannotBeClimbed(t *testing.T) {
	top := testenv.Tree(t, "store/a/b/c/", "store/a/x", "out/x -> secret-name")
	base := heldBase(t, top+"/store")
	end, err := base.Name("a/b/c/../../x", after("c", func() {}))
	require.NoError(t, err)
	require.Equal(t, "a/x", end.Name())

	end, err = base.Name("a/b/c/../../x", after("c", func() { rename(t, top, "store/a/b", "out/b") }))
	assert.ErrorIs(t, err, sys.ErrChanged)
	assert.NotContains(t, end.Name(), "secret")
	target, err := os.Readlink(top + "/out/b/c/../../x")
	require.NoError(t, err)
	assert.Equal(t, "secret-name", target, "an unchecked climb would have read this")
}

func TestANameGoesOnFromTheHeldRoot(t *testing.T) {
	top := testenv.Tree(t, "store/abs -> $TOP/store/d/x", "store/d/x", "other/d/x -> secret-name")
	end, err := heldBase(t, top+"/store").Name("abs", after("store", func() {
		rename(t, top, "store", "moved")
		rename(t, top, "other", "store")
	}))
	require.NoError(t, err)
	assert.Equal(t, "d/x", end.Name())
	target, err := os.Readlink(top + "/store/d/x")
	require.NoError(t, err)
	assert.Equal(t, "secret-name", target, "a lookup by path would have read this")
}

func TestBothEndsOfADotDotArePinned(t *testing.T) {
	top := testenv.Tree(t, "store/a/b/", "store/a/c/", "store/a/l -> c", "store/a/x", "out/x -> secret-name")
	base := heldBase(t, top+"/store")
	end, err := base.Name("a/c/../x", after("..", func() { rename(t, top, "store/a/c", "out/c") }))
	require.NoError(t, err)
	assert.Equal(t, "a/x", end.Name(), "the lookup took place in the parent that was checked")

	rename(t, top, "out/c", "store/a/c")
	_, err = base.Name("a/b/../x", after("b", func() {
		rename(t, top, "store/a/b", "store/old")
		rename(t, top, "store/a/l", "store/a/b")
	}))
	assert.ErrorIs(t, err, sys.ErrChanged, "the link that took b's place was not followed")
}
