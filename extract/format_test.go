package extract_test

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"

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
			if cut == len(plain)-512 {
				continue // One block of zeros is an end marker.
			}
			assert.Regexp(t, "truncated|expected a", s.refuses(extract.ErrFormat, c.format, "out", c.data[:cut], nil), cut)
		}
		s.refuses(extract.ErrFormat, c.format, "out", c.data[:len(c.data)-1], nil)
		s.accepts(c.format, "out", c.data, nil)
	}
	assert.Contains(t, newStore(t).refuses(io.ErrUnexpectedEOF, asTar, "out", plain[:1100], nil), "extract d/f: invalid archive: it is truncated")
	assert.Contains(t, newStore(t).refuses(io.ErrUnexpectedEOF, asTar, "out", plain[:len(plain)-1024], nil), "left out the end marker")
	assert.Contains(t, newStore(t).refuses(extract.ErrFormat, asTar, "out", gzipped(t, plain)[:20], nil), "truncated")
}

// androidPadding is a local header with no name and no data, which is in no directory.
func androidPadding(extra byte) string {
	return "PK\x03\x04" + string(make([]byte, 24)) + string([]byte{extra, 0}) + string(make([]byte, extra))
}

func TestZipCutAfterAZipInside(t *testing.T) {
	inner := string(windowsZip(t, "inner", "inner2"))
	for _, prefix := range (list{"", androidPadding(20), androidPadding(0) + androidPadding(99), "#!/bin/sh\n", "MZ PK\x03\x04" + strings.Repeat("x", 300_000)}) {
		for _, method := range []uint16{zip.Store, zip.Deflate} {
			data := append([]byte(prefix), writeZip(t, func(w *zip.Writer) {
				w.SetOffset(int64(len(prefix)))
				// Deflate copies what it cannot compress, as it does here at level zero.
				w.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, 0) })
				addToZip(t, w, &zip.FileHeader{Name: "first"}, "1")
				addToZip(t, w, &zip.FileHeader{Name: "lib.jar", Method: method}, inner)
				addToZip(t, w, &zip.FileHeader{Name: "more"}, strings.Repeat("x", 500))
			})...)
			cut := data[:len(prefix)+len(inner)+300]
			_, err := zip.NewReader(bytes.NewReader(cut), int64(len(cut)))
			require.NoError(t, err, "archive/zip takes it for the inner zip")

			s := newStore(t)
			assert.Contains(t, s.refuses(extract.ErrFormat, asZip, "out", cut, nil), "truncated")
			s.accepts(asZip, "out", data, nil)
			assert.EqualValues(t, len(inner), s.info("out/lib.jar").Size())
		}
	}
	assert.Contains(t, newStore(t).refuses(extract.ErrFormat, asZip, "out", tarOf(t, "lib.jar = "+inner), nil), "found a tar archive")
}

func TestZipCutAfterAZipappInside(t *testing.T) {
	const script = "#!/bin/sh\n"
	for _, stub := range (list{script, strings.Repeat("P", 300_000)}) {
		inner := stub + string(zipOf(t, "inner"))
		sized := rawZip(t, zip.FileHeader{Name: "app", UncompressedSize64: uint64(len(inner)), CRC32: crc32.ChecksumIEEE([]byte(inner))}, inner)
		for _, outer := range []string{string(sized), string(zipOf(t, "first = 1", "app = "+inner))} {
			s, data := newStore(t), script+outer
			s.refuses(extract.ErrFormat, asZip, "out", []byte(data[:strings.Index(data, inner)+len(inner)]), nil)
			s.accepts(asZip, "out", []byte(data), nil)
			assert.EqualValues(t, len(inner), s.info("out/app").Size())

			// A prefix may hold a whole zip of its own, or a mere signature.
			s.accepts(asZip, "last", slices.Concat([]byte(data+"PK\x03\x04"+strings.Repeat("x", 40)), zipOf(t, "f")), nil)
			s.holds("last", "f")
		}
	}
}

func TestTarEndings(t *testing.T) {
	whole, zeros := tarOf(t, "f = 1", "g = "+string(make([]byte, 1024))), func(n int) []byte { return make([]byte, n) }
	bare, junk := whole[:len(whole)-1024], bytes.Repeat([]byte("stale"), 3000)
	room := 10240 - len(whole)
	for name, c := range map[string]struct {
		data              []byte
		plain, compressed bool // whether it is accepted in that form
	}{
		"one zero block":              {slices.Concat(bare, zeros(512)), true, true},
		"no marker":                   {bare, false, true},
		"cut in content":              {bare[:len(bare)-512], false, false},
		"cut in padding":              {bare[:600], false, false},
		"cut in a header":             {bare[:1100], false, false},
		"long name and no member":     {slices.Concat(bare, tarOf(t, long)[:1024]), false, false},
		"stale record":                {slices.Concat(whole, junk[:room]), true, true},
		"stale record, then zeros":    {slices.Concat(whole, junk[:room], zeros(10240)), true, true},
		"a few stale bytes":           {slices.Concat(whole, junk[:5]), true, true},
		"stale headers":               {slices.Concat(whole, bare[:1024], junk[:room-1024]), true, true},
		"data beyond the record":      {slices.Concat(whole, junk[:room+1]), false, false},
		"data after one zero block":   {slices.Concat(bare, zeros(512), junk[:512]), false, false},
		"data after no members":       {slices.Concat(zeros(1024), junk[:512]), false, false},
		"two archives":                {slices.Concat(whole, whole), false, false},
		"two that fill a record":      {slices.Concat(whole, whole, zeros(room-len(whole))), false, false},
		"two, a marker in the next":   {slices.Concat(whole, tarOf(t, "h = "+string(junk[:room-512]))), false, false},
		"two, zeros in the next":      {slices.Concat(whole, tarOf(t, "h = "+string(junk[:room-512])+string(zeros(600)))), false, false},
		"two, the first padded":       {slices.Concat(whole, zeros(room), whole), false, false},
		"two, the second compressed":  {slices.Concat(whole, gzipped(t, whole)), false, false},
		"two, the second with no end": {slices.Concat(whole, bare[:1024]), false, false},
	} {
		t.Run(name, func(t *testing.T) {
			check := func(data []byte, accepted bool) {
				if s := newStore(t); accepted {
					s.accepts(asTar, "out", data, nil)
					s.holds("out", "f = 1", "g = "+string(zeros(1024)))
				} else {
					s.refuses(extract.ErrFormat, asTar, "out", data, nil)
				}
			}
			check(c.data, c.plain)
			packed := gzipped(t, c.data)
			check(packed, c.compressed)
			check(packed[:len(packed)-8], false)
			check(flip(packed, len(packed)-8), false)
		})
	}
}

func TestBzip2(t *testing.T) {
	data := tarOf(t, "f = 1", "g = 2")
	packed := bzipped(t, data)
	for _, good := range [][]byte{
		packed, bzipped(t, data[:len(data)-1024]), slices.Concat(packed, make([]byte, 10240)),
		slices.Concat(bzipped(t, data[:700]), bzipped(t, nil), bzipped(t, data[700:])),
	} {
		s := newStore(t)
		s.accepts(asTar, "out", good, nil)
		s.holds("out", "f = 1", "g = 2")
	}
	for _, bad := range [][]byte{
		packed[:len(packed)-1], packed[:len(packed)-10], flip(packed, len(packed)-2), flip(packed, 50),
		slices.Concat(packed, []byte("xx")), slices.Concat(packed, packed),
	} {
		newStore(t).refuses(extract.ErrFormat, asTar, "out", bad, nil)
	}
}

func TestFirstNameLooksLikeASignature(t *testing.T) {
	for _, name := range (list{"BZh91AY&SY", "07070", "LZIP"}) {
		s := newStore(t)
		s.accepts(asTar, "out", tarOf(t, name), nil)
		s.holds("out", name)
	}
}

func TestPaxGlobalHeader(t *testing.T) {
	for record, accepted := range map[string]bool{
		"path=other": false, "size=10000": false, "linkpath=x": false, "GNU.sparse.name=x": false, "mtime=junk": false,
		"comment=ab": true, "uname=someone": true,
	} {
		text := fmt.Sprintf("%d %s\n", len(record)+4, record)
		data := slices.Concat(retype(tarOf(t, "global = "+text)[:1024], 'g'), tarOf(t, "f"))
		if s := newStore(t); accepted {
			s.accepts(asTar, "out", data, nil)
			s.holds("out", "f")
		} else {
			assert.Contains(t, s.refuses(extract.ErrFormat, asTar, "out", data, nil), "pax global header")
		}
	}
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
		{asTar, []byte("BZh91AY&SY"), "truncated"},
		{asTar, []byte("\xfd7zXZ\x00\x00"), "found xz data; wrap the reader in a decompressor"},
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
		{asZip, rawZip(t, zip.FileHeader{Name: "f", Method: 14}, ""), "method 14 (LZMA)"},
		{asZip, rawZip(t, zip.FileHeader{Name: "f", Method: 9}, ""), "(Deflate64)"},
		{asZip, rawZip(t, zip.FileHeader{Name: "f", Method: 12}, "junk"), "corrupt: bzip2"},
		{asZip, slices.Concat(html, zipOf(t)), "<!DOCTYPE"},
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
	plain, zipped := tarOf(t, "f = "+strings.Repeat("x", 2000)), zipOf(t, "f = content")
	for cause, status := range map[error]int{
		errNo: 500, fs.ErrNotExist: 500, fs.ErrPermission: 500, fs.ErrExist: 500, io.EOF: 500, io.ErrUnexpectedEOF: 500, fs.ErrInvalid: 400,
	} {
		broken := &fs.PathError{Op: "read", Path: s.top, Err: cause}
		check := func(err error) {
			t.Helper()
			require.ErrorIs(t, err, broken)
			assert.Equal(t, status, containment.HTTPStatus(err), "%v", err)
			assert.NotErrorIs(t, err, extract.ErrFormat)
			assert.NotContains(t, err.Error(), s.top)
		}
		s.unchanged(func() {
			for _, data := range [][]byte{plain, plain[:len(plain)-512], gzipped(t, plain), gzipped(t, plain[:len(plain)-1024])} {
				for _, cut := range []int{0, 5, len(data) / 2, len(data)} {
					// After its failure, this reader claims to have ended.
					r := io.MultiReader(bytes.NewReader(data[:cut]), &failingOnce{broken})
					check(extract.Tar(t.Context(), s.Root, "out", r, nil))
				}
			}
			for _, offset := range []int{0, bytes.Index(zipped, []byte("content")), bytes.Index(zipped, []byte("PK\x01\x02"))} {
				check(extract.Zip(t.Context(), s.Root, "out", failingAt{bytes.NewReader(zipped), int64(offset), broken}, int64(len(zipped)), nil))
			}
		})
	}
	require.ErrorIs(t, extract.Zip(t.Context(), s.Root, "out", bytes.NewReader(zipped), -1, nil), fs.ErrInvalid)
}

type failingOnce struct{ err error }

func (f *failingOnce) Read([]byte) (int, error) {
	err := f.err
	f.err = io.EOF
	return 0, err
}

// The body of a request that was cut short ends like this.
func TestUploadCutShort(t *testing.T) {
	s, data := newStore(t), tarOf(t, "f")
	s.unchanged(func() {
		err := extract.Tar(t.Context(), s.Root, "out", io.MultiReader(bytes.NewReader(data[:1024]), &failingOnce{io.ErrUnexpectedEOF}), nil)
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.Equal(t, 400, containment.HTTPStatus(err))
	})
}

type stalled struct{}

func (stalled) Read([]byte) (int, error) { return 0, nil }

func TestReaderThatMakesNoProgress(t *testing.T) {
	s, data := newStore(t), tarOf(t, "f = content")
	errs := []error{extract.Zip(t.Context(), s.Root, "out", failingAt{}, 100, nil)}
	for _, cut := range []int{0, 515, 1024, len(data)} {
		errs = append(errs, extract.Tar(t.Context(), s.Root, "out", io.MultiReader(bytes.NewReader(data[:cut]), stalled{}), nil))
	}
	for _, err := range errs {
		require.ErrorIs(t, err, io.ErrNoProgress)
		assert.Equal(t, 500, containment.HTTPStatus(err))
	}
}

func TestZip64LocatorWithoutDisks(t *testing.T) {
	plain, le := zipOf(t, "f = 1"), binary.LittleEndian
	end, start := len(plain)-22, bytes.Index(plain, []byte("PK\x01\x02"))
	data := le.AppendUint64(append(plain[:end:end], "PK\x06\x06"...), 44)
	data = append(data, "\x2d\x00\x2d\x00\x00\x00\x00\x00\x00\x00\x00\x00"...)
	for _, number := range []int{1, 1, end - start, start} {
		data = le.AppendUint64(data, uint64(number))
	}
	data = le.AppendUint64(append(data, "PK\x06\x07\x00\x00\x00\x00"...), uint64(end))
	withDisks := func(n uint32) []byte {
		return append(le.AppendUint32(slices.Clone(data), n), "PK\x05\x06\x00\x00\x00\x00"+strings.Repeat("\xff", 12)+"\x00\x00"...)
	}
	for disks := range uint32(2) {
		s := newStore(t)
		s.accepts(asZip, "out", withDisks(disks), nil)
		s.holds("out", "f = 1")
	}
	s := newStore(t)
	s.refuses(extract.ErrFormat, asZip, "out", withDisks(2), nil)

	// Content that looks like a locator stays as it is.
	content := "PK\x06\x07" + string(make([]byte, 16))
	s.accepts(asZip, "out", zipOf(t, "f = "+content), nil)
	s.holds("out", "f = "+content)
}
