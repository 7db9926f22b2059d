package extract

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
)

// From PKWARE's APPNOTE.
const (
	hostFAT, hostUnix, hostHPFS, hostNTFS, hostVFAT, hostDarwin = 0, 3, 6, 10, 14, 19
	hostInfoZipNTFS                                             = 11

	flagEncrypted, flagUTF8 = 0x1, 0x800
	dosReadOnly             = 0x1
	extraUnicodePath        = 0x7075
	directoryMagic          = "PK\x01\x02"
	localHeaderSize         = 30

	// tailSize is more than archive/zip reads while it looks for the directory.
	tailSize = 128 << 10
)

var (
	errNoDirectory = fault.Because(ErrFormat, "it is truncated or corrupt: its central directory cannot be read")
	errEncrypted   = fault.Because(ErrFormat, "it is encrypted")
	errOnWindows   = fault.Because(containment.ErrEscapes, `the name is absolute or has a ".." component on Windows`)

	le = binary.LittleEndian
)

func readZip(in *input, size int64, maxEntries int, yield func(*member) bool) error {
	if size < 0 {
		return fault.Because(fs.ErrInvalid, "the size is negative")
	}
	head := make([]byte, min(size, headSize))
	if n, err := in.ReadAt(head, 0); n < len(head) {
		return in.blame(err)
	}
	// archive/zip reads from the end, where another archive may hold a zip.
	found := recognize(head)
	if found != aZip && found != "" {
		return otherFormat(aZip, head)
	}

	// The directory is read into memory before anything else can be counted.
	entries := min(int64(maxEntries), size)
	file := &zipFile{in: in, allowance: headerBytes + 256*min(entries, math.MaxInt32), spent: errHeaders, maxEntries: maxEntries}
	zr, err := zip.NewReader(file, size)
	switch {
	case in.failed != nil:
		return in.failed
	case zr == nil && found == "":
		return otherFormat(aZip, head)
	case zr == nil:
		return errNoDirectory
	case err != nil && !errors.Is(err, zip.ErrInsecurePath): // Names are judged later.
		return in.blame(err)
	case len(zr.File)-1 > maxEntries: // One may be the destination itself.
		return tooManyEntries(maxEntries)
	}

	// Members that share their data could have it inflated any number of times,
	// even to nothing.
	*file = zipFile{in: in, allowance: 2*min(size, math.MaxInt64/4) + tailSize, spent: errOverlap}
	if !listsFirstMember(zr, head) {
		return in.blame(errNoDirectory)
	}
	for _, f := range zr.File {
		if !yieldZipMember(in, f, yield) {
			break
		}
	}
	return nil
}

// zipFile is what archive/zip reads.
type zipFile struct {
	in        *input
	allowance int64
	spent     error // for when the allowance is

	maxEntries int // set while the directory is read
	records    int
}

func (z *zipFile) ReadAt(p []byte, off int64) (int, error) {
	n, err := z.in.ReadAt(p, off)
	if z.allowance -= int64(n); z.allowance < 0 {
		return 0, z.in.note(z.spent)
	}
	if z.maxEntries > 0 {
		// An estimate, which the tail may have raised. The exact count comes later.
		z.records += bytes.Count(p[:n], []byte(directoryMagic))
		if z.records-tailSize/len(directoryMagic) > z.maxEntries {
			return 0, z.in.note(tooManyEntries(z.maxEntries))
		}
	}
	return n, err
}

// listsFirstMember reports whether the directory knows the member with which the
// input starts. If a zip is cut after a zip inside it, the inner directory is
// found.
func listsFirstMember(zr *zip.Reader, head []byte) bool {
	if len(head) < localHeaderSize || !bytes.HasPrefix(head, []byte(zipMagic)) {
		return true
	}
	first := localHeaderSize + int64(le.Uint16(head[26:])) + int64(le.Uint16(head[28:]))
	return slices.ContainsFunc(zr.File, func(f *zip.File) bool {
		offset, err := f.DataOffset()
		return err == nil && offset == first
	})
}

func yieldZipMember(in *input, f *zip.File, yield func(*member) bool) bool {
	m := zipMember(&f.FileHeader)
	if m.refusal != nil || m.kind == directory {
		return yield(m)
	}
	content, err := f.Open()
	if err != nil {
		m.refusal = in.blame(err)
		if errors.Is(err, zip.ErrAlgorithm) {
			m.refusal = fault.Because(ErrFormat, fmt.Sprintf("compression method %d is not supported, only Store and Deflate", f.Method))
		}
		return yield(m)
	}
	defer func() { _ = content.Close() }()
	m.body = body{in, content}
	if f.CRC32 == 0 {
		m.body = body{in, &zeroSum{r: content}}
	}
	if m.kind == symlink {
		var target []byte
		target, m.refusal = io.ReadAll(io.LimitReader(m.body, maxText+1))
		m.target = string(target)
	}
	return yield(m)
}

// zeroSum checks content whose checksum is zero, which archive/zip does not.
type zeroSum struct {
	r   io.Reader
	sum uint32
}

func (z *zeroSum) Read(p []byte) (int, error) {
	n, err := z.r.Read(p)
	if z.sum = crc32.Update(z.sum, crc32.IEEETable, p[:n]); errors.Is(err, io.EOF) && z.sum != 0 {
		err = zip.ErrChecksum
	}
	return n, err
}

func zipMember(h *zip.FileHeader) *member {
	name := zipName(h)
	m := &member{name: name, path: name, mtime: zipTime(h), size: int64(min(h.UncompressedSize64, math.MaxInt64))}
	onWindows := strings.ReplaceAll(name, `\`, "/")
	host := h.CreatorVersion >> 8
	switch host {
	case hostFAT, hostHPFS, hostNTFS, hostInfoZipNTFS, hostVFAT:
		// In Shift JIS and its like, a backslash may be half of a character.
		if utf8.ValidString(name) || !strings.Contains(name, "/") {
			m.path = onWindows
		}
	}

	mode := h.Mode()
	switch {
	case mode&fs.ModeSymlink != 0:
		m.kind = symlink
	case mode.Type()&^fs.ModeDir != 0:
		m.refusal = special(mode)
	case strings.HasSuffix(m.path, "/"), mode.IsDir() && m.size == 0:
		m.kind = directory
	}
	m.perm = mode.Perm()
	if host != hostUnix && host != hostDarwin || h.ExternalAttrs>>16 == 0 {
		m.perm, m.umasked = 0o666, true
		if m.kind == directory {
			m.perm = 0o777
		}
		if h.ExternalAttrs&dosReadOnly != 0 {
			m.perm &^= 0o222
		}
	}

	switch {
	case onWindows != name && (onWindows[0] == '/' || strings.Contains("/"+onWindows+"/", "/../")), hasDrive(onWindows):
		m.refusal = errOnWindows
	case h.Flags&flagEncrypted != 0:
		m.refusal = errEncrypted
	case m.kind == directory && m.size != 0:
		m.refusal = fault.Because(ErrFormat, "it is a directory with content")
	}
	return m
}

func hasDrive(path string) bool {
	return len(path) > 2 && path[1:3] == ":/" && 'a' <= path[0]|0x20 && path[0]|0x20 <= 'z'
}

// zipName prefers the UTF-8 name that Windows archivers put beside one in a
// local code page, as unzip does.
func zipName(h *zip.FileHeader) string {
	for extra := h.Extra; len(extra) >= 4 && h.Flags&flagUTF8 == 0; {
		tag, end := le.Uint16(extra), 4+int(le.Uint16(extra[2:]))
		if end > len(extra) {
			break
		}
		// A version, the checksum of the name that it stands for, and the name.
		field := extra[4:end]
		if tag == extraUnicodePath && len(field) > 5 && field[0] == 1 && le.Uint32(field[1:]) == crc32.ChecksumIEEE([]byte(h.Name)) {
			return string(field[5:])
		}
		extra = extra[end:]
	}
	return h.Name
}

// zipTime reads a DOS time as unzip does: it is local, and no date is the day
// before 1980. archive/zip gives it in UTC, unless the member has a better time.
//
//nolint:staticcheck // Only the deprecated names tell what the DOS time is.
func zipTime(h *zip.FileHeader) time.Time {
	t := h.Modified
	if t.Location() != time.UTC || !t.Equal(h.ModTime()) {
		return t
	}
	if h.ModifiedDate == 0 {
		t = t.AddDate(0, 0, 31)
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, time.Local)
}
