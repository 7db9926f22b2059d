package extract_test

import (
	"archive/zip"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

// allOrNothing asserts what must hold for any input, and reports whether data was
// accepted with no member skipped. A refused archive is tried again as a merge
// that skips all it may.
func allOrNothing(t *testing.T, f format, data []byte) bool {
	o := extract.Options{AllowLinks: true, MaxEntries: 64, MaxBytes: 1 << 20}
	if allOrNothingWith(t, f, data, o) {
		return true
	}
	o.Merge, o.PlainModes, o.Skip = true, true, func(string, error) bool { return true }
	allOrNothingWith(t, f, data, o)
	return false
}

func allOrNothingWith(t *testing.T, f format, data []byte, o extract.Options) bool {
	s := newStore(t, "neighbor")
	before := testenv.Snapshot(t, s.top)
	if o.Merge {
		require.NoError(t, s.Mkdir("out", 0o755))
	}
	err := f.unpack(t.Context(), s.Root, "out", data, &o)
	if err != nil && o.Merge {
		require.NoError(t, s.Remove("out"))
	}
	if err != nil {
		require.ErrorAs(t, err, new(*fs.PathError))
		assert.NotContains(t, err.Error(), "\x1b")
		assert.NotContains(t, err.Error(), s.top)
		assert.Less(t, containment.HTTPStatus(err), 500, "%v", err)
	} else {
		// Under another name, a link that came back in would lead outside.
		out := filepath.Join(s.top, "renamed")
		unlock(filepath.Join(s.Name(), "out"))
		require.NoError(t, os.Rename(filepath.Join(s.Name(), "out"), out))
		require.NoError(t, filepath.WalkDir(out, func(path string, d fs.DirEntry, err error) error {
			if err != nil {
				return nil //nolint:nilerr // Too long for the OS to list.
			}
			assert.Contains(t, []fs.FileMode{0, fs.ModeDir, fs.ModeSymlink}, d.Type())
			if landed, err := filepath.EvalSymlinks(path); err == nil {
				assert.True(t, landed == out || strings.HasPrefix(landed, out+string(filepath.Separator)), "%s leads to %s", path, landed)
			}
			return containment.Check(out, path)
		}))
		require.NoError(t, os.RemoveAll(out))
	}
	assert.Equal(t, before, testenv.Snapshot(t, s.top))
	return err == nil
}

func fuzz(f *testing.F, as format, seeds ...[]byte) {
	needLinks(f)
	for _, c := range accepted {
		seeds = append(seeds, as.pack(f, c.members...))
	}
	for _, c := range refused {
		seeds = append(seeds, as.pack(f, c.members...))
	}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if !allOrNothing(t, as, data) && as.name == "tar" && len(data) >= 512 {
			// Few mutations survive the first header's checksum.
			allOrNothing(t, as, retype(slices.Clone(data), data[156]))
		}
	})
}

func FuzzTar(f *testing.F) {
	plain := tarOf(f, "a/f = 1")
	seeds := [][]byte{gzipped(f, plain), gzipped(f, plain[:1024]), plain[:1536], append(plain, "stale"...), slices.Concat(paxHeader(f, 9), plain)}
	if _, err := exec.LookPath("bzip2"); err == nil {
		seeds = append(seeds, bzipped(f, plain))
	}
	fuzz(f, asTar, seeds...)
}

func FuzzZip(f *testing.F) {
	plain := windowsZip(f, `a\`, `a\b`)
	seeds := [][]byte{plain, append([]byte("#!/bin/sh\n"), plain...), append([]byte(androidPadding(4)), plain...)}
	if _, err := exec.LookPath("bzip2"); err == nil {
		h := zip.FileHeader{Name: "f", Method: 12, UncompressedSize64: 1, CRC32: crc32.ChecksumIEEE([]byte("x"))}
		seeds = append(seeds, rawZip(f, h, string(bzipped(f, []byte("x")))))
	}
	fuzz(f, asZip, seeds...)
}

func TestRandomArchives(t *testing.T) {
	needLinks(t)
	random := rand.New(rand.NewPCG(1, 2))
	path := func(most int, from ...string) string {
		parts := make(list, 1+random.IntN(most))
		for i := range parts {
			parts[i] = from[random.IntN(len(from))]
		}
		return strings.Join(parts, "/")
	}
	rounds := 300
	if testing.Short() {
		rounds = 60
	}
	passed := 0
	for range rounds {
		members := make(list, 1+random.IntN(4))
		for i := range members {
			name := path(2, "a", "b", "c")
			link := name + " -> " + path(3, "a", "b", ".", "..", "..", "out", "neighbor")
			members[i] = list{name, name + "/", link, link, link, name + " => " + path(1, "a", "b")}[random.IntN(6)]
		}
		if allOrNothing(t, asTar, tarOf(t, members...)) {
			passed++
		}
		require.False(t, t.Failed(), fmt.Sprintf("%q", members))
	}
	assert.InDelta(t, rounds/2, passed, float64(rounds)*0.4, "both outcomes must be common")
}
