// Package sniff tells archive and compression formats by their first bytes.
// Package extract and the contain command share it.
package sniff

import (
	"archive/tar"
	"bytes"
	"errors"
)

// HeadSize is how many bytes of the input show its format.
const HeadSize = 512

// A Format is a kind of input. Its text fits after "found" in a message.
type Format string

// These are the formats that callers act on. Others are only named in messages.
const (
	Unknown Format = ""
	Tar     Format = "a tar archive"
	Zip     Format = "a zip archive"
	Gzip    Format = "gzip data"
	Bzip2   Format = "bzip2 data"
	XZ      Format = "xz data"
	Zstd    Format = "zstd data"
)

var signatures = [...]struct {
	offset int
	magic  string
	format Format
}{
	{0, "PK\x03\x04", Zip},
	{0, "PK\x05\x06", Zip},
	{0, "\x1f\x8b\x08", Gzip},
	{257, "ustar", Tar},
	{0, "BZh", Bzip2},
	{0, "\xfd7zXZ\x00", XZ},
	{0, "\x28\xb5\x2f\xfd", Zstd},
	{0, "\x04\x22\x4d\x18", "lz4 data"},
	{0, "LZIP", "lzip data"},
	{0, "\x1f\x9d", "compress (.Z) data"},
	{0, "7z\xbc\xaf\x27\x1c", "a 7z archive"},
	{0, "Rar!\x1a\x07", "a RAR archive"},
	{0, "!<arch>\n", "an ar archive"},
	{0, "07070", "a cpio archive"},
}

// Detect returns the format of the input that starts with head.
func Detect(head []byte) Format {
	// A tar starts with a member's name, which can look like any signature, and the
	// oldest tars have no signature of their own. So the header's checksum decides.
	if len(head) >= HeadSize && bytes.Count(head, []byte{0}) < len(head) {
		if _, err := tar.NewReader(bytes.NewReader(head[:HeadSize])).Next(); !errors.Is(err, tar.ErrHeader) {
			return Tar
		}
	}
	// pzstd, for one, starts with a frame that decoders skip. Four bits of its magic are free.
	if len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18" {
		return Zstd
	}
	for _, s := range &signatures {
		if len(head) > s.offset && bytes.HasPrefix(head[s.offset:], []byte(s.magic)) {
			return s.format
		}
	}
	return Unknown
}
