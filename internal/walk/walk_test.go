package walk

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/test/testenv"
)

// These tests make each race happen at an exact step, by changing the tree from
// the Visit callback.

// after returns options that call change once, after the given component.
func after(component string, change func()) Options {
	done := false
	return Options{Visit: func(_ *Position, s Step) error {
		if s.Component == component && !done {
			done = true
			change()
		}
		return nil
	}}
}

func openBase(t *testing.T, path string) Base {
	b, err := OpenBase(path)
	require.NoError(t, err)
	return b
}

func rename(t *testing.T, top, from, to string) {
	require.NoError(t, os.Rename(filepath.Join(top, from), filepath.Join(top, to)))
}

func TestDotDotIsCheckedAgainstTheDirectoryItShouldReach(t *testing.T) {
	testenv.NeedLiteralDots(t)
	top := testenv.Tree(t, "store/a/b/", "store/a/f", "other/b/", "other/f")
	base := openBase(t, top+"/store")
	end, err := base.Name("a/b/../f", after("b", func() {}))
	require.NoError(t, err)
	assert.Equal(t, "a/f", end.Name())

	_, err = base.Name("a/b/../f", after("b", func() {
		rename(t, top, "store/a", "store/old")
		rename(t, top, "other", "store/a")
	}))
	assert.ErrorIs(t, err, sys.ErrChanged)
}

func TestAWalkWithoutVisitStartsOver(t *testing.T) {
	losing := func(races int) error {
		_, err := Base{}.attempt(Options{}, func(*walker) error {
			if races--; races >= 0 {
				return sys.ErrChanged
			}
			return nil
		})
		return err
	}
	assert.NoError(t, losing(sys.MaxRaces-1))
	assert.ErrorIs(t, losing(sys.MaxRaces), syscall.ELOOP)
}

func TestALinkThatVanishesIsAChange(t *testing.T) {
	top := testenv.Tree(t, "link -> f", "f")
	var c sys.Cursor
	c.Start(sys.At(top, top))
	defer c.Close()
	link, err := c.Lookup("link")
	require.NoError(t, err)
	target, err := c.Follow("link", link, sys.Info{}, true)
	require.NoError(t, err)
	require.Equal(t, "f", target)

	require.NoError(t, os.Remove(top+"/link"))
	_, err = c.Follow("link", link, sys.Info{}, true)
	assert.Same(t, sys.ErrChanged, err)
	rename(t, top, "f", "link")
	_, err = c.Follow("link", link, sys.Info{}, true)
	assert.Same(t, sys.ErrChanged, err)
}

func TestStepsThroughLinkTargetsAreLimited(t *testing.T) {
	testenv.NeedLiteralDots(t)
	// Each target has 256 components, and leads back to where it lies.
	top := testenv.Tree(t, "a/", "f", "l -> "+strings.Repeat("a/../", 127)+"a/..")
	base := openBase(t, top)
	steps := 0
	count := Options{Visit: func(_ *Position, s Step) error {
		if !s.Typed {
			steps++
		}
		return nil
	}}
	_, err := base.Name(strings.Repeat("l/", 16)+"f", count)
	require.NoError(t, err)
	require.Equal(t, maxTargetSteps, steps)

	steps = 0
	_, err = base.Name(strings.Repeat("l/", 40)+"f", count)
	assert.ErrorIs(t, err, fault.ErrUnresolved)
	assert.ErrorIs(t, err, syscall.ELOOP)
	assert.ErrorContains(t, err, "more than 4096 components")
	assert.Equal(t, maxTargetSteps+1, steps)
}

func TestFaultsOfTheServerAreNotBlamedOnThePath(t *testing.T) {
	base := openBase(t, testenv.Dir(t))
	for _, root := range []int{-1, 0} { // The walk stands outside, and then inside.
		w := walker{base: base, Position: Position{root: root}}
		for _, cause := range []error{syscall.EMFILE, syscall.EIO, syscall.ENOMEM} {
			assert.Equal(t, cause, w.fail(cause))
		}
		assert.ErrorIs(t, w.fail(syscall.ENOTDIR), map[int]error{-1: fault.ErrEscapes, 0: fault.ErrUnresolved}[root])
	}
}

// No system but Windows applies this rule, so the test calls it by hand.
func TestAmbiguousTargetsOnWindows(t *testing.T) {
	var w walker
	assert.ErrorIs(t, w.beforeWindowsLink(sys.Info{}, text{rest: "../x"}), errAmbiguousOnWindows)
	assert.NoError(t, w.beforeWindowsLink(sys.Info{}, text{rest: "x/..y"}))

	base := openBase(t, testenv.Tree(t, "target/sub/", "f"))
	follow := func(junction bool, rest string) error {
		w := walker{base: base, isName: true}
		defer w.cursor.Close()
		w.startAtRoot()
		w.push(text{rest: rest})
		require.NoError(t, w.beforeWindowsLink(sys.Info{Junction: junction}, text{isInput: true}))
		return w.run("target")
	}
	assert.NoError(t, follow(false, "../f"))
	assert.NoError(t, follow(true, "sub/../sub"))
	assert.ErrorIs(t, follow(true, "../f"), errAmbiguousOnWindows)
	assert.ErrorIs(t, follow(true, "sub/../../f"), fault.ErrUnresolved)
}

// macOS reads a final "/..namedfork/rsrc" as a resource fork.
func TestALinkNamedLikeAResourceFork(t *testing.T) {
	top := testenv.Tree(t, "store/a/..namedfork/rsrc -> ../../../out", "store/b/..namedfork/rsrc -> ../f", "store/b/f", "out/")
	base := openBase(t, top+"/store")
	_, err := base.Name("a/..namedfork/rsrc", Options{})
	assert.ErrorIs(t, err, fault.ErrEscapes)
	end, err := base.Name("b/..namedfork/rsrc", Options{})
	require.NoError(t, err)
	assert.Equal(t, "b/f", end.Name())
}

func TestAnNTPathIsNoPathOnTheLinksVolume(t *testing.T) {
	absolute := sys.Info{Kind: sys.Symlink, Absolute: true}
	for _, target := range []string{`\Device\HarddiskVolume2\x`, `\GLOBAL??\C:\x`, `\\?\GLOBALROOT\Device\x`, `x`} {
		assert.True(t, leadsToNTObject(absolute, target), target)
	}
	for _, target := range []string{`C:\Device\x`, `\\host\share\x`, `\\?\Volume{1}\x`} {
		assert.False(t, leadsToNTObject(absolute, target), target)
	}
	assert.False(t, leadsToNTObject(sys.Info{Kind: sys.Symlink}, `\Device\x`), "a relative link starts at the top of its own volume")
}
