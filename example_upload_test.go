package containment_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing/iotest"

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

// An upload handler answers the failures that are particular to uploads, and leaves
// the rest to HTTPStatus.
func ExampleHTTPStatus_upload() {
	store, remove := openStore()
	defer remove()

	upload := func(w http.ResponseWriter, r *http.Request) error {
		full, err := containment.FromURLPath(r.URL.EscapedPath())
		if err != nil {
			return err
		}
		tenant, name, _ := strings.Cut(full, "/") // A real service also authenticates the tenant.
		if err := containment.CheckSegment(tenant, containment.Plain); err != nil {
			return err
		}
		if err := store.Mkdir(tenant, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		home, err := store.OpenChild(tenant)
		if err != nil {
			return err
		}
		defer home.Close()
		if err := home.MkdirParents(name, 0o750); err != nil {
			return err
		}
		return home.Put(name, clientBody{http.MaxBytesReader(w, r.Body, 10)}, 0o640)
	}
	handle := func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(uploadStatus(upload(w, r))) }

	try := func(target string, body io.Reader) {
		reply := httptest.NewRecorder()
		handle(reply, httptest.NewRequest(http.MethodPut, target, body))
		fmt.Println(reply.Code, target)
	}
	try("/alice/docs/short", strings.NewReader("fits"))
	try("/alice/long", strings.NewReader("more than ten bytes"))
	try("/alice/cut", iotest.ErrReader(io.ErrUnexpectedEOF))
	try("/alice/docs", strings.NewReader("directory"))
	try("/alice/notes.txt/below", strings.NewReader("file"))
	try("/alice/../bob/f", strings.NewReader("escape"))
	// Output:
	// 200 /alice/docs/short
	// 413 /alice/long
	// 400 /alice/cut
	// 409 /alice/docs
	// 409 /alice/notes.txt/below
	// 403 /alice/../bob/f
}
