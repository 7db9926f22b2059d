package extract

import (
	"archive/zip"
	"bytes"
	"math"
	"slices"
)

// A zip is read from its end. If one is cut short after a member that is itself a
// zip, such as a JAR, the inner directory is found and the inner archive would be
// unpacked in place of the outer one. This file detects that.

const (
	localMagic      = "PK\x03\x04"
	localHeaderSize = 30

	// maxLocalHeader includes the longest name and the longest extra field.
	maxLocalHeader = localHeaderSize + 2*math.MaxUint16

	// storedBlockHeader is what Deflate puts before data that it cannot compress.
	storedBlockHeader = 5
)

// A localHeader stands before the data of each member.
type localHeader struct {
	size    int64 // with the name and the extra field
	named   bool
	hasData bool
}

func parseLocalHeader(b []byte) (h localHeader, ok bool) {
	if len(b) < localHeaderSize || !bytes.HasPrefix(b, []byte(localMagic)) {
		return h, false
	}
	flags, compressed, name, extra := le.Uint16(b[6:]), le.Uint32(b[18:]), le.Uint16(b[26:]), le.Uint16(b[28:])
	return localHeader{localHeaderSize + int64(name) + int64(extra), name > 0, compressed > 0 || flags&flagDescriptor != 0}, true
}

// listsFirstMember reports whether the directory knows the member with which the
// input starts. Android's build tools fill unused space with headers that have no
// name and no data, and list none of them, so those are passed over.
func listsFirstMember(in *input, zr *zip.Reader) bool {
	buf := make([]byte, localHeaderSize)
	for offset := int64(0); ; {
		n, _ := in.ReadAt(buf, offset) // in remembers a failure.
		h, ok := parseLocalHeader(buf[:n])
		if !ok {
			return offset == 0 // The input is too short to hold a member.
		}
		if offset += h.size; h.named || h.hasData {
			return slices.ContainsFunc(zr.File, func(f *zip.File) bool {
				data, err := f.DataOffset()
				return err == nil && data == offset
			})
		}
	}
}

// isInsideMember is the check for input that starts with a prefix, such as a
// program. It reports whether the first member's header is the data of another
// local header.
func isInsideMember(in *input, zr *zip.Reader) bool {
	end, err := zr.File[0].DataOffset()
	if err != nil || end < 0 {
		return false // Opening the member reports this.
	}
	before := make([]byte, min(end, 2*maxLocalHeader+storedBlockHeader))
	n, _ := in.ReadAt(before, end-int64(len(before))) // in remembers a failure.
	dataStarts := map[int64]bool{}
	for at := range int64(n) {
		h, ok := parseLocalHeader(before[at:n])
		if ok && at+h.size == int64(n) && (dataStarts[at] || dataStarts[at-storedBlockHeader]) {
			return true
		}
		if ok && h.named && h.hasData {
			dataStarts[at+h.size] = true
		}
	}
	return false
}
