package confine_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

func TestWalkDirInfoAtEveryDepthAndTime(t *testing.T) {
	var entries []string
	for depth := range 14 {
		dir := strings.Repeat("d/", depth)
		entries = append(entries, dir+"a", dir+"e/f", dir+"z")
	}
	top := testenv.Tree(t, entries...)
	for _, start := range []string{".", "d", "./d/"} {
		check := func(path string, entry fs.DirEntry) {
			want, err := os.Lstat(filepath.Join(top, path))
			assert.NoError(t, err)
			got, err := entry.Info()
			if assert.NoError(t, err, path) {
				assert.True(t, os.SameFile(want, got), path)
				assert.Equal(t, filepath.Base(path), got.Name())
			}
		}
		seen := map[string]fs.DirEntry{}
		var wg sync.WaitGroup
		require.NoError(t, roottest.OpenRoot(t, top).WalkDir(start, func(path string, entry fs.DirEntry, err error) error {
			seen[path] = entry
			check(path, entry)
			wg.Go(func() { check(path, entry) })
			return err
		}))
		wg.Wait()
		assert.Greater(t, len(seen), 60)
		for path, entry := range seen {
			check(path, entry)
		}
	}
}

func TestWalkDirKeepsOnePath(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs paths that are longer than PATH_MAX")
	}
	testenv.NeedDescriptors(t)
	const depth, width = 300, 100
	root := roottest.OpenRoot(t, testenv.Dir(t))
	require.NoError(t, root.MkdirAll(strings.Repeat(strings.Repeat("d", width-1)+"/", depth), 0o755))
	live := func() int64 {
		var heap runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&heap)
		return int64(heap.HeapAlloc)
	}
	var before, deepest int64
	require.NoError(t, root.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		switch len(path) {
		case 1:
			before = live()
		case depth*width - 1:
			deepest = live()
		}
		return err
	}))
	require.Positive(t, deepest)
	const allPaths = depth * depth * width / 2
	assert.Less(t, deepest-before, int64(allPaths/8))
}
