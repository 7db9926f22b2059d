package extract_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

// These tests play the other process in a race, at moments that they choose.

// hooked runs a function whenever it is asked whether it has been canceled.
type hooked struct {
	context.Context
	hook func()
}

func (h hooked) Err() error {
	h.hook()
	return nil
}

// atLastLook unpacks a tar, and runs do when the context is consulted for the last
// time, which is after the search for conflicts. A rehearsal finds that moment.
func atLastLook(t *testing.T, s *store, dir string, data []byte, o *extract.Options, do func()) error {
	rehearsal, looks := newStore(t), 0
	require.NoError(t, os.CopyFS(rehearsal.Name(), s.FS()))
	require.NoError(t, asTar.unpack(hooked{t.Context(), func() { looks++ }}, rehearsal.Root, dir, data, o))
	return asTar.unpack(hooked{t.Context(), func() {
		if looks--; looks == 0 {
			do()
		}
	}}, s.Root, dir, data, o)
}

func TestStagedFilesRemovedMeanwhile(t *testing.T) {
	testenv.NeedUnix(t) // Windows may not remove a directory that is open.
	data := tarOf(t, "a/", "a/f", "a/g", "b/c/f", "top", "top", "a/h")
	for _, merge := range []bool{false, true} {
		for _, victim := range (list{"a/f", "a", "."}) {
			for _, moment := range (list{"a/g", "a/h", "the last look"}) {
				s, home := newStore(t, "sites/"), "sites"
				if merge {
					s, home = newStore(t, "sites/blog/b/old"), "sites/blog"
				}
				remove := func() { require.NoError(t, os.RemoveAll(filepath.Join(s.Name(), s.stagingIn(home), victim))) }
				s.unchanged(func() {
					var err error
					if moment == "the last look" {
						err = atLastLook(t, s, "sites/blog", data, &extract.Options{Merge: merge}, remove)
					} else {
						err = asTar.unpack(t.Context(), s.Root, "sites/blog", data, &extract.Options{Merge: merge, Progress: func(name string, _ int64) {
							if name == moment {
								remove()
							}
						}})
					}
					require.ErrorContains(t, err, "removed or changed", "%s at %s", victim, moment)
					assert.Equal(t, 500, containment.HTTPStatus(err))
				})
			}
		}
	}
}

// With a read-only directory in the archive, the last look comes after the count.
func TestStagedFileRemovedWhileMergeMoves(t *testing.T) {
	s := newStore(t, "out/")
	require.ErrorContains(t, atLastLook(t, s, "out", tarOf(t, "f", "g", "ro/ @555"), merging, func() {
		require.NoError(t, s.Remove(s.stagingIn("out")+"/f"))
	}), "removed or changed")
}

func TestParentsMadeMeanwhile(t *testing.T) {
	s := newStore(t)
	require.NoError(t, atLastLook(t, s, "a/b/c/out", tarOf(t, "f"), nil, func() {
		require.NoError(t, s.MkdirAll("a/b/theirs", 0o755))
	}))
	s.holds(".", "a/", "a/b/", "a/b/theirs/", "a/b/c/", "a/b/c/out/", "a/b/c/out/f")
}

func TestParentOfLinkSwappedBeforeTheCheck(t *testing.T) {
	testenv.NeedUnix(t)
	s := newStore(t, "decoy/b/l", "link -> ../decoy")
	err := asTar.unpack(t.Context(), s.Root, "out", tarOf(t, "a/b/l -> f", "last"), &extract.Options{AllowLinks: true, Progress: func(name string, _ int64) {
		if a := s.Name() + "/" + s.stagingIn(".") + "/a"; name == "last" { // Only another process can do this.
			require.NoError(t, errors.Join(os.Rename(a, a+"-aside"), os.Rename(s.Name()+"/link", a)))
		}
	}})
	require.ErrorContains(t, err, "removed or changed")
}

func TestParentRemovedMeanwhile(t *testing.T) {
	testenv.NeedUnix(t)
	s := newStore(t, "sites/")
	err := asTar.unpack(t.Context(), s.Root, "sites/blog", tarOf(t, "f"), inspecting(false, func() {
		require.NoError(t, s.RemoveAll("sites"))
	}))
	assert.Equal(t, 500, containment.HTTPStatus(err), "%v", err)
	s.holds(".")
}

// The link a/b/l leads out. While it is being checked, something makes its name mean
// a harmless file, or nothing, and puts all back before the tree is published.
func TestLinkHiddenDuringTheCheck(t *testing.T) {
	needLinks(t)
	testenv.NeedDescriptors(t)
	for _, c := range []struct{ name, hidden, standIn string }{
		{"a parent is swapped for a link", "a", "decoy"},
		{"its directory is swapped for a link", "a/b", "decoy/b"},
		{"the link is moved away", "a/b/l", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
				hidings := 0
				for moment, hid := 1, true; hid; moment++ {
					s, looks := newStore(t, "decoy/b/l"), -1<<20
					var path string
					hid = false
					ctx := hooked{t.Context(), func() {
						if looks++; looks != moment {
							return
						}
						hid, hidings, path = true, hidings+1, filepath.Join(s.Name(), s.stagingIn("."), c.hidden)
						require.NoError(t, os.Rename(path, path+"-aside"))
						if c.standIn != "" {
							require.NoError(t, os.Symlink(filepath.Join(s.Name(), c.standIn), path))
						}
					}}
					o := inspecting(false, func() { t.Errorf("the check passed, with the link hidden at look %d", moment) })
					o.AllowLinks, o.Progress = true, func(string, int64) { looks = 0 }
					require.Error(t, asTar.unpack(ctx, s.Root, "out", tarOf(t, "a/b/l -> ../../../../secret"), o))
				}
				assert.GreaterOrEqual(t, hidings, 3, "the check looks at the context after each component")
			})
		})
	}
}

func TestMergeAfterAnotherAddedTheSameDirectory(t *testing.T) {
	for _, before := range (list{"sites/blog/", "sites/", "other/"}) {
		s := newStore(t, before)
		require.NoError(t, atLastLook(t, s, "sites/blog", tarOf(t, "mine", "shared/sub/mine"), merging, func() {
			require.NoError(t, asTar.unpack(t.Context(), s.Root, "sites/blog", tarOf(t, "shared/sub/theirs"), merging))
		}))
		s.holds("sites", "blog/", "blog/mine", "blog/shared/", "blog/shared/sub/", "blog/shared/sub/mine", "blog/shared/sub/theirs")
	}
}

func TestDestinationTakenAtTheLastMoment(t *testing.T) {
	for _, dir := range (list{"out", "new/out"}) {
		s := newStore(t)
		require.ErrorIs(t, atLastLook(t, s, dir, tarOf(t, readOnlyTree...), nil, func() {
			require.NoError(t, s.MkdirAll(dir, 0o755))
		}), fs.ErrExist)
		s.holds(dir)
		entries, err := s.ReadDir(".")
		require.NoError(t, err)
		assert.Len(t, entries, 1)
	}
}

func TestConcurrentMerges(t *testing.T) {
	testenv.NeedRaces(t)
	for round := range 20 {
		s := newStore(t, list{"new/out/", "new/", "other/"}[round%3])
		var done, staged sync.WaitGroup
		want := list{"out/", "out/shared/", "out/shared/sub/"}
		staged.Add(4)
		for i := range 4 {
			name := fmt.Sprint("shared/sub/", i)
			data := tarOf(t, name)
			want = append(want, "out/"+name)
			done.Go(func() {
				assert.NoError(t, asTar.unpack(t.Context(), s.Root, "new/out", data, inspecting(true, func() {
					staged.Done()
					staged.Wait()
				})))
			})
		}
		done.Wait()
		s.holds("new", want...)
	}
}

func TestEmptyDestinationFilledMeanwhile(t *testing.T) {
	needLinks(t)
	testenv.NeedUnix(t)
	for _, before := range (list{"out/", "other/"}) {
		s := newStore(t, before)
		require.ErrorIs(t, atLastLook(t, s, "out", tarOf(t, "l -> f"), mergingLinks, func() {
			require.NoError(t, s.MkdirAll("out/theirs", 0o755))
		}), containment.ErrSymlink)
		s.holds("out", "theirs/")
	}

	// This staging directory is not in the destination, so another merge cannot see it.
	s := newStore(t)
	require.ErrorIs(t, atLastLook(t, s, "out", tarOf(t, "l -> f"), mergingLinks, func() {
		require.NoError(t, s.Mkdir("out", 0o755))
	}), containment.ErrSymlink)
}

func TestFailedMergeTakesItsLinksBack(t *testing.T) {
	needLinks(t)
	testenv.NeedUnix(t)
	// An empty lost+found leaves the destination empty, and no link can replace it.
	s := newStore(t, "out/")
	require.Error(t, atLastLook(t, s, "out", tarOf(t, "a/b/", "l -> lost+found/../..", "lost+found -> a/b"), mergingLinks, func() {
		require.NoError(t, s.Mkdir("out/lost+found", 0o755))
	}))
	s.holds("out", "a/", "a/b/", "lost+found/")
}

func TestTargetOfHardLinkRemovedMeanwhile(t *testing.T) {
	s := newStore(t)
	err := asTar.unpack(t.Context(), s.Root, "out", tarOf(t, "f", "h => f"), &extract.Options{AllowLinks: true, Progress: func(string, int64) {
		require.NoError(t, s.Remove(s.stagingIn(".")+"/f"))
	}})
	assert.Equal(t, 500, containment.HTTPStatus(err), "%v", err)
}

// A sweep finds the staging directory, and starts on it only after the count.
func TestSweepAfterTheCount(t *testing.T) {
	s := newStore(t)
	var found list
	o := inspecting(false, func() { found, _ = fs.Glob(s.FS(), ".containment-*.tmp") })
	require.NoError(t, atLastLook(t, s, "out", tarOf(t, "f", "ro/ @555"), o, func() {
		require.Len(t, found, 1)
		require.NoError(t, s.RemoveAll(found[0]+"/f"))
	}))
	s.holds("out", "f", "ro/")
}
