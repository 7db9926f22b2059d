package extract

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sniff"
)

const (
	// A tar is a series of blocks, which most writers put out a record at a time.
	blockSize  = 512
	recordSize = 20 * blockSize

	// These are GNU tar's types for a volume label, and for a directory in an
	// incremental dump.
	typeLabel, typeDumpDir = 'V', 'D'

	modeSticky = 0o1000
)

var (
	errNoEnd  = fault.Wrap(fault.Because(ErrFormat, "it is truncated, or its writer left out the end marker"), io.ErrUnexpectedEOF)
	errGlobal = fault.Because(ErrFormat, "a pax global header is malformed, or sets the name, target or size of every member")
)

func readTar(in *input, o *Options, yield func(*member) bool) error {
	r := bufio.NewReaderSize(in, bufferSize)
	head, _ := r.Peek(sniff.HeadSize) // An error comes again at the next read.
	open, compressed := decompressors[sniff.Detect(head)]
	if compressed {
		z := readAhead(r, open)
		defer z.stop()
		r = bufio.NewReader(z)
	}
	head, err := r.Peek(sniff.HeadSize)
	if err != nil && !isEnd(err) {
		return in.explain(err)
	}
	if sniff.Detect(head) != sniff.Tar && (len(head) < blockSize || !allZero(head)) {
		return otherFormat(sniff.Tar, head)
	}
	stream := &tarStream{r: r, checksummed: compressed, allowance: headerBytes}
	return in.explain(stream.readMembers(in, o, yield))
}

// tarStream is what archive/tar reads. It makes up for two things in that
// package, which takes the end of the input for the end of the archive, and reads
// any number of headers for one member.
type tarStream struct {
	r           *bufio.Reader
	checksummed bool // r is a decompressor, which fails if its input was cut short
	offset      int64

	inContent bool  // MaxBytes limits what is being read
	allowance int64 // for everything else
}

func (s *tarStream) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	s.offset += int64(n)
	if !s.inContent {
		if s.allowance -= int64(n); s.allowance < 0 {
			return 0, errHeaders
		}
	}
	return n, err
}

func (s *tarStream) readMembers(in *input, o *Options, yield func(*member) bool) error {
	tr := tar.NewReader(s)
	content := io.Reader(body{in, tr})
	for seen := (readings{}); ; {
		if ended, err := s.readEnd(); ended {
			return err
		}
		h, err := tr.Next()
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) { // Names are judged later.
			return err
		}
		if h.Typeflag == tar.TypeXGlobalHeader && !isHarmlessGlobal(h) {
			return errGlobal
		}
		unread := h.Size > 0
		if h.Typeflag != tar.TypeXGlobalHeader && h.Typeflag != typeLabel {
			m := tarMember(h, content, o)
			if m.refusal == nil && o.DecodeName != nil {
				m.refusal = seen.check(m)
			}
			s.inContent, s.allowance = true, s.allowance+headerBytesEach
			if !yield(m) {
				return nil
			}
			s.inContent, unread = false, unread && m.kind != regular
		}
		if unread {
			if err := s.discard(tr); err != nil {
				return err
			}
		}
	}
}

// discard reads content that is no file's, such as the listing of a directory in
// an incremental dump. Holes are refused, since no read would count them.
func (s *tarStream) discard(content io.Reader) error {
	start := s.offset
	n, err := io.Copy(io.Discard, io.LimitReader(content, s.allowance+1))
	if err == nil && n > s.offset-start {
		return errHeaders
	}
	return err
}

// readEnd reports whether the archive ends after the member that was just read. If
// so, it reads the rest of the input and returns what is wrong with that.
//
// The end marker is two blocks of zeros. Some writers put out one, and some none.
func (s *tarStream) readEnd() (ended bool, err error) {
	padding := int(-s.offset & (blockSize - 1))
	next, err := s.r.Peek(padding + blockSize)
	switch {
	case isEnd(err) && len(next) == padding && s.checksummed:
		return true, nil
	case isEnd(err) && len(next) == padding:
		return true, errNoEnd
	case err != nil:
		return true, err
	case !allZero(next[padding:]):
		return false, nil
	}

	// Take the marker and the rest of the record in which it ends.
	marker := int64(padding + 2*blockSize)
	toRecordEnd := (recordSize - (s.offset+marker)%recordSize) % recordSize
	hadMembers := s.offset > 0
	rest, err := io.ReadAll(io.LimitReader(s, marker+toRecordEnd))
	_, beyond := s.r.Peek(1) // An error comes again at the next read.
	endsWithRecord := int64(len(rest)) == marker+toRecordEnd && isEnd(beyond)
	switch rest = rest[min(len(rest), padding+blockSize):]; {
	case err != nil:
		return true, err
	case len(rest) > 0 && len(rest) < blockSize:
		return true, errTruncated
	case allZero(rest):
	case !hadMembers, !allZero(rest[:blockSize]), !isStale(rest[blockSize:], endsWithRecord):
		return true, errTrailing
	}
	if err := readPadding(s); !isEnd(err) {
		return true, err
	}
	return true, nil
}

// isStale reports whether tail, which follows the end marker, can be what a writer
// left in its buffer. endsWithRecord says that the tail fills its record, and that
// the input ends there.
//
// The alternative is more members, which must not be dropped: a second archive, or
// the rest of this one after blocks that were zeroed. A buffer can hold headers of
// the record before, but then it fills the record, and no end marker comes in or
// after it.
func isStale(tail []byte, endsWithRecord bool) bool {
	if endsWithRecord && len(tail) > 0 && !allZero(tail[len(tail)-blockSize:]) {
		return true
	}
	for block := range slices.Chunk(tail, blockSize) {
		if sniff.Detect(block) != sniff.Unknown {
			return false
		}
	}
	return true
}

// isHarmlessGlobal reports whether a pax global header can be ignored, as
// archive/tar ignores it. Other programs apply it to all later members, and so
// would see other names or other content.
func isHarmlessGlobal(h *tar.Header) bool {
	for key, value := range h.PAXRecords {
		if value != "" && (key == "path" || key == "linkpath" || key == "size" || strings.HasPrefix(key, "GNU.sparse.")) {
			return false
		}
	}
	return h.PAXRecords != nil // archive/tar drops all records if one is malformed.
}

func tarMember(h *tar.Header, content io.Reader, o *Options) *member {
	m := &member{
		name: h.Name, target: h.Linkname,
		mode: fs.FileMode(h.Mode) & fs.ModePerm, mtime: h.ModTime,
		body: content, size: h.Size,
	}
	m.path, m.refusal = o.decode(h.Name, false)
	if h.Mode&modeSticky != 0 {
		m.mode |= fs.ModeSticky
	}
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		if strings.HasSuffix(m.path, "/") {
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
		m.unsupported = special(fs.ModeDevice)
	case tar.TypeFifo:
		m.unsupported = special(fs.ModeNamedPipe)
	default:
		m.unsupported = fault.Because(ErrFormat, fmt.Sprintf("unsupported member type %+q", h.Typeflag))
	}
	if m.refusal == nil && (m.kind == symlink || m.kind == hardLink) {
		m.refusal = m.decodeTarget(o)
	}
	return m
}
