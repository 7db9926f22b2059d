package extract

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/containment/containment/internal/fault"
)

// GNU tar's types for a volume label, and for a directory in an incremental dump.
const typeLabel, typeDumpDir = 'V', 'D'

var (
	errTrailing = fault.Because(ErrFormat, "more data follows its end")
	errNoEnd    = fault.Wrap(fault.Because(ErrFormat, "it is truncated, or its writer left out the end marker"), io.ErrUnexpectedEOF)
)

func readTar(in *input, yield func(*member) bool) error {
	r := bufio.NewReaderSize(in, bufferSize)
	if magic, _ := r.Peek(len(gzipMagic)); string(magic) == gzipMagic {
		z, err := gzip.NewReader(r)
		if err != nil {
			return in.blame(err)
		}
		z.Multistream(false)
		r = bufio.NewReader(&gunzip{raw: r, z: z})
	}
	head, err := r.Peek(headSize)
	if in.failed != nil || err != nil && !errors.Is(err, io.EOF) {
		return in.blame(errors.Join(err, in.failed))
	}
	head = bytes.Clone(head)

	stream := &tarStream{r: r, allowance: headerBytes}
	tr := tar.NewReader(stream)
	for first := true; ; first = false {
		stream.metered = true
		h, err := tr.Next()
		switch {
		case err == io.EOF && !stream.ended: //nolint:errorlint // Only the bare value is the end.
			// A gzip checksum is still to come. And zeroed blocks in the middle of an
			// archive look like its end.
			return in.blame(onlyZeros(stream))
		case err == nil, errors.Is(err, tar.ErrInsecurePath): // Names are judged later.
		case first && in.failed == nil && recognize(head) != aTar && (errors.Is(err, tar.ErrHeader) || len(head) < headSize):
			return otherFormat(aTar, head)
		case err == io.EOF: //nolint:errorlint // As above.
			return in.blame(errNoEnd)
		default:
			return in.blame(err)
		}
		if h.Typeflag == tar.TypeXGlobalHeader || h.Typeflag == typeLabel {
			continue
		}
		stream.metered = false
		stream.allowance += headerBytesEach
		if !yield(tarMember(h, body{in, tr})) {
			return nil
		}
	}
}

func tarMember(h *tar.Header, content io.Reader) *member {
	m := &member{
		name: h.Name, path: h.Name, target: h.Linkname,
		perm: fs.FileMode(h.Mode) & fs.ModePerm, mtime: h.ModTime,
		body: content, size: h.Size,
	}
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		if strings.HasSuffix(h.Name, "/") {
			m.kind = directory
		}
		m.sparse = h.Typeflag == tar.TypeGNUSparse || h.PAXRecords["GNU.sparse.major"] != "" || h.PAXRecords["GNU.sparse.size"] != ""
	case tar.TypeDir, typeDumpDir:
		m.kind = directory
	case tar.TypeSymlink:
		m.kind = symlink
	case tar.TypeLink:
		m.kind = hardLink
	case tar.TypeChar, tar.TypeBlock:
		m.refusal = special(fs.ModeDevice)
	case tar.TypeFifo:
		m.refusal = special(fs.ModeNamedPipe)
	default:
		m.refusal = fault.Because(ErrFormat, fmt.Sprintf("unsupported member type %+q", h.Typeflag))
	}
	return m
}

// tarStream is what archive/tar reads. That package takes the end of the input
// for the end of the archive, and reads any number of headers for one member.
type tarStream struct {
	r         io.Reader
	ended     bool // a read found nothing more
	metered   bool // what is read is not the content of a file
	allowance int64
}

func (s *tarStream) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	s.ended = n == 0 && errors.Is(err, io.EOF)
	if s.metered {
		if s.allowance -= int64(n); s.allowance < 0 {
			return 0, errHeaders
		}
	}
	return n, err
}

// gunzip reads gzip streams that follow one another. Unlike compress/gzip, it
// accepts the zeros with which bsdtar pads the last one.
type gunzip struct {
	raw *bufio.Reader
	z   *gzip.Reader
	err error
}

func (g *gunzip) Read(p []byte) (n int, _ error) {
	for n == 0 && g.err == nil {
		if n, g.err = g.z.Read(p); errors.Is(g.err, io.EOF) {
			g.err = g.next()
		}
	}
	if n > 0 {
		return n, nil
	}
	return 0, g.err
}

func (g *gunzip) next() error {
	b, err := g.raw.Peek(1)
	switch {
	case err != nil:
		return err
	case b[0] == gzipMagic[0]:
		defer g.z.Multistream(false)
		return g.z.Reset(g.raw)
	}
	if err := onlyZeros(io.LimitReader(g.raw, headerBytes)); err != nil {
		return err
	}
	if _, err = g.raw.Peek(1); err == nil {
		return errHeaders
	}
	return err
}

// onlyZeros reads r to its end.
func onlyZeros(r io.Reader) error {
	buf := make([]byte, 4096)
	for {
		n, err := r.Read(buf)
		switch {
		case !allZero(buf[:n]):
			return errTrailing
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

func allZero(data []byte) bool { return bytes.Count(data, []byte{0}) == len(data) }
