package extract_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

var (
	stamp     = time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)
	withLinks = &extract.Options{AllowLinks: true}
	merging   = &extract.Options{Merge: true}

	mergingLinks = &extract.Options{Merge: true, AllowLinks: true}
)

// header reads a member written as "dir/", "file", "file = content",
// "link -> target" or "hard => target", with " @755" after it for a mode.
func header(member string) (h *tar.Header, content string) {
	member, mode, hasMode := strings.Cut(member, " @")
	h = &tar.Header{Name: member, Mode: 0o644, ModTime: stamp, Typeflag: tar.TypeReg, Format: tar.FormatGNU}
	if name, target, ok := strings.Cut(member, " -> "); ok {
		h.Name, h.Linkname, h.Typeflag = name, target, tar.TypeSymlink
	} else if name, target, ok := strings.Cut(member, " => "); ok {
		h.Name, h.Linkname, h.Typeflag = name, target, tar.TypeLink
	} else if strings.HasSuffix(member, "/") {
		h.Typeflag, h.Mode = tar.TypeDir, 0o755
	} else {
		h.Name, content, _ = strings.Cut(member, " = ")
		h.Size = int64(len(content))
	}
	if hasMode {
		h.Mode, _ = strconv.ParseInt(mode, 8, 64)
	}
	return h, content
}

func writeTar(t testing.TB, write func(*tar.Writer)) []byte {
	t.Helper()
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	write(w)
	require.NoError(t, w.Close())
	return buf.Bytes()
}

func tarOf(t testing.TB, members ...string) []byte {
	t.Helper()
	return writeTar(t, func(w *tar.Writer) {
		for _, member := range members {
			h, content := header(member)
			require.NoError(t, w.WriteHeader(h))
			put(t, w, content)
		}
	})
}

func writeZip(t testing.TB, write func(*zip.Writer)) []byte {
	t.Helper()
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	write(w)
	require.NoError(t, w.Close())
	return buf.Bytes()
}

func addToZip(t testing.TB, w *zip.Writer, h *zip.FileHeader, content string) {
	t.Helper()
	f, err := w.CreateHeader(h)
	require.NoError(t, err)
	put(t, f, content)
}

// zipOf makes a zip as on Unix. Its content is stored, not compressed.
func zipOf(t testing.TB, members ...string) []byte {
	t.Helper()
	return writeZip(t, func(w *zip.Writer) {
		for _, member := range members {
			h, content := header(member)
			z := &zip.FileHeader{Name: h.Name, Modified: stamp}
			z.SetMode(h.FileInfo().Mode())
			addToZip(t, w, z, content+h.Linkname)
		}
	})
}

// windowsZip makes a zip as on Windows, in which each file holds "x".
func windowsZip(t testing.TB, names ...string) []byte {
	t.Helper()
	return writeZip(t, func(w *zip.Writer) {
		for _, name := range names {
			content := "x"
			if strings.HasSuffix(name, `\`) || strings.HasSuffix(name, "/") {
				content = ""
			}
			addToZip(t, w, &zip.FileHeader{Name: name, Modified: stamp, Method: zip.Deflate}, content)
		}
	})
}

func put(t testing.TB, w io.Writer, content string) {
	t.Helper()
	_, err := io.WriteString(w, content)
	require.NoError(t, err)
}

func gzipped(t testing.TB, data []byte) []byte {
	t.Helper()
	var buf bytes.Buffer
	w, _ := gzip.NewWriterLevel(&buf, gzip.BestSpeed)
	put(t, w, string(data))
	require.NoError(t, w.Close())
	return buf.Bytes()
}

// bzipped skips the test if bzip2 is not installed.
func bzipped(t testing.TB, data []byte) []byte {
	t.Helper()
	cmd := exec.Command("bzip2")
	if cmd.Err != nil {
		t.Skip(cmd.Err)
	}
	cmd.Stdin = bytes.NewReader(data)
	packed, err := cmd.Output()
	require.NoError(t, err)
	return packed
}

// A format makes archives and unpacks them.
type format struct {
	name   string
	pack   func(t testing.TB, members ...string) []byte
	unpack func(ctx context.Context, root *containment.Root, dir string, data []byte, o *extract.Options) error
}

var (
	asTar = format{"tar", tarOf, func(ctx context.Context, root *containment.Root, dir string, data []byte, o *extract.Options) error {
		return extract.Tar(ctx, root, dir, bytes.NewReader(data), o)
	}}
	asZip = format{"zip", zipOf, func(ctx context.Context, root *containment.Root, dir string, data []byte, o *extract.Options) error {
		return extract.Zip(ctx, root, dir, bytes.NewReader(data), int64(len(data)), o)
	}}
)

// eachFormat runs test for tar and, unless members have a hard link, for zip.
func eachFormat(t *testing.T, members []string, test func(*testing.T, format)) {
	t.Helper()
	all := strings.Join(members, "\n")
	if strings.Contains(all, " -> ") {
		needLinks(t)
	}
	t.Run("tar", func(t *testing.T) { test(t, asTar) })
	if !strings.Contains(all, " => ") {
		t.Run("zip", func(t *testing.T) { test(t, asZip) })
	}
}

// rounds chooses how many cases a costly test tries: with -short, without, and in ".ci/testenv long".
func rounds(short, plain, long int) int {
	switch {
	case testing.Short():
		return short
	case testenv.Thorough:
		return long
	}
	return plain
}

func needLinks(t testing.TB) { testenv.Tree(t, "link -> target") }

// keepsModes reports whether temporary directories keep permission bits.
func keepsModes(t testing.TB) bool {
	path := filepath.Join(testenv.Tree(t, "f"), "f")
	_ = os.Chmod(path, 0o641)
	fi, err := os.Stat(path)
	return err == nil && fi.Mode() == 0o641
}

func needModes(t testing.TB) {
	if !keepsModes(t) {
		t.Skip("needs a file system that keeps permission bits")
	}
}

// A store is a Root on top/store, with the file top/secret beside it for an escape to reach.
type store struct {
	*containment.Root
	t   testing.TB
	top string
}

func newStore(t testing.TB, entries ...string) *store {
	t.Helper()
	return storeIn(t, testenv.Dir(t), entries...)
}

func storeIn(t testing.TB, top string, entries ...string) *store {
	t.Helper()
	tree := []string{"secret", "store/"}
	for _, entry := range entries {
		tree = append(tree, "store/"+entry)
	}
	testenv.Build(t, top, tree...)
	root, err := containment.OpenRoot(filepath.Join(top, "store"))
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = root.Close()
		unlock(top)
	})
	return &store{root, t, top}
}

func unlock(top string) {
	_ = filepath.WalkDir(top, func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(path, 0o755)
		}
		return nil
	})
}

func (s *store) accepts(f format, dir string, data []byte, o *extract.Options) {
	s.t.Helper()
	require.NoError(s.t, f.unpack(s.t.Context(), s.Root, dir, data, o))
	for name := range testenv.Snapshot(s.t, s.top) {
		assert.NotContains(s.t, name, ".containment-")
	}
}

// unchanged asserts that do changes nothing, inside the store or beside it.
func (s *store) unchanged(do func()) {
	s.t.Helper()
	before := testenv.Snapshot(s.t, s.top)
	do()
	assert.Equal(s.t, before, testenv.Snapshot(s.t, s.top))
}

// refuses asserts that an archive is refused and changes nothing. It returns the text
// of the error.
func (s *store) refuses(want error, f format, dir string, data []byte, o *extract.Options) string {
	s.t.Helper()
	var err error
	s.unchanged(func() { err = f.unpack(s.t.Context(), s.Root, dir, data, o) })
	require.ErrorIs(s.t, err, want)
	require.ErrorAs(s.t, err, new(*fs.PathError))
	assert.NotContains(s.t, err.Error(), s.top)
	assert.NotContains(s.t, err.Error(), "\x1b")
	return err.Error()
}

// holds asserts that dir has exactly these entries, written as header reads them.
func (s *store) holds(dir string, want ...string) {
	s.t.Helper()
	var got []string
	for name, state := range testenv.Snapshot(s.t, filepath.Join(s.top, "store", dir)) {
		_, content, _ := strings.Cut(state, " ")
		switch {
		case state[0] == 'd':
			name += "/"
		case strings.HasPrefix(state, "-> "):
			name += " " + filepath.ToSlash(state)
		case content != "":
			name += " = " + content
		}
		got = append(got, name)
	}
	assert.ElementsMatch(s.t, want, got)
}

func (s *store) info(name string) fs.FileInfo {
	s.t.Helper()
	fi, err := s.Lstat(name)
	require.NoError(s.t, err)
	return fi
}
