package extract_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
)

func TestSentinels(t *testing.T) {
	for _, err := range []error{extract.ErrFormat, extract.ErrLimit} {
		require.ErrorIs(t, err, fs.ErrInvalid)
		assert.Equal(t, 400, containment.HTTPStatus(err))
	}
	assert.NotErrorIs(t, extract.ErrFormat, extract.ErrLimit)
}

func TestTruncated(t *testing.T) {
	members := list{"d/", "d/f = " + strings.Repeat("x", 600), long + " = 1"}
	plain := tarOf(t, members...)
	for _, c := range []struct {
		format
		data []byte
		step int
	}{{asTar, plain, 128}, {asTar, gzipped(t, plain), 4}, {asZip, zipOf(t, members...), 31}} {
		s := newStore(t)
		for cut := len(c.data) - c.step; cut > 0; cut -= c.step {
			assert.Regexp(t, "truncated|expected a", s.refuses(extract.ErrFormat, c.format, "out", c.data[:cut], nil), cut)
		}
		s.refuses(extract.ErrFormat, c.format, "out", c.data[:len(c.data)-1], nil)
		s.accepts(c.format, "out", c.data, nil)
	}
	assert.Contains(t, newStore(t).refuses(io.ErrUnexpectedEOF, asTar, "out", plain[:1100], nil), "extract d/f: invalid archive: it is truncated")
	assert.Contains(t, newStore(t).refuses(io.ErrUnexpectedEOF, asTar, "out", plain[:len(plain)-1024], nil), "left out the end marker")
	assert.Contains(t, newStore(t).refuses(extract.ErrFormat, asTar, "out", gzipped(t, plain)[:20], nil), "truncated")
}

func TestZipCutAfterAZipInside(t *testing.T) {
	inner := string(windowsZip(t, "inner"))
	data := writeZip(t, func(w *zip.Writer) {
		addToZip(t, w, &zip.FileHeader{Name: "lib.jar"}, inner)
		addToZip(t, w, &zip.FileHeader{Name: "more"}, strings.Repeat("x", 500))
	})
	cut := data[:len(inner)+200]
	_, err := zip.NewReader(bytes.NewReader(cut), int64(len(cut)))
	require.NoError(t, err, "archive/zip takes it for the inner zip")

	s := newStore(t)
	assert.Contains(t, s.refuses(extract.ErrFormat, asZip, "out", cut, nil), "truncated")
	assert.Contains(t, s.refuses(extract.ErrFormat, asZip, "out", tarOf(t, "lib.jar = "+inner), nil), "found a tar archive")
	s.accepts(asZip, "out", data, nil)
}

func TestZipShorterThanAHeader(t *testing.T) {
	s := newStore(t)
	s.accepts(asZip, "out", slices.Concat([]byte("PK\x03\x04"), zipOf(t)), nil)
	s.holds("out")
}

func flip(data []byte, at int) []byte {
	data = bytes.Clone(data)
	data[at] ^= 1
	return data
}

// rawZip has one member, with a header and data that need not agree.
func rawZip(t testing.TB, h zip.FileHeader, data string) []byte {
	return writeZip(t, func(w *zip.Writer) {
		h.CompressedSize64 = uint64(len(data))
		f, err := w.CreateRaw(&h)
		require.NoError(t, err)
		put(t, f, data)
	})
}

func TestCorruptOrForeign(t *testing.T) {
	plain, zipped := tarOf(t, "f = content", "g = 2", "h = 3"), zipOf(t, "f = content")
	packed := gzipped(t, plain)
	holed := bytes.Clone(plain)
	clear(holed[1024:2048])
	html := []byte("<!DOCTYPE html>\x1b" + strings.Repeat("x", 600))
	linked := zipOf(t, "l -> target")

	for _, c := range []struct {
		format
		data []byte
		says string
	}{
		{asTar, nil, "expected a tar archive, found empty input"},
		{asTar, gzipped(t, nil), "found empty input"},
		{asTar, zipped, "found a zip archive"},
		{asTar, gzipped(t, packed), "found gzip data"},
		{asTar, html, `found data that starts with "<!DOCTYPE html>\x1b"`},
		{asTar, gzipped(t, html), "<!DOCTYPE"},
		{asTar, []byte("BZh91AY&SY"), "bzip2"},
		{asTar, []byte("\xfd7zXZ\x00\x00"), "xz"},
		{asTar, []byte("\x28\xb5\x2f\xfd\x00"), "zstd"},
		{asTar, flip(plain, 0), "corrupt: archive/tar: invalid tar header"},
		{asTar, flip(plain, 1024), "corrupt"},
		{asTar, flip(packed, len(packed)-8), "gzip: invalid checksum"},
		{asTar, holed, "more data follows"},
		{asTar, slices.Concat(plain, plain), "more data follows"},
		{asTar, slices.Concat(packed, []byte("junk")), "more data follows"},
		{asZip, nil, "expected a zip archive, found empty input"},
		{asZip, plain, "found a tar archive"},
		{asZip, packed, "found gzip data"},
		{asZip, html, "<!DOCTYPE"},
		{asZip, flip(zipped, bytes.Index(zipped, []byte("content"))), "extract f: invalid archive: it is corrupt: zip: checksum error"},
		{asZip, flip(linked, bytes.Index(linked, []byte("target"))), "checksum"},
		{asZip, flip(zipped, 0), "corrupt"},
		{asZip, rawZip(t, zip.FileHeader{Name: "f", UncompressedSize64: 1}, "x"), "checksum"},
		{asZip, rawZip(t, zip.FileHeader{Name: "f", UncompressedSize64: 1, CRC32: 1}, "more than it claims"), "corrupt"},
		{asZip, rawZip(t, zip.FileHeader{Name: "f", UncompressedSize64: 1 << 50, CRC32: 1}, "less"), "truncated"},
		{asZip, rawZip(t, zip.FileHeader{Name: "f", Flags: 1}, ""), "extract f: invalid archive: it is encrypted"},
		{asZip, rawZip(t, zip.FileHeader{Name: "f", Method: 14}, ""), "method 14"},
		{asZip, rawZip(t, zip.FileHeader{Name: `d\`, UncompressedSize64: 1}, "x"), "directory with content"},
	} {
		assert.Contains(t, newStore(t).refuses(extract.ErrFormat, c.format, "out", c.data, withLinks), c.says)
	}
}

// failingAt fails the reads that start at one offset.
type failingAt struct {
	io.ReaderAt
	offset int64
	err    error
}

func (f failingAt) ReadAt(p []byte, off int64) (int, error) {
	if off == f.offset {
		return 0, f.err
	}
	return f.ReaderAt.ReadAt(p, off)
}

func TestReadErrorIsNoFormatError(t *testing.T) {
	s := newStore(t)
	cause := errors.New("the disk is on fire")
	broken := &fs.PathError{Op: "read", Path: s.top, Err: cause}
	check := func(err error) {
		t.Helper()
		require.ErrorIs(t, err, cause)
		assert.NotErrorIs(t, err, extract.ErrFormat)
		assert.NotContains(t, err.Error(), s.top)
	}
	plain := tarOf(t, "f = "+strings.Repeat("x", 2000))
	zipped := zipOf(t, "f = content")
	s.unchanged(func() {
		for _, data := range [][]byte{plain, gzipped(t, plain)} {
			for _, cut := range []int{0, 5, len(data) / 2, len(data)} {
				check(extract.Tar(t.Context(), s.Root, "out", io.MultiReader(bytes.NewReader(data[:cut]), iotest.ErrReader(broken)), nil))
			}
		}
		for _, offset := range []int{0, bytes.Index(zipped, []byte("content")), bytes.Index(zipped, []byte("PK\x01\x02"))} {
			check(extract.Zip(t.Context(), s.Root, "out", failingAt{bytes.NewReader(zipped), int64(offset), broken}, int64(len(zipped)), nil))
		}
		require.ErrorIs(t, extract.Zip(t.Context(), s.Root, "out", bytes.NewReader(zipped), -1, nil), fs.ErrInvalid)
	})
}
