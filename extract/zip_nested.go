package extract

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
)

// A zip is read from its end. If one is cut short after a member that is itself a
// zip, such as a JAR, the inner directory is found and the inner archive would be
// unpacked in place of the outer one. This file detects that.

const (
	localMagic      = "PK\x03\x04"
	descriptorMagic = "PK\x07\x08"
	localHeaderSize = 30
)

// A localHeader stands before the data of each member.
type localHeader struct {
	size     int64 // with the name and the extra field
	dataSize int64 // 0 if a descriptor gives it, and all ones if Zip64 does
	named    bool
	hasData  bool
}

func parseLocalHeader(b []byte) (h localHeader, ok bool) {
	if len(b) < localHeaderSize || !bytes.HasPrefix(b, []byte(localMagic)) {
		return h, false
	}
	flags, compressed, name, extra := le.Uint16(b[6:]), le.Uint32(b[18:]), le.Uint16(b[26:]), le.Uint16(b[28:])
	return localHeader{localHeaderSize + int64(name) + int64(extra), int64(compressed), name > 0, compressed > 0 || flags&flagDescriptor != 0}, true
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
// program. It reports whether the first member's header lies in the data of an
// earlier local header.
func isInsideMember(in *input, zr *zip.Reader) bool {
	end, err := zr.File[0].DataOffset()
	if err != nil || end < 0 {
		return false // Opening the member reports this.
	}
	var (
		dataEnd int64 // of the earlier members that state their size
		unended bool  // the last member states none, and no record has followed it
	)
	r := bufio.NewReaderSize(io.NewSectionReader(in, 0, end), bufferSize)
	for at := int64(0); ; {
		passed, err := r.ReadSlice('P')
		if at += int64(len(passed)); errors.Is(err, bufio.ErrBufferFull) {
			continue
		} else if err != nil {
			return false // in remembers a failure.
		}
		_ = r.UnreadByte()
		b, _ := r.Peek(localHeaderSize + maxText)
		switch h, ok := parseLocalHeader(b); {
		case ok && at-1+h.size == end:
			return unended || at-1 < dataEnd
		case ok && h.hasData && isPlausible(b):
			if unended = h.dataSize == 0 || h.dataSize == math.MaxUint32; !unended {
				dataEnd = max(dataEnd, at-1+h.size+h.dataSize)
			}
		case bytes.HasPrefix(b, []byte(descriptorMagic)), bytes.HasPrefix(b, []byte(directoryMagic)):
			unended = false
		}
		_, _ = r.Discard(1)
	}
}

// isPlausible tells a local header from its signature among the constants of a
// self-extractor. Only two methods can leave an inner zip readable.
func isPlausible(header []byte) bool {
	method, name := le.Uint16(header[8:]), header[localHeaderSize:]
	name = name[:min(len(name), int(le.Uint16(header[26:])))]
	return (method == zip.Store || method == zip.Deflate) && len(name) > 0 && !slices.ContainsFunc(name, func(c byte) bool { return c < ' ' })
}
