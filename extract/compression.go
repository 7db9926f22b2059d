package extract

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sniff"
)

var errTrailing = fault.Because(ErrFormat, "more data follows its end")

// decompressors holds a reader for each compression. It reaches its end only after a
// good checksum.
//
// Both formats let streams follow one another. bsdtar pads the last stream with
// zeros, which the standard library's readers would take for a corrupt stream.
var decompressors = map[sniff.Format]func(raw *bufio.Reader) (io.Reader, error){
	sniff.Gzip:  newPaddedGzip,
	sniff.Bzip2: newPaddedBzip2,
}

func newPaddedGzip(raw *bufio.Reader) (io.Reader, error) {
	z, err := gzip.NewReader(raw)
	if err != nil {
		return nil, err
	}
	z.Multistream(false)
	return &paddedGzip{raw: raw, z: z}, nil
}

type paddedGzip struct {
	raw *bufio.Reader
	z   *gzip.Reader
	err error
}

func (g *paddedGzip) Read(p []byte) (n int, _ error) {
	for n == 0 && g.err == nil {
		if n, g.err = g.z.Read(p); isEnd(g.err) {
			g.err = g.nextStream()
		}
	}
	if n > 0 {
		return n, nil
	}
	return 0, g.err
}

func (g *paddedGzip) nextStream() error {
	if next, _ := g.raw.Peek(1); string(next) != "\x1f" {
		return readPadding(g.raw)
	}
	defer g.z.Multistream(false)
	return g.z.Reset(g.raw)
}

// readPadding reads r to its end, and returns io.EOF if it held only zeros.
func readPadding(r io.Reader) error {
	buf := make([]byte, 4096)
	for total := 0; total <= headerBytes; {
		n, err := r.Read(buf)
		if !allZero(buf[:n]) {
			return errTrailing
		}
		if err != nil {
			return err
		}
		total += n
	}
	return errHeaders
}

func allZero(data []byte) bool { return bytes.Count(data, []byte{0}) == len(data) }
