package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/test/testenv"
)

// newLister returns a lister of dir whose state a test can watch.
func newLister(t *testing.T, dir string) *lister {
	top, err := containment.OpenRoot(dir, containment.NoSymlinks())
	require.NoError(t, err)
	l := startListing(top)
	t.Cleanup(l.stop)
	return l
}

// listAll counts how often each path comes, and calls watch after each.
func listAll(l *lister, watch func(listEntry)) map[string]int {
	seen := map[string]int{}
	for e := range l.all {
		seen[string(e.path)]++
		watch(e)
	}
	return seen
}

func TestListHoldsOneBatchOfAWideDirectory(t *testing.T) {
	var entries []string
	want := map[string]int{}
	for i := range 2*listBatch + 1 {
		entries = append(entries, fmt.Sprint("f", i))
		want[entries[i]] = 1
	}
	l := newLister(t, testenv.Tree(t, entries...))
	assert.Equal(t, want, listAll(l, func(e listEntry) {
		require.NoError(t, e.err)
		require.Less(t, len(l.stack[0].names), listBatch)
	}))
}

// comb has siblings at each level, so that every directory is come back to.
func comb(depth int) (entries []string) {
	dir := ""
	for i := range depth {
		next := fmt.Sprint(dir, "d", i, "/")
		entries, dir = append(entries, dir+"a", next, dir+"x/", dir+"z"), next
	}
	return entries
}

func TestListHoldsFewDirectoriesOpen(t *testing.T) {
	entries, want := comb(listOpen+listOpen/2), map[string]int{}
	for _, entry := range entries {
		want[strings.TrimSuffix(entry, "/")] = 1
	}
	dir := testenv.Tree(t, entries...)
	testenv.NoLeaks(t)
	l := newLister(t, dir)
	assert.Equal(t, want, listAll(l, func(e listEntry) {
		require.NoError(t, e.err)
		open := 0
		for _, d := range l.stack {
			if d.root != nil {
				open++
			}
		}
		require.LessOrEqual(t, open, listOpen)
	}))
}

func TestListKeepsALongDirectoryOpen(t *testing.T) {
	l := newLister(t, testenv.Tree(t, strings.Repeat("d/", listOpen+2)))
	listAll(l, func(listEntry) {
		if len(l.stack) == 2 {
			l.stack[1].taken = 1e6
		}
		require.NotNil(t, l.stack[1].root)
	})
}

func TestListGoesOnWhenTheTreeChanges(t *testing.T) {
	dir := testenv.Tree(t, "a", "b", "c")
	seen := listAll(newLister(t, dir), func(e listEntry) {
		require.NoError(t, e.err, "what was removed meanwhile is no finding")
		for _, name := range []string{"a", "b", "c"} {
			require.NoError(t, os.RemoveAll(filepath.Join(dir, name)))
		}
	})
	assert.Len(t, seen, 3)
}

func TestListReportsADirectoryThatMovedWhileClosed(t *testing.T) {
	if runtime.GOOS == "windows" || runtime.GOARCH == "wasm" {
		t.Skip("needs open directories that can be moved")
	}
	dir := testenv.Tree(t, comb(listOpen+listOpen/2)...)
	l := newLister(t, dir)
	moved, failed := false, 0
	seen := listAll(l, func(e listEntry) {
		if !moved && len(l.stack) == listOpen+listOpen/2 {
			moved = true
			require.NoError(t, os.Rename(filepath.Join(dir, "d0"), filepath.Join(dir, "moved")))
		}
		if e.err != nil {
			failed++
		}
	})
	assert.Positive(t, failed)
	assert.Equal(t, 2, seen["a"]+seen["z"])
}

// A directory that was closed to make room is opened again by its path. With
// os.Root, that followed a link on gVisor, even one that leads outside.
func TestListEntersNoLinkSwappedInWhileClosed(t *testing.T) {
	if runtime.GOOS == "windows" || runtime.GOARCH == "wasm" {
		t.Skip("needs open directories that can be moved")
	}
	const depth = listOpen + listOpen/2
	for _, target := range []string{"../outside", "../store/twin"} {
		top := testenv.Tree(t, "store/")
		store := filepath.Join(top, "store")
		testenv.Build(t, store, comb(depth)...)
		l := newLister(t, store)
		swapped, refused := false, 0
		for e := range l.all {
			if !swapped && len(l.stack) == depth {
				swapped = true
				require.NoError(t, os.Rename(filepath.Join(store, "d0"), filepath.Join(store, target)))
				testenv.Build(t, store, "d0 -> "+strings.TrimPrefix(target, "../store/"))
				require.FileExists(t, filepath.Join(store, "d0/d1/z"))
			}
			if errors.Is(e.err, containment.ErrSymlink) {
				refused++
			}
		}
		assert.Positive(t, refused, target)
	}
}

func TestAuditBeyondPathMax(t *testing.T) {
	if runtime.GOOS != "linux" || testenv.FoldsCase(t) {
		t.Skip("needs a file system that takes a tree of any depth")
	}
	dir, long := testenv.Dir(t), strings.Repeat("d", 199)
	levels := pathtext.MaxLen/200 + 1
	at, err := os.OpenRoot(dir)
	require.NoError(t, err)
	for level := range levels + 2 {
		if level == 30 {
			require.NoError(t, at.Symlink(filepath.Dir(dir), "esc"))
		}
		require.NoError(t, at.Mkdir(long, 0o755))
		next, err := at.OpenRoot(long)
		require.NoError(t, err)
		require.NoError(t, at.Close())
		at = next
	}
	require.NoError(t, at.Close())

	got := auditKinds(t, dir)
	require.Len(t, got, 2)
	assert.Contains(t, got, "unreadable "+strings.Repeat(long+"/", levels-1)+long)
	// The portable back end walks by path, and cannot judge a link so far down.
	link := strings.Repeat(long+"/", 30) + "esc"
	assert.Subset(t, []string{"escapes " + link, "unreadable " + link, "unreadable " + strings.Repeat(long+"/", levels-1) + long}, got)
}
