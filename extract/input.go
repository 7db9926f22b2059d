package extract

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sniff"
)

var errTruncated = fault.Wrap(fault.Because(ErrFormat, "it is truncated"), io.ErrUnexpectedEOF)

// maxEmptyReads is how often in a row a reader may return nothing, as in package bufio.
const maxEmptyReads = 100

// input is the caller's reader. It remembers the first failure, because a decoder
// may hide it, reword it, or take it for the end of the data.
type input struct {
	ctx    context.Context
	stream io.Reader   // for Read
	file   io.ReaderAt // for ReadAt
	failed error
}

func (in *input) Read(p []byte) (int, error) {
	if err := in.fail(in.ctx.Err()); err != nil {
		return 0, err
	}
	for range maxEmptyReads {
		if n, err := in.stream.Read(p); n > 0 || err != nil || len(p) == 0 {
			return n, in.readError(err)
		}
	}
	return 0, in.readError(io.ErrNoProgress)
}

func (in *input) ReadAt(p []byte, off int64) (int, error) {
	if err := in.fail(in.ctx.Err()); err != nil {
		return 0, err
	}
	if off < 0 {
		return 0, errors.New("an offset lies before the start")
	}
	n, err := in.file.ReadAt(p, off)
	if n == 0 && err == nil && len(p) > 0 {
		err = io.ErrNoProgress
	}
	return n, in.readError(err)
}

// fail records err unless an earlier failure is known, and returns the first one.
func (in *input) fail(err error) error {
	if in.failed == nil {
		in.failed = err
	}
	return in.failed
}

// readError classifies an error from the caller's reader. Only the two bare values
// of package io speak of the data: net/http, for one, returns io.ErrUnexpectedEOF
// for an upload that was cut short. Anything else is the reader's own failure.
func (in *input) readError(err error) error {
	switch err { //nolint:errorlint // A wrapped value is the reader's own failure.
	case nil, io.EOF:
		return err
	case io.ErrUnexpectedEOF:
		return in.fail(errTruncated)
	}
	return in.fail(&fault.SourceError{Err: err})
}

// explain turns a decoder's error into one that is fit to return.
func (in *input) explain(err error) error {
	switch {
	case in.failed != nil:
		return in.failed
	case err == nil, errors.Is(err, ErrFormat), errors.Is(err, ErrLimit):
		return err
	case errors.Is(err, tar.ErrFieldTooLong):
		return errHeaders
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errTruncated
	}
	return fault.Wrap(fault.Because(ErrFormat, "it is corrupt"), err)
}

// isEnd reports whether a Read has reached the end of its data without a failure.
func isEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // By io.Reader's contract, only the bare value is the end.
}

// body is the content of a member.
type body struct {
	in *input
	r  io.Reader
}

func (b body) Read(p []byte) (int, error) {
	n, err := b.r.Read(p)
	if err == nil || isEnd(err) {
		return n, err
	}
	return n, b.in.explain(err)
}

// otherFormat says what was found in place of the format that was wanted.
func otherFormat(want sniff.Format, head []byte) error {
	format := sniff.Detect(head)
	found := string(format)
	switch {
	case len(head) == 0:
		found = "empty input"
	case format == sniff.Unknown:
		found = fmt.Sprintf("data that starts with %+q", head[:min(len(head), 16)])
	case want == sniff.Tar && strings.HasSuffix(found, " data"):
		found += "; wrap the reader in a decompressor for it"
	}
	return fault.Because(ErrFormat, fmt.Sprintf("expected %s, found %s", want, found))
}
