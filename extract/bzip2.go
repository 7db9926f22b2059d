package extract

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"io"
	"strings"
)

// errNoNextStream is what compress/bzip2 returns when it has verified a stream and
// the next two bytes do not start another.
const errNoNextStream = bzip2.StructuralError("bad magic value in continuation file")

// A suffixed is what compress/bzip2 reads: the bytes of r, and then those of suffix.
// That package takes one byte at a time from it, and none before it is needed.
type suffixed struct {
	r       *bufio.Reader
	suffix  string
	used    int    // how much of suffix has been read
	lastTwo uint16 // the two bytes that were read last
}

func (s *suffixed) ReadByte() (b byte, err error) {
	if s.used == 0 {
		b, err = s.r.ReadByte()
	}
	if s.used > 0 || isEnd(err) {
		if s.used == len(s.suffix) {
			return 0, io.ErrUnexpectedEOF
		}
		b, err = s.suffix[s.used], nil
		s.used++
	}
	s.lastTwo = s.lastTwo<<8 | uint16(b)
	return b, err
}

func (s *suffixed) Read(p []byte) (n int, err error) {
	for ; n < len(p); n++ {
		if p[n], err = s.ReadByte(); err != nil {
			break
		}
	}
	return n, err
}

// paddedBzip2 reads bzip2 streams that any number of zeros may follow. The decoder
// looks at two bytes after a stream, and would call a single one a truncation. So
// the input gets two more zeros, and always ends in errNoNextStream.
type paddedBzip2 struct {
	in  *suffixed
	z   io.Reader
	err error
}

func newPaddedBzip2(raw *bufio.Reader) (io.Reader, error) {
	in := &suffixed{r: raw, suffix: "\x00\x00"}
	return &paddedBzip2{in: in, z: bzip2.NewReader(in)}, nil
}

func (b *paddedBzip2) Read(p []byte) (n int, _ error) {
	if b.err != nil {
		return 0, b.err
	}
	n, b.err = b.z.Read(p)
	switch ended := errors.Is(b.err, errNoNextStream); {
	case ended && b.in.lastTwo != 0:
		b.err = errTrailing
	case ended && b.in.used > 0:
		b.err = io.EOF
	case ended:
		b.err = readPadding(b.in.r)
	case b.in.used > 0: // The zeros were taken for a part of a stream.
		n, b.err = 0, io.ErrUnexpectedEOF
	}
	return n, b.err
}

// separator is a bzip2 stream that holds one byte. Its last 10 bytes are its trailer,
// which a decoder reads only after it has put that byte out.
const (
	separator        = "BZh11AY&SY\x77\x4b\xb0\x14\x00\x00\x00\x00\x80\x00\x40\x20\x00\x21\x18\x46\x82\xee\x48\xa7\x0a\x12\x0e\xe9\x76\x02\x80"
	separatorTrailer = 10
)

// bzip2Members decodes the bzip2 members of a zip, one after another.
//
// A decoder takes 3.6 MB even for one byte, and cannot be reset. But it goes on from
// one stream to the next, so all members share one. The separator follows each of them,
// and its byte shows that the member has ended and that its checksum was good.
type bzip2Members struct {
	in    suffixed
	z     io.Reader
	ended bool // the last member was read to its end, so z can go on
}

// open is a zip.Decompressor.
func (b *bzip2Members) open(member io.Reader) io.ReadCloser {
	if b.ended {
		b.in.r.Reset(io.MultiReader(strings.NewReader(separator[b.in.used:]), member))
	} else {
		b.in.r, b.z = bufio.NewReader(member), bzip2.NewReader(&b.in)
	}
	b.in.suffix, b.in.used, b.ended = separator, 0, false
	return io.NopCloser(b)
}

func (b *bzip2Members) Read(p []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	n, err := b.z.Read(p)
	switch {
	case b.in.used == 0:
		return n, err
	case n == 1 && err == nil && b.in.used == len(separator)-separatorTrailer:
		b.ended = true
		return 0, io.EOF
	}
	return 0, io.ErrUnexpectedEOF // The separator was taken for a part of the member.
}
