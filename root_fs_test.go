package containment_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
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

// record returns a callback that notes each path and type, and returns verdict at the path stop.
func record(seen *[]string, stop string, verdict error) fs.WalkDirFunc {
	return func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			*seen = append(*seen, path+" failed")
			return nil
		}
		if *seen = append(*seen, fmt.Sprint(path, " ", d.Name(), " ", d.Type())); filepath.ToSlash(path) == stop {
			return verdict
		}
		return nil
	}
}

func TestWalkDirIsFilepathWalkDir(t *testing.T) {
	entries := []string{"a/b/f", "a/b.c", "a/c/", "a/d/f", "a/z", "a-b", "e/f", "z/1/2/3/4/5/6/7/8/9/a/f", "z/1/2/3/4/5/6/7/8/9/b/f"}
	if runtime.GOOS == "linux" && !testenv.FoldsCase(t) {
		entries = append(entries, "\xff/\xfe/f", "a/in -> b", "a/out -> ../..")
	}
	top := testenv.Tree(t, entries...)
	t.Chdir(top)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		testenv.NoLeaks(t)
		root, broken := roottest.OpenRoot(t, top), errors.New("broken")
		for _, start := range []string{".", "a", "a/", "a-b", "a/in", "a/in/", "missing"} {
			for _, stop := range []string{"", start, "a/b", "a/b.c", "a/d/f"} {
				for _, verdict := range []error{fs.SkipDir, fs.SkipAll, broken} {
					var got, want []string
					start := filepath.FromSlash(start)
					wantErr := filepath.WalkDir(start, record(&want, stop, verdict))
					require.Equal(t, wantErr, root.WalkDir(start, record(&got, stop, verdict)))
					require.Equal(t, want, got, "from %s, with %v at %s", start, verdict, stop)
				}
			}
		}
	})
}

func TestWalkDirPathsWorkUnderEveryOption(t *testing.T) {
	testenv.NeedLiteralDots(t)
	top := testenv.Tree(t, "store/a/b/", "store/a/x/f", "store/x/wrong", "store/link -> a/b", "store/esc -> ../out", "out/secret")
	files := func(root *containment.Root, name string) (found []string) {
		err := root.WalkDir(name, func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() {
				fi, err := d.Info()
				require.NoError(t, err)
				found = append(found, fmt.Sprint(path, " ", fi.Size(), " ", roottest.Read(root, path)))
			}
			return err
		})
		return append(found, roottest.Verdict(err))
	}
	root := roottest.OpenRoot(t, top+"/store")
	assert.Equal(t, []string{"link/../x/f 11 store/a/x/f", "ok"}, files(root, "link/../x"))
	assert.Equal(t, []string{"/../a/x/f 11 store/a/x/f", "ok"}, files(roottest.Opened(t)(root.With(containment.Chroot())), "/../a"))
	assert.Equal(t, []string{"ErrSymlink"}, files(roottest.Opened(t)(root.With(containment.NoSymlinks())), "link/"))
	require.Equal(t, "out/secret", roottest.Content(t, top+"/store/esc/secret"))
	assert.Equal(t, []string{"ErrEscapes"}, files(root, "esc/"))
	assert.Equal(t, []string{"ok"}, files(root, "esc"))
}

func TestWalkDirUnderASwap(t *testing.T) {
	testenv.NeedUnix(t)
	testenv.NeedRaces(t)
	// swapped makes "d" a link out once the walk has reached the path at. It returns
	// the size that Info gives for each file.
	swapped := func(walk func(store string, fn fs.WalkDirFunc) error, at string) (sizes []int64, failure error) {
		top := testenv.Tree(t, "store/d/f", "l -> ../out", "out/f")
		require.NoError(t, walk(top+"/store", func(path string, d fs.DirEntry, err error) error {
			if err == nil && strings.HasSuffix("/"+path, at) {
				require.NoError(t, errors.Join(os.Rename(top+"/store/d", top+"/old"), os.Rename(top+"/l", top+"/store/d")))
			}
			if err == nil && !d.IsDir() {
				var fi fs.FileInfo
				if fi, err = d.Info(); err == nil {
					sizes = append(sizes, fi.Size())
				}
			}
			failure = errors.Join(failure, err)
			return nil
		}))
		return sizes, failure
	}
	guarded := func(store string, fn fs.WalkDirFunc) error { return roottest.OpenRoot(t, store).WalkDir(".", fn) }
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		for _, at := range []string{"/d", "/d/f"} {
			sizes, _ := swapped(filepath.WalkDir, at)
			require.Equal(t, []int64{int64(len("out/f"))}, sizes, "the control")
			sizes, err := swapped(guarded, at)
			assert.Empty(t, sizes)
			assert.ErrorIs(t, err, containment.ErrSymlink)
		}
	})
}

func TestWalkDirReportsAnUnreadableDirectory(t *testing.T) {
	testenv.NeedPermissions(t)
	testenv.NeedDescriptors(t)
	top := testenv.Tree(t, "listable/f", "shut/f", "z")
	t.Chdir(top)
	testenv.Chmod(t, top+"/shut", 0)
	testenv.Chmod(t, top+"/listable", 0o444)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		var got, want []string
		require.NoError(t, filepath.WalkDir(".", record(&want, "", nil)))
		require.NoError(t, roottest.OpenRoot(t, top).WalkDir(".", record(&got, "", nil)))
		assert.Contains(t, got, "shut failed")
		assert.Equal(t, want, got)
	})
}

// Deep down, WalkDir climbs back by "..", which must not lead it outside.
func TestWalkDirWhileADeepDirectoryMoves(t *testing.T) {
	testenv.NeedDescriptors(t)
	deep := strings.Repeat("d/", 12)
	top := testenv.Tree(t, "store/"+deep+"a/f", "store/"+deep+"b/inside", "out/b/secret")
	var files []string
	require.NoError(t, roottest.OpenRoot(t, top+"/store").WalkDir(".", func(_ string, d fs.DirEntry, err error) error {
		if d.Name() == "f" {
			require.NoError(t, os.Rename(top+"/store/"+deep+"a", top+"/out/a"))
		}
		if !d.IsDir() {
			files = append(files, d.Name())
		}
		return err
	}))
	assert.Equal(t, []string{"f", "inside"}, files)
	assert.FileExists(t, top+"/out/a/../b/secret", "an unchecked climb would have found this")
}
