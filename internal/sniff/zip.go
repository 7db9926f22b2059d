package sniff

import (
	"bytes"
	"encoding/binary"
	"io"
)

// endSize is the size of a zip's end record, which closes with the length of its comment.
const endSize = 22

// IsZip reports whether f starts as a zip does, or starts in no known way and ends
// as a zip does. Self-extractors, Python's zipapps and Java's jmods are of the
// second kind. A read that fails here fails again later, where it is reported.
func IsZip(f *io.SectionReader) bool {
	head := readHead(f)
	if format := Detect(head); format != Unknown {
		return format == Zip
	}
	return zipEnd(f) != nil || bytes.HasPrefix(head, []byte(firstPartMagic))
}

// firstPartMagic starts the first part of a split zip, which may also be the only one.
const firstPartMagic = "PK\x07\x08"

// IsSplitZip reports whether f looks like the first or the last of a zip's several parts.
func IsSplitZip(f *io.SectionReader) bool {
	if end := zipEnd(f); end != nil {
		disk := binary.LittleEndian.Uint16(end[4:])
		return disk != 0 && disk != 0xffff // The second leaves the number to Zip64.
	}
	return bytes.HasPrefix(readHead(f), []byte(firstPartMagic))
}

func readHead(f *io.SectionReader) []byte {
	head := make([]byte, HeadSize)
	n, _ := f.ReadAt(head, 0)
	return head[:n]
}

// zipEnd returns the end record with which f ends, or nil.
func zipEnd(f *io.SectionReader) []byte {
	tail := make([]byte, min(f.Size(), 65<<10)) // A comment can have 64 KiB.
	n, _ := f.ReadAt(tail, f.Size()-int64(len(tail)))
	at := bytes.LastIndex(tail[:n], []byte("PK\x05\x06"))
	if at < 0 || at+endSize > n {
		return nil
	}
	// With more after it, the zip may be a member of another archive. But a Windows
	// program has its signature there: up to 7 bytes of padding, a length and this type.
	const signatureType = "\x00\x02\x02\x00"
	end := at + endSize + int(binary.LittleEndian.Uint16(tail[at+endSize-2:]))
	if end == n || end < n && bytes.Contains(tail[end:min(end+15, n)], []byte(signatureType)) {
		return tail[at : at+endSize]
	}
	return nil
}
