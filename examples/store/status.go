package main

import (
	"errors"
	"io"
	"net/http"
	"syscall"

	"github.com/containment/containment"
)

var errCutOff = errors.New("the upload was cut off")

// clientBody marks each failure to read a request, so that none passes for the server's.
type clientBody struct{ io.ReadCloser }

func (b clientBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = errors.Join(errCutOff, err)
	}
	return n, err
}

// uploadStatus knows what HTTPStatus cannot: that the source was the client, and that
// an entry of another kind is in the way of the upload, and not forbidden or missing.
func uploadStatus(err error) int {
	var tooLarge *http.MaxBytesError
	switch {
	case errors.As(err, &tooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errCutOff):
		return http.StatusBadRequest
	case errors.Is(err, containment.ErrNotRegular), errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, containment.ErrBadRoot):
		return http.StatusConflict
	}
	return containment.HTTPStatus(err)
}
