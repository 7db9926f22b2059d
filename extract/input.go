package extract

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/containment/containment/internal/fault"
)

// input is the caller's reader. It remembers a failure that is no fault of the
// archive's format, because the decoders may hide or reword it.
type input struct {
	ctx    context.Context
	stream io.Reader   // for Read
	file   io.ReaderAt // for ReadAt
	failed error
}

func (in *input) Read(p []byte) (int, error) {
	if err := in.ctx.Err(); err != nil {
		return 0, in.note(err)
	}
	n, err := in.stream.Read(p)
	return n, in.note(err)
}

func (in *input) ReadAt(p []byte, off int64) (int, error) {
	if err := in.ctx.Err(); err != nil {
		return 0, in.note(err)
	}
	if off < 0 {
		return 0, errors.New("an offset lies before the start")
	}
	n, err := in.file.ReadAt(p, off)
	return n, in.note(err)
}

func (in *input) note(err error) error {
	if err != nil && !endsEarly(err) {
		in.failed = err
	}
	return err
}

func endsEarly(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// blame says what a decoder's error means.
func (in *input) blame(err error) error {
	switch {
	case err == nil:
		return nil
	case in.failed != nil:
		return in.failed
	case errors.Is(err, ErrFormat), errors.Is(err, ErrLimit):
		return err
	case errors.Is(err, tar.ErrFieldTooLong):
		return errHeaders
	case endsEarly(err):
		return fault.Wrap(fault.Because(ErrFormat, "it is truncated"), io.ErrUnexpectedEOF)
	}
	return fault.Wrap(fault.Because(ErrFormat, "it is corrupt"), err)
}

// body is the content of a member.
type body struct {
	in *input
	r  io.Reader
}

func (b body) Read(p []byte) (int, error) {
	n, err := b.r.Read(p)
	if err == io.EOF { //nolint:errorlint // Only the bare value is the end.
		return n, err
	}
	return n, b.in.blame(err)
}

// headSize is how much of the input shows its format.
const headSize = 512

const (
	gzipMagic = "\x1f\x8b\x08"
	zipMagic  = "PK\x03\x04"

	aTar = "a tar archive"
	aZip = "a zip archive"
)

var signatures = [...]struct {
	offset      int
	magic, what string
}{
	{0, zipMagic, aZip},
	{0, "PK\x05\x06", aZip},
	{257, "ustar", aTar},
	{0, gzipMagic, "gzip data"},
	{0, "BZh", "bzip2 data"},
	{0, "\xfd7zXZ\x00", "xz data"},
	{0, "\x28\xb5\x2f\xfd", "zstd data"},
	{0, "\x04\x22\x4d\x18", "lz4 data"},
	{0, "\x1f\x9d", "compress (.Z) data"},
	{0, "7z\xbc\xaf\x27\x1c", "a 7z archive"},
	{0, "Rar!\x1a\x07", "a RAR archive"},
	{0, "!<arch>\n", "an ar archive"},
	{0, "07070", "a cpio archive"},
}

// recognize names the format that starts with head, or returns "".
func recognize(head []byte) string {
	for _, s := range &signatures {
		if len(head) > s.offset && bytes.HasPrefix(head[s.offset:], []byte(s.magic)) {
			return s.what
		}
	}
	return ""
}

// otherFormat says what was found in place of the format that was wanted.
func otherFormat(want string, head []byte) error {
	found := recognize(head)
	switch {
	case len(head) == 0:
		found = "empty input"
	case found == "":
		found = fmt.Sprintf("data that starts with %+q", head[:min(len(head), 16)])
	}
	return fault.Because(ErrFormat, "expected "+want+", found "+found)
}
