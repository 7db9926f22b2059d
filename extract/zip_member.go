package extract

import (
	"archive/zip"
	"hash/crc32"
	"io/fs"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
)

// These values are from PKWARE's APPNOTE.
const (
	hostFAT, hostUnix, hostHPFS, hostNTFS, hostVFAT, hostDarwin = 0, 3, 6, 10, 14, 19
	hostInfoZipNTFS                                             = 11

	flagEncrypted, flagDescriptor, flagUTF8 = 0x1, 0x8, 0x800

	dosReadOnly      = 0x1
	extraUnicodePath = 0x7075
)

var (
	errEncrypted = fault.Because(ErrFormat, "it is encrypted")
	errOnWindows = fault.Because(containment.ErrEscapes, `the name is absolute or has a ".." component on Windows`)
)

// hasCodePage reports whether the names without the UTF-8 flag are in a code page. A zip has
// only one, and a name in it can happen to be valid UTF-8, as 图片 is in GBK.
func hasCodePage(files []*zip.File) bool {
	return slices.ContainsFunc(files, func(f *zip.File) bool { return f.Flags&flagUTF8 == 0 && !utf8.ValidString(f.Name) })
}

// zipMember reads what the central directory says about a member.
func zipMember(h *zip.FileHeader, o *Options, hasCodePage bool) *member {
	m := &member{name: zipName(h), mtime: zipTime(h), size: int64(min(h.UncompressedSize64, math.MaxInt64))}
	m.isForeign = hasCodePage && h.Flags&flagUTF8 == 0
	name, err := o.decode(m.name, m.isForeign && m.name == h.Name)
	if m.path, m.refusal = name, err; err != nil {
		return m
	}
	host := h.CreatorVersion >> 8
	switch host {
	case hostFAT, hostHPFS, hostNTFS, hostInfoZipNTFS, hostVFAT:
		m.path = fromBackslashes(name)
	}

	mode := h.Mode()
	// Info-ZIP records the mode of the pipe, socket or terminal from which it read a
	// member, and names the one from its standard input "-".
	piped := name == "-" || mode&fs.ModeNamedPipe != 0 && m.size > 0
	switch {
	case mode&fs.ModeSymlink != 0:
		m.kind = symlink
	case mode.Type()&^fs.ModeDir != 0 && !piped:
		m.unsupported = special(mode)
	case strings.HasSuffix(m.path, "/"), mode.IsDir() && m.size == 0:
		m.kind = directory
	}
	m.mode = mode & (fs.ModePerm | fs.ModeSticky)
	if host != hostUnix && host != hostDarwin || h.ExternalAttrs>>16 == 0 {
		m.mode, m.umasked = 0o666, true
		if m.kind == directory {
			m.mode = 0o777
		}
		if h.ExternalAttrs&dosReadOnly != 0 {
			m.mode &^= 0o222
		}
	}

	switch onWindows := strings.ReplaceAll(name, `\`, "/"); {
	case onWindows != name && (onWindows[0] == '/' || strings.Contains("/"+onWindows+"/", "/../")), hasDrive(onWindows):
		m.refusal = errOnWindows
	case h.Flags&flagEncrypted != 0:
		m.refusal = errEncrypted
	case m.kind == directory && m.size != 0:
		m.refusal = fault.Because(ErrFormat, "it is a directory with content")
	}
	return m
}

// fromBackslashes turns the separators of a name from Windows into slashes. In
// Shift JIS, Big5 and GBK, the second byte of a character can be that of a
// backslash. So in a name that is not UTF-8, one after a high byte is kept, unless
// that byte ends a character in all three.
func fromBackslashes(name string) string {
	path, isUTF8 := []byte(name), utf8.ValidString(name)
	// Each of these says that the byte before is the first of a pair. The last takes
	// any high byte for one, even those with which no character starts.
	var shiftJIS, big5OrGBK, other bool
	for i, c := range path {
		if c == '\\' && (isUTF8 || !shiftJIS && !big5OrGBK && !other) {
			path[i] = '/'
		}
		shiftJIS = !shiftJIS && (0x81 <= c && c <= 0x9f || 0xe0 <= c && c <= 0xfc)
		big5OrGBK = !big5OrGBK && 0x81 <= c && c <= 0xfe
		other = !other && c >= 0x80
	}
	return string(path)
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
