package extract_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/extract"
)

func TestLimitsAreExact(t *testing.T) {
	for _, c := range []struct {
		members list
		strip   int
		entries int
		bytes   int64
	}{
		{members: list{"./", "a = 12", "b = 345"}, entries: 2, bytes: 5},
		{members: list{"a/b/c/f = 12"}, entries: 4, bytes: 2},
		{members: list{"a/f = 12", "a/"}, entries: 2, bytes: 2},
		{members: list{"./", "./", "a/f = 12", "a/", "a/"}, entries: 4, bytes: 2},
		{members: list{"f = 12", "f = 34"}, entries: 2, bytes: 4},
		{members: list{"f = 12", "h => f"}, entries: 2, bytes: 2},
		{members: list{"skipped = 12", "p/f = 3"}, strip: 1, entries: 2, bytes: 3},
		{members: list{"e", "f = " + strings.Repeat("x", 1<<17)}, entries: 2, bytes: 1 << 17},
	} {
		eachFormat(t, c.members, func(t *testing.T, f format) {
			s, data := newStore(t), f.pack(t, c.members...)
			limits := func(entries int, bytes int64) *extract.Options {
				return &extract.Options{MaxEntries: entries, MaxBytes: bytes, AllowLinks: true, StripComponents: c.strip}
			}
			assert.Contains(t, s.refuses(extract.ErrLimit, f, "out", data, limits(c.entries-1, 0)), fmt.Sprint("more than ", c.entries-1, " entries"))
			assert.Contains(t, s.refuses(extract.ErrLimit, f, "out", data, limits(0, c.bytes-1)), fmt.Sprint("more than ", c.bytes-1, " bytes"))
			s.accepts(f, "out", data, limits(c.entries, c.bytes))
			s.accepts(f, "unlimited", data, limits(math.MaxInt, math.MaxInt64))
		})
	}
}

func TestNegativeOptions(t *testing.T) {
	for _, o := range []*extract.Options{{MaxEntries: -1}, {MaxBytes: -1}, {StripComponents: -1}} {
		assert.Contains(t, newStore(t).refuses(fs.ErrInvalid, asTar, "out", tarOf(t, "f"), o), "negative")
	}
}

func TestDepthAndLength(t *testing.T) {
	eachFormat(t, nil, func(t *testing.T, f format) {
		s := newStore(t)
		assert.Contains(t, s.refuses(extract.ErrLimit, f, "out", f.pack(t, strings.Repeat("d/", 256)+"f"), nil), "256 components")
		assert.Contains(t, s.refuses(extract.ErrLimit, f, "out", f.pack(t, strings.Repeat("./", 2047)+"ff"), nil), "4095 bytes in a name")
		assert.Contains(t, s.refuses(extract.ErrLimit, f, "out", f.pack(t, "l -> "+strings.Repeat("./", 2047)+"ff"), withLinks), "link's target")
		s.accepts(f, "long", f.pack(t, strings.Repeat("./", 2047)+"f"), nil)
		if runtime.GOOS == "linux" && keepsModes(t) { // Elsewhere the system has lower limits, or is slow.
			s.accepts(f, "deep", f.pack(t, strings.Repeat("d/", 255)+"f", "l -> "+strings.Repeat("./", 2047)+"f"), withLinks)
		}
	})
}

// endless repeats data, and counts what was read.
type endless struct {
	data []byte
	read int64
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.data[e.read%int64(len(e.data)):])
	e.read += int64(n)
	return n, nil
}

func headerAlone(t testing.TB, h *tar.Header) []byte {
	var buf bytes.Buffer
	require.NoError(t, tar.NewWriter(&buf).WriteHeader(h))
	return buf.Bytes()
}

func paxHeader(t testing.TB, size int) []byte {
	data := headerAlone(t, &tar.Header{Name: "f", Mode: 0o644, PAXRecords: map[string]string{"comment": strings.Repeat("x", size)}})
	return data[:len(data)-512]
}

// Each bomb goes on forever, and must be refused after a bounded amount of input.
func TestTarBombs(t *testing.T) {
	zeros, file := make([]byte, 1<<16), tarOf(t, "f")[:512]
	global := writeTar(t, func(w *tar.Writer) {
		require.NoError(t, w.WriteHeader(&tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "x"}}))
	})[:1024]
	for name, c := range map[string]struct {
		start, repeated []byte
		most            int64
	}{
		"huge file":         {headerAlone(t, &tar.Header{Name: "f", Size: 4<<30 + 1}), zeros, 1 << 18},
		"pax headers":       {nil, paxHeader(t, 1<<19), 17 << 20},
		"fat members":       {nil, slices.Concat(paxHeader(t, 1<<19), file), 17 << 20},
		"huge pax header":   {retype(headerAlone(t, &tar.Header{Name: "f", Size: 1 << 30}), tar.TypeXHeader), zeros, 2 << 20},
		"global headers":    {nil, global, 17 << 20},
		"directory content": {headerAlone(t, &tar.Header{Name: "d", Typeflag: 'D', Size: 1 << 32}), zeros, 17 << 20},
		"padding":           {tarOf(t), zeros, 17 << 20},
		"gzipped padding":   {nil, gzipped(t, make([]byte, 1<<20)), 1 << 18},
		"padded gzip":       {gzipped(t, tarOf(t)), zeros, 17 << 20},
	} {
		s, tail := newStore(t), &endless{data: c.repeated}
		s.unchanged(func() {
			r := io.MultiReader(bytes.NewReader(c.start), io.LimitReader(tail, 2*c.most))
			require.ErrorIs(t, extract.Tar(t.Context(), s.Root, "out", r, nil), extract.ErrLimit, name)
		})
		assert.Less(t, tail.read, c.most, name)
	}
}

func TestBzip2Bombs(t *testing.T) {
	s, zeros := newStore(t), bzipped(t, make([]byte, 1<<20))
	for _, start := range [][]byte{headerAlone(t, &tar.Header{Name: "f", Size: 4<<30 + 1}), tarOf(t)} {
		s.refuses(extract.ErrLimit, asTar, "out", slices.Concat(bzipped(t, start), bytes.Repeat(zeros, 10_000)), nil)
	}
	bomb := strings.Repeat(string(zeros), 10_000)
	s.refuses(extract.ErrLimit, asZip, "out", rawZip(t, zip.FileHeader{Name: "f", Method: 12, UncompressedSize64: 10_000 << 20}, bomb), nil)
	s.refuses(extract.ErrFormat, asZip, "out", rawZip(t, zip.FileHeader{Name: "f", Method: 12, UncompressedSize64: 1}, bomb), nil)
}

// skipMany reads n copies of a member, all of which StripComponents skips.
func skipMany(s *store, dir string, member []byte, n int64) error {
	r := io.MultiReader(io.LimitReader(&endless{data: member}, n*int64(len(member))), bytes.NewReader(make([]byte, 1024)))
	return extract.Tar(s.t.Context(), s.Root, dir, r, &extract.Options{StripComponents: 1})
}

func TestDefaultEntries(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 600,000 headers")
	}
	s, member := newStore(t), tarOf(t, "d/")[:512]
	require.NoError(t, skipMany(s, "linux", member, 100_000))
	require.ErrorContains(t, skipMany(s, "bomb", member, 500_001), "more than 500000 entries")
}

func TestNamesInMemory(t *testing.T) {
	needLinks(t)
	if testing.Short() || runtime.GOOS != "linux" || !keepsModes(t) {
		t.Skip("needs a fast file system")
	}
	member := tarOf(t, strings.Repeat("./", 2040)+"l -> f")
	s := newStore(t)
	r := io.LimitReader(&endless{data: member[:len(member)-1024]}, 100<<20)
	s.unchanged(func() {
		require.ErrorContains(t, extract.Tar(t.Context(), s.Root, "out", r, withLinks), "names of directories and links")
	})
}

func TestLinkChainBomb(t *testing.T) {
	needLinks(t)
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("follows long chains of long links, which only Linux can")
	}
	members := list{"l0 -> f"}
	for i := 1; i < 39; i++ {
		members = append(members, fmt.Sprintf("l%d -> %sl%d", i, strings.Repeat("./", 400), i-1))
	}
	s := newStore(t)
	assert.Contains(t, s.refuses(extract.ErrLimit, asTar, "out", tarOf(t, members...), withLinks), "steps")
	var many list
	for i := range 50 {
		many = append(many, fmt.Sprintf("m%d -> l9", i))
	}
	s.refuses(extract.ErrLimit, asTar, "out", tarOf(t, append(many, members[:10]...)...), skipping(*withLinks, new(list)))
	s.refuses(extract.ErrLimit, asTar, "out", tarOf(t, members[:12]...), skipping(*withLinks, new(list)))
	s.accepts(asTar, "out", tarOf(t, members[:10]...), withLinks)
}

// relisted returns a zip of one member with a directory that lists it n times.
func relisted(one []byte, n int) []byte {
	start, end := bytes.LastIndex(one, []byte("PK\x01\x02")), len(one)-22
	tail := bytes.Clone(one[end:])
	binary.LittleEndian.PutUint16(tail[8:], uint16(n))
	binary.LittleEndian.PutUint16(tail[10:], uint16(n))
	binary.LittleEndian.PutUint32(tail[12:], uint32(n*(end-start)))
	return slices.Concat(one[:start], bytes.Repeat(one[start:end], n), tail)
}

type countingAt struct {
	io.ReaderAt
	read int
}

func (c *countingAt) ReadAt(p []byte, off int64) (int, error) {
	c.read += len(p)
	return c.ReaderAt.ReadAt(p, off)
}

func TestZipBombs(t *testing.T) {
	// Empty stored blocks inflate to nothing.
	nothing := strings.Repeat("\x00\x00\x00\xff\xff", 20_000) + "\x01\x00\x00\xff\xff"
	hollow := rawZip(t, zip.FileHeader{Name: "f", Method: zip.Deflate}, nothing)
	var zeros bytes.Buffer
	w, _ := flate.NewWriter(&zeros, flate.BestSpeed)
	put(t, w, string(make([]byte, 1<<20)))
	require.NoError(t, w.Close())

	for name, c := range map[string]struct {
		data    []byte
		entries int
		most    int
	}{
		"huge file":      {rawZip(t, zip.FileHeader{Name: "f", Method: zip.Deflate, UncompressedSize64: 1 << 40}, zeros.String()), 0, 1 << 14},
		"overlap":        {relisted(hollow, 1000), 0, 1 << 20},
		"long directory": {relisted(rawZip(t, zip.FileHeader{Name: "f"}, ""), 200_000), 10, 2 << 20},
		"fat directory":  {relisted(rawZip(t, zip.FileHeader{Name: "f", Comment: strings.Repeat("x", 60_000)}, ""), 400), 1000, 17 << 20},
	} {
		s, r := newStore(t), &countingAt{ReaderAt: bytes.NewReader(c.data)}
		s.unchanged(func() {
			err := extract.Zip(t.Context(), s.Root, "out", r, int64(len(c.data)), &extract.Options{MaxEntries: c.entries})
			require.ErrorIs(t, err, extract.ErrLimit, name)
		})
		assert.Less(t, r.read, c.most, name)
	}

	s := newStore(t)
	s.refuses(extract.ErrLimit, asZip, "out", zipOf(t, "a", "b", "c", "d"), &extract.Options{MaxEntries: 2, Progress: func(string, int64) {
		t.Error("wrote a member of an archive with too many")
	}})
	s.accepts(asZip, "out", hollow, nil)
}

// A merge of many files with long names holds none of those names.
func TestMergeMemory(t *testing.T) {
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("merges 2,000 files with names of 4 kB")
	}
	const files = 2000
	dir := strings.Repeat(long+long+"/", 15)
	members := make(list, files)
	for i := range members {
		members[i] = fmt.Sprint(dir, i)
	}
	s, data := newStore(t, "out/"+dir), tarOf(t, members...)
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, most, looks := live(), int64(0), 0
	require.NoError(t, asTar.unpack(hooked{t.Context(), func() {
		if looks++; looks%500 == 0 {
			most = max(most, live()-before)
		}
	}}, s.Root, "out", data, merging))
	assert.Less(t, most, int64(files*len(dir)/4))
	assert.True(t, s.info("out/"+members[files-1]).Mode().IsRegular())
}

func TestMemoryDoesNotGrowWithFiles(t *testing.T) {
	const size = 32 << 20
	content := string(make([]byte, size))
	zipped := writeZip(t, func(w *zip.Writer) { addToZip(t, w, &zip.FileHeader{Name: "f"}, content) })
	for _, c := range []struct {
		format
		data []byte
	}{{asTar, gzipped(t, tarOf(t, "f = "+content))}, {asZip, zipped}} {
		s := newStore(t)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.NoError(t, c.unpack(t.Context(), s.Root, "out", c.data, nil))
		runtime.ReadMemStats(&after)
		assert.EqualValues(t, size, s.info("out/f").Size())
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size/8), c.name)
	}
}
