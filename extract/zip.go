package extract

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sniff"
)

const (
	directoryMagic = "PK\x01\x02"
	methodBzip2    = 12

	// The Zip64 locator ends with the number of disks. archive/zip reads it by itself.
	locatorMagic, locatorSize = "PK\x06\x07", 20

	// tailSize is more than archive/zip reads while it looks for the directory.
	tailSize = 128 << 10
)

// methodNames holds the compression methods of PKWARE's APPNOTE that are refused.
var methodNames = map[uint16]string{
	1: "Shrink", 2: "Reduce", 3: "Reduce", 4: "Reduce", 5: "Reduce", 6: "Implode", 9: "Deflate64", 14: "LZMA",
	20: "Zstandard", 93: "Zstandard", 94: "MP3", 95: "XZ", 96: "JPEG", 97: "WavPack", 98: "PPMd", 99: "AES encryption",
}

var (
	errNoDirectory = fault.Because(ErrFormat, "it is truncated or corrupt: its central directory cannot be read")
	errSplit       = fault.Because(ErrFormat, "it is one part of a split zip; join the parts first, as zip -s 0 does")

	le = binary.LittleEndian
)

func readZip(in *input, size int64, o *Options, yield func(*member) bool) error {
	if size < 0 {
		return fault.Because(fs.ErrInvalid, "the size is negative")
	}
	head := make([]byte, min(size, sniff.HeadSize))
	if n, err := in.ReadAt(head, 0); n < len(head) {
		return in.explain(err)
	}
	// archive/zip reads from the end, where an archive of another kind may hold a zip.
	found := sniff.Detect(head)
	if found != sniff.Zip && found != sniff.Unknown {
		return otherFormat(sniff.Zip, head)
	}

	// The directory is read into memory before anything else can be counted.
	maxEntries := o.MaxEntries
	entries := min(int64(maxEntries), size)
	file := &zipFile{in: in, allowance: headerBytes + 256*min(entries, math.MaxInt32), spent: errHeaders, maxEntries: maxEntries}
	zr, err := zip.NewReader(file, size)
	switch {
	case in.failed != nil:
		return in.failed
	case found == sniff.Unknown && (zr == nil || len(zr.File) == 0):
		return otherFormat(sniff.Zip, head)
	case zr == nil:
		return errNoDirectory
	case err != nil && !errors.Is(err, zip.ErrInsecurePath): // Names are judged later.
		return in.explain(err)
	case len(zr.File)-1 > maxEntries: // One may be the destination itself.
		return tooManyEntries(maxEntries)
	}
	zr.RegisterDecompressor(methodBzip2, new(bzip2Members).open)

	// Members that share their data could have it inflated any number of times,
	// even to nothing.
	*file = zipFile{in: in, allowance: 2*min(size, math.MaxInt64/4) + tailSize, spent: errOverlap}
	if found == sniff.Zip && !listsFirstMember(in, zr) || found != sniff.Zip && isInsideMember(in, zr) {
		return in.explain(errNoDirectory)
	}
	isForeign := hasCodePage(zr.File)
	for _, f := range zr.File {
		if !yieldZipMember(in, f, zipMember(&f.FileHeader, o, isForeign), o, yield) {
			break
		}
	}
	return in.failed
}

// zipFile is what archive/zip reads. It limits how much that package may read.
type zipFile struct {
	in        *input
	allowance int64
	spent     error // the error for a read beyond the allowance

	maxEntries int // set while the directory is read
	records    int
}

func (z *zipFile) ReadAt(p []byte, off int64) (int, error) {
	n, err := z.in.ReadAt(p, off)
	if z.allowance -= int64(n); z.allowance < 0 {
		return 0, z.in.fail(z.spent)
	}
	if z.maxEntries > 0 {
		// OneDrive writes 0 as the number of disks, where archive/zip demands 1.
		if n == locatorSize && bytes.HasPrefix(p, []byte(locatorMagic)) && le.Uint32(p[n-4:]) == 0 {
			le.PutUint32(p[n-4:], 1)
		}
		// This is an estimate, which the tail may have raised. The exact count comes later.
		z.records += bytes.Count(p[:n], []byte(directoryMagic))
		if z.records-tailSize/len(directoryMagic) > z.maxEntries {
			return 0, z.in.fail(tooManyEntries(z.maxEntries))
		}
	}
	return n, err
}

func yieldZipMember(in *input, f *zip.File, m *member, o *Options, yield func(*member) bool) bool {
	if m.refusal != nil || m.kind == directory {
		return yield(m)
	}
	content, err := f.Open()
	if err != nil {
		m.refusal = in.explain(err)
		if errors.Is(err, zip.ErrAlgorithm) {
			m.refusal = fault.Because(ErrFormat, fmt.Sprintf("compression method %d (%s) is not supported, only Store, Deflate and bzip2",
				f.Method, cmp.Or(methodNames[f.Method], "unknown")))
		}
		return yield(m)
	}
	defer func() { _ = content.Close() }()
	m.body = body{in, content}
	if f.CRC32 == 0 {
		m.body = body{in, &zeroSum{r: content}}
	}
	if m.kind == symlink {
		m.refusal = readTarget(m, o)
	}
	return yield(m)
}

// readTarget reads the target of a link, which a zip stores as its content.
func readTarget(m *member, o *Options) error {
	target, err := io.ReadAll(io.LimitReader(m.body, maxText+1))
	switch m.target = string(target); {
	case err != nil:
		return err
	case len(target) > maxText: // Even an excluded link must have been read to its end.
		return errTarget
	}
	return m.decodeTarget(o)
}

// zeroSum checks content whose checksum is zero, which archive/zip does not.
type zeroSum struct {
	r   io.Reader
	sum uint32
}

func (z *zeroSum) Read(p []byte) (int, error) {
	n, err := z.r.Read(p)
	if z.sum = crc32.Update(z.sum, crc32.IEEETable, p[:n]); isEnd(err) && z.sum != 0 {
		err = zip.ErrChecksum
	}
	return n, err
}
