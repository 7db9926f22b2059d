package extract_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

// leaks makes directories of the given names in the store's "out", as an innocent merge
// would, and returns the links that the system then follows to the secret.
func (s *store) leaks(names ...string) (links list) {
	for _, name := range names {
		_ = asTar.unpack(s.t.Context(), s.Root, "out", tarOf(s.t, name+"/"), &extract.Options{Merge: true, NoSync: true}) // A link may be in the way.
	}
	for name, state := range testenv.Snapshot(s.t, s.top) {
		if data, _ := os.ReadFile(filepath.Join(s.top, name)); strings.HasPrefix(state, "-> ") && string(data) == "secret" {
			links = append(links, name)
		}
	}
	return links
}

func TestLinkWithoutTheOneItNeedsLeadsOut(t *testing.T) {
	testenv.NeedLiteralDots(t)
	assert.NotEmpty(t, newStore(t, "out/a/l -> ../z/../../../secret").leaks("z"))
}

// stopAtEachStep makes a merge fail at each step in turn. After a failure it can still
// clear up, and after a kill it cannot.
func stopAtEachStep(t *testing.T, members, laterDirs list) {
	data := tarOf(t, members...)
	for _, isKill := range []bool{true, false} {
		for stop, err := 0, errNo; err != nil; stop++ {
			s, step := newStore(t, "out/"), -1
			restore := extract.OnStep(func() error {
				if step++; step == stop || isKill && step > stop {
					assert.Empty(t, s.leaks(), "the staging directory is still there")
					return errNo
				}
				return nil
			})
			err = asTar.unpack(t.Context(), s.Root, "out", data, mergingLinks)
			restore()
			if err != nil {
				require.ErrorIs(t, err, errNo, "%q", members)
			} else {
				require.Greater(t, stop, 3)
			}
			// Each link that is there resolves as it does in the whole tree.
			for name, state := range testenv.Snapshot(t, filepath.Join(s.Name(), "out")) {
				if strings.HasPrefix(state, "-> ") {
					assert.True(t, isKill || err == nil, "%s was not taken back", name)
					_, unresolved := s.Resolve("out/" + name)
					require.NoError(t, unresolved, "%q at step %d", members, stop)
				}
			}
			require.Empty(t, s.leaks(laterDirs...), "%q at step %d", members, stop)
		}
	}
}

func TestMergeIsSafeWhereverItStops(t *testing.T) {
	needLinks(t)
	testenv.NeedLiteralDots(t)
	stopAtEachStep(t, list{"a/ @555", "a/l -> ../z/../../../secret", "d/e/f/", "z -> d/e/f", "zz"}, list{"z"})
	stopAtEachStep(t, list{"a -> b/../../secret", "b -> c", "c -> d/e", "d/e/"}, list{"b", "c"})

	// The links need each other across directories, and names and members come in any order.
	random := rand.New(rand.NewPCG(1, 2))
	for range rounds(0, 2, 20) {
		n := list{"a", "b", "c", "d", "e"}
		random.Shuffle(len(n), swapperOf(n))
		members := list{
			fmt.Sprintf("%s/1/2/3/", n[0]),
			fmt.Sprintf("%s/l -> ../%s/1/2/3", n[1], n[0]),
			fmt.Sprintf("%s -> %s/l", n[2], n[1]),
			fmt.Sprintf("%s/m -> ../%s/../../../secret", n[1], n[2]),
			fmt.Sprintf("%s -> %s/l/../../../../secret", n[3], n[1]),
			fmt.Sprintf("%s -> %s/m", n[4], n[1]),
		}
		random.Shuffle(len(members), swapperOf(members))
		stopAtEachStep(t, members, append(n, n[1]+"/l"))
	}
}

func swapperOf(l list) func(i, j int) { return func(i, j int) { l[i], l[j] = l[j], l[i] } }

func TestMergeWithLinksGivesTheSameTree(t *testing.T) {
	needLinks(t)
	members := list{
		"ro/ @555", "ro/in/ @500", "ro/in/l -> ../f", "ro/f = 1 @400", "tmp/ @1777", "implied/h => ro/f", "lost+found/x",
		"twice -> a", "twice -> ro", "file -> a", "file = 2", "dir -> a", "dir/", "out -> ..", "self -> .",
	}
	s, data := newStore(t, "merged/lost+found/"), tarOf(t, members...)
	s.accepts(asTar, "merged", data, skipping(*mergingLinks, new(list)))
	s.accepts(asTar, "whole", data, skipping(*withLinks, new(list)))
	assert.Equal(t, testenv.Snapshot(t, s.Name()+"/whole"), testenv.Snapshot(t, s.Name()+"/merged"))
	for _, name := range (list{"ro", "ro/in", "ro/f", "ro/in/l", "tmp", "dir"}) {
		want, got := s.info("whole/"+name), s.info("merged/"+name)
		assert.Equal(t, want.Mode(), got.Mode(), name)
		if want.Mode()&fs.ModeSymlink == 0 {
			assert.Equal(t, stamp, got.ModTime().UTC(), name)
		}
	}
}

// A client may remove staged entries, even after they have been counted.
func TestMergePublishesNoLinkWhoseWayWasRemoved(t *testing.T) {
	needLinks(t)
	testenv.NeedLiteralDots(t)
	data := tarOf(t, "a/l -> ../z/../../../secret", "d/e/f/", "z -> d/e/f")
	// The steps make four directories, and then move z.
	for victim, lastStep := range map[string]int{"z": 4, "d/e/f": 2} {
		for at := range lastStep + 1 {
			s, step := newStore(t, "out/"), -1
			restore := extract.OnStep(func() error {
				if step++; step != at {
					return nil
				}
				return s.RemoveAll(s.stagingIn("out") + "/" + victim)
			})
			err := asTar.unpack(t.Context(), s.Root, "out", data, mergingLinks)
			restore()
			assert.Equal(t, 500, containment.HTTPStatus(err), "%s at %d: %v", victim, at, err)
			assert.Empty(t, s.leaks("z"))
		}
	}
}
