package extract_test

import (
	"archive/zip"
	"fmt"
	"hash/crc32"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/extract"
)

func TestBzip2Padding(t *testing.T) {
	// The search also finds a stream whose own last byte is zero.
	streams := [][]byte{bzipped(t, tarOf(t, "f = 1"))}
	for i := 0; len(streams) == 1; i++ {
		if packed := bzipped(t, tarOf(t, fmt.Sprint("f = ", i), "f = 1")); packed[len(packed)-1] == 0 {
			streams = append(streams, packed)
		}
	}
	for _, packed := range streams {
		for zeros := range 5 {
			s := newStore(t)
			s.accepts(asTar, "out", slices.Concat(packed, make([]byte, zeros)), nil)
			s.holds("out", "f = 1")
		}
		for _, tail := range (list{"x", "x\x00", "\x00x", "\x00\x00x", "B", "BZ", "BZh9"}) {
			newStore(t).refuses(extract.ErrFormat, asTar, "out", slices.Concat(packed, []byte(tail)), nil)
		}
		for cut := 1; cut < 20; cut++ {
			assert.Contains(t, newStore(t).refuses(extract.ErrFormat, asTar, "out", packed[:len(packed)-cut], nil), "truncated")
		}
	}
}

// bzipZip has a member for each pair of content and its compressed form.
func bzipZip(t *testing.T, pairs ...string) []byte {
	return writeZip(t, func(w *zip.Writer) {
		for i := 0; i < len(pairs); i += 2 {
			f, err := w.CreateRaw(&zip.FileHeader{
				Name: fmt.Sprint(i / 2), Method: 12, CRC32: crc32.ChecksumIEEE([]byte(pairs[i])),
				UncompressedSize64: uint64(len(pairs[i])), CompressedSize64: uint64(len(pairs[i+1])),
			})
			require.NoError(t, err)
			put(t, f, pairs[i+1])
		}
	})
}

func TestBzip2MembersStayApart(t *testing.T) {
	pack := func(content string) string { return string(bzipped(t, []byte(content))) }
	big, s := strings.Repeat("0123456789", 100_000), newStore(t)
	data := bzipZip(t, "x", pack("x"), "", pack(""), big, pack(big), "ab", pack("a")+pack("b"), "excluded", pack("excluded"), "xx", pack("xx"))
	s.accepts(asZip, "out", data, excluding(extract.Options{}, "4"))
	s.holds("out", "0 = x", "1", "2 = "+big, "3 = ab", "5 = xx")

	whole := pack("abc")
	bad := list{whole + "\x00", whole + "junk", whole + "BZ", whole + "BZh9", whole + whole, string(flip([]byte(whole), len(whole)-3))}
	for cut := range len(whole) {
		bad = append(bad, whole[:cut])
	}
	for _, packed := range bad {
		assert.Contains(t, s.refuses(extract.ErrFormat, asZip, "bad", bzipZip(t, "x", pack("x"), "abc", packed, "abc", whole), nil), "extract 1: ")
	}
}

func TestBzip2MembersShareMemory(t *testing.T) {
	const members = 2000
	s, data := newStore(t), bzipZip(t, slices.Repeat(list{"x", string(bzipped(t, []byte("x")))}, members)...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	require.NoError(t, asZip.unpack(t.Context(), s.Root, "out", data, &extract.Options{Exclude: func(string) bool { return true }}))
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16<<20))
}
