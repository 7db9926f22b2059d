package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

// zipOf returns a zip in which each file holds its name.
func zipOf(t *testing.T, names ...string) []byte {
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	for _, name := range names {
		f, err := w.Create(name)
		require.NoError(t, err)
		_, err = f.Write([]byte(name))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return buf.Bytes()
}

func newService(t *testing.T) service {
	root, err := containment.OpenRoot(testenv.Tree(t, "secret", "sites/blog/") + "/sites")
	require.NoError(t, err)
	t.Cleanup(func() { _ = root.Close() })
	s := service{root, 1 << 20}
	err = s.unpack(t.Context(), "blog", bytes.NewReader(zipOf(t, "index.html", "old/a", "old/b")), s.options())
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	require.NoError(t, err)
	return s
}

func (s service) do(method, target string, body []byte) (int, string) {
	w := httptest.NewRecorder()
	s.handler().ServeHTTP(w, httptest.NewRequest(method, "/sites/"+target, bytes.NewReader(body)))
	return w.Code, w.Body.String()
}

func (s service) names(t *testing.T, site string) string {
	return strings.Join(slices.Sorted(maps.Keys(testenv.Snapshot(t, s.root.Name()+"/"+site))), " ")
}

func TestDeployCopyAndDownload(t *testing.T) {
	s := newService(t)
	put := func(target string, body []byte) {
		status, text := s.do("PUT", target, body)
		require.Equal(t, 204, status, text)
	}
	put("blog?strip=1", zipOf(t, "site/index.html", "site/d/index.html", "site/.git/config", "__MACOSX/site/._index.html"))
	put("copy?from=blog", nil)
	put("copy?from=copy", nil)
	_, page := s.do("GET", "copy/d/", nil)
	assert.Equal(t, "site/d/index.html", page)
	_, zipped := s.do("GET", "copy", nil)
	put("again", []byte(zipped))
	for _, site := range []string{"blog", "copy", "again"} {
		assert.Equal(t, "d d/index.html index.html", s.names(t, site))
	}

	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	require.NoError(t, errors.Join(w.AddFS(fstest.MapFS{"index.html": {}}), w.Close()))
	put("blog", buf.Bytes())
	assert.Equal(t, "index.html", s.names(t, "blog"))
}

func TestRefusalsChangeNothing(t *testing.T) {
	s, flat := newService(t), zipOf(t, "index.html")
	before := testenv.Snapshot(t, filepath.Dir(s.root.Name()))
	for _, c := range []struct {
		method, target string
		body           []byte
		status         int
		says           string
	}{
		{"PUT", "blog?strip=1", flat, 400, "strip fewer components"},
		{"PUT", "blog", zipOf(t, "index.html/f"), 400, "no file index.html"},
		{"PUT", "blog", zipOf(t, "index.html", "../../secret"), 403, "escapes"},
		{"PUT", "blog", flat[:len(flat)-1], 400, "truncated"},
		{"PUT", "blog", nil, 400, "empty input"},
		{"PUT", "blog", slices.Concat(flat, make([]byte, 1<<20)), 413, "too large"},
		{"PUT", "blog?strip=-1", flat, 400, "strip"},
		{"PUT", "blog?from=missing", nil, 404, "missing"},
		{"PUT", "blog?from=..", nil, 400, ".."},
		{"PUT", "a%2Fb", flat, 400, "a/b"},
		{"GET", ".containment-aaaaaaaaaaaaaaaa.tmp/", nil, 400, "Identifier"},
		{"GET", "blog/%2E%2E/%2E%2E/secret", nil, 403, "escapes"},
		{"GET", "missing", nil, 404, "missing"},
	} {
		status, text := s.do(c.method, c.target, c.body)
		assert.Equal(t, c.status, status, c.target)
		assert.Contains(t, text, c.says)
	}
	assert.Equal(t, before, testenv.Snapshot(t, filepath.Dir(s.root.Name())))
}

func TestCopyDuringARedeploy(t *testing.T) {
	// during redeploys the blog once a copy has its index.html, and before it lists old.
	during := func(s service) *extract.Options {
		o, done := s.options(), false
		o.Progress = func(name string, _ int64) {
			if name == "index.html" && !done {
				done = true
				// The first half of a redeploy leaves the old tree with fewer files.
				require.NoError(t, errors.Join(s.root.Rename("blog", "gone"), s.root.Remove("gone/old/a")))
				require.NoError(t, s.unpack(context.Background(), "blog", bytes.NewReader(zipOf(t, "index.html", "new")), s.options()))
			}
		}
		return o
	}
	control := newService(t)
	source, err := control.root.OpenChild("blog")
	require.NoError(t, err)
	defer source.Close()
	require.NoError(t, extract.FS(t.Context(), control.root, "copy", source.FS(), during(control)))
	require.Equal(t, "index.html old old/b", control.names(t, "copy"), "a plain copy lacks a file")

	s := newService(t)
	require.NoError(t, s.copy(t.Context(), "copy", "blog", during(s)))
	assert.Equal(t, "index.html new", s.names(t, "copy"))
}

func TestNameThatIsNotUTF8(t *testing.T) {
	require.ErrorIs(t, checkTree(fstest.MapFS{"index.html": {}, "caf\xe9": {}}), fs.ErrInvalid)
}
