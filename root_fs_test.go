package containment_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/roottest"
	"github.com/containment/containment/internal/testenv"
)

func TestFS(t *testing.T) {
	for name, links := range map[string][]string{
		"files": nil,
		"links": {"rel -> a/b/f", "dir -> a/b", "abs -> $TOP/f", "abs-dir -> $TOP/a"},
	} {
		t.Run(name, func(t *testing.T) {
			top := testenv.Tree(t, append(links, "f", "a/b/f", "empty/")...)
			testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
				fsys := roottest.OpenRoot(t, top).FS()
				assert.NoError(t, fstest.TestFS(fsys, "f", "a/b/f", "empty"))
				require.Implements(t, (*interface {
					fs.StatFS
					fs.ReadFileFS
					fs.ReadDirFS
					fs.ReadLinkFS
				})(nil), fsys)
			})
		})
	}
}

func TestFSRefusesWhatIOFSDoes(t *testing.T) {
	fsys := roottest.OpenRoot(t, testenv.Tree(t, "a/f"), containment.Chroot()).FS()
	for _, name := range []string{"/a", "a/../a", "a/", "./a", ""} {
		_, open := fsys.Open(name)
		_, readFile := fs.ReadFile(fsys, name)
		_, readDir := fs.ReadDir(fsys, name)
		_, readLink := fs.ReadLink(fsys, name)
		for _, err := range []error{open, readFile, readDir, readLink, errOf(fs.Stat(fsys, name)), errOf(fs.Lstat(fsys, name))} {
			assert.ErrorIs(t, err, containment.ErrInvalidName, name)
		}
	}
}

func TestFileServer(t *testing.T) {
	top := testenv.Tree(t, "store/f", "store/in -> $TOP/store/f", "store/esc -> ../out", "store/loop -> loop", "out/secret")
	require.Equal(t, "out/secret", roottest.Content(t, top+"/store/esc/secret"))
	server := http.FileServerFS(roottest.OpenRoot(t, top+"/store").FS())
	for path, want := range map[string]int{"/f": 200, "/in": 200, "/": 200, "/esc/secret": 403, "/esc/missing": 403, "/esc/": 403, "/missing": 404, "/f/x": 404} {
		response := httptest.NewRecorder()
		server.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		assert.Equal(t, want, response.Code, path)
	}
}
