package containment_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

func TestOpenChild(t *testing.T) {
	top := testenv.Tree(t, "alice/f", "alice/d/", "bob/f", "file")
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		testenv.NoLeaks(t)
		root := roottest.OpenRoot(t, top)
		alice := roottest.Opened(t)(root.OpenChild("alice"))
		for _, segment := range []string{"", ".", "..", "alice/d", "alice/", "/alice"} {
			_, err := root.OpenChild(segment)
			assert.ErrorIs(t, err, containment.ErrInvalidName, segment)
		}
		for _, segment := range []string{"file", "nobody"} {
			_, err := root.OpenChild(segment)
			assert.Equal(t, 404, containment.HTTPStatus(err), "%v", err)
		}

		require.NoError(t, root.Close())
		assert.Equal(t, "alice/f", roottest.Read(alice, "f"))
		assert.Equal(t, "ErrEscapes", roottest.Read(alice, "../bob/f"))
		assert.Equal(t, filepath.Join(top, "alice"), alice.Name())
		for _, name := range []string{"f", "d"} {
			f, err := alice.Open(name)
			require.NoError(t, err)
			assert.Equal(t, filepath.Join(top, "alice", name), filepath.Clean(f.Name()))
			assert.NoError(t, f.Close())
		}
	})
}

func TestSubRootsAndLinks(t *testing.T) {
	top := testenv.Tree(t, "store/alice/f", "store/alice/l -> f", "store/alice/rooted -> /f", "store/alice/abs -> $TOP/store/alice/f",
		"store/mallory -> alice", "store/abs -> $TOP/store/alice", "store/esc -> ../out", "out/")
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		testenv.NoLeaks(t)
		root, keep := roottest.OpenRoot(t, top+"/store"), roottest.Opened(t)
		_, err := root.OpenChild("mallory")
		assert.ErrorIs(t, err, containment.ErrSymlink)
		_, err = root.OpenRoot("esc")
		assert.ErrorIs(t, err, containment.ErrEscapes)
		for _, name := range []string{"mallory", "abs", "alice/"} {
			assert.Equal(t, "store/alice/f", roottest.Read(keep(root.OpenRoot(name)), "abs"))
		}
		assert.Equal(t, "store/alice/f", roottest.Read(keep(root.OpenChild("alice")), "l"))

		strict := keep(root.With(containment.NoSymlinks()))
		assert.Equal(t, root.Name(), strict.Name())
		assert.Equal(t, "ErrSymlink", roottest.Read(keep(strict.OpenChild("alice")), "l"))
		assert.Equal(t, "ErrSymlink", roottest.Read(keep(strict.OpenRoot("alice")), "l"))
		_, err = strict.OpenRoot("mallory")
		assert.ErrorIs(t, err, containment.ErrSymlink)
		_, err = strict.Resolve("mallory/f")
		assert.ErrorIs(t, err, containment.ErrSymlink)
		assert.Equal(t, "store/alice/f", roottest.Read(keep(strict.With()), "mallory/l"))

		image := keep(keep(root.With(containment.Chroot())).OpenChild("alice"))
		assert.Equal(t, "store/alice/f", roottest.Read(image, "rooted"))
		both := keep(image.With(containment.Chroot(), containment.NoSymlinks()))
		assert.Equal(t, "ErrSymlink", roottest.Read(both, "/rooted"))
		assert.Equal(t, "store/alice/f", roottest.Read(both, "/../f"))
	})
}

func TestChrootWritesThroughAbsoluteLinks(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top := testenv.Tree(t, "image/var/run -> /run", "image/host -> $TOP/secret", "secret")
		image := roottest.OpenRoot(t, top+"/image", containment.Chroot())
		require.NoError(t, image.MkdirAll("var/run/d", 0o755))
		require.NoError(t, image.WriteFile("var/run/x", []byte("x"), 0o644))
		assert.Equal(t, "x", roottest.Content(t, top+"/image/run/x"))
		assert.DirExists(t, top+"/image/run/d")
		name, err := image.Resolve("/var/run/../../run/x")
		assert.NoError(t, err)
		assert.Equal(t, filepath.Join("run", "x"), name)

		require.Equal(t, "secret", roottest.Content(t, top+"/image/host"))
		_, err = image.ReadFile("host")
		assert.ErrorIs(t, err, fs.ErrNotExist)
		for _, name := range []string{"/", "..", "var/../.."} {
			assert.ErrorIs(t, image.RemoveAll(name), containment.ErrIsRoot)
		}
	})
}

func TestRootFollowsItsDirectory(t *testing.T) {
	testenv.NeedDescriptors(t)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top := testenv.Tree(t, "alice/d/f", "alice/l -> $TOP/moved/d", "other/d/wrong")
		alice := roottest.Opened(t)(roottest.OpenRoot(t, top).OpenChild("alice"))
		require.NoError(t, os.Rename(top+"/alice", top+"/moved"))
		require.NoError(t, os.Rename(top+"/other", top+"/alice"))
		assert.Equal(t, "alice/d/f", roottest.Read(alice, "l/f"))
		dir, err := alice.Open("d")
		require.NoError(t, err)
		names, err := dir.Readdirnames(-1)
		assert.NoError(t, err)
		assert.Equal(t, []string{"f"}, names)
		assert.NoError(t, dir.Close())
	})
}

func TestCloseWhileInUse(t *testing.T) {
	top := testenv.Tree(t, "store/f", "other/f")
	testenv.NoLeaks(t)
	for range 50 {
		root, err := containment.OpenRoot(top + "/store")
		require.NoError(t, err)
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				for range 20 {
					if data, err := root.ReadFile("f"); err == nil {
						assert.Equal(t, "store/f", string(data))
					} else {
						assert.ErrorIs(t, err, fs.ErrClosed)
					}
				}
			})
		}
		wg.Go(func() { assert.NoError(t, root.Close()) })
		_, _ = root.Stat("f")
		assert.NoError(t, root.Close())
		// This takes the descriptor's number if that was freed too early.
		other, err := os.Open(top + "/other")
		require.NoError(t, err)
		wg.Wait()
		require.NoError(t, other.Close())
		for _, op := range roottest.Operations {
			_, err := op.Do(root, "f")
			require.ErrorIs(t, err, fs.ErrClosed, op.Name)
		}
	}
}

func TestFileInfoIsThatOfPackageOS(t *testing.T) {
	top := testenv.Tree(t, "d/f", "rel -> d/f", "abs -> $TOP/d")
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		root := roottest.OpenRoot(t, top)
		for _, name := range []string{".", "d", "d/f", "rel", "abs", "abs/f"} {
			got, err := root.Stat(name)
			require.NoError(t, err)
			want, err := os.Stat(top + "/" + name)
			require.NoError(t, err)
			assert.True(t, os.SameFile(want, got), name)
			if name != "abs" {
				assert.Equal(t, want.Name(), got.Name())
			}
		}
	})
}

func TestCreateTemp(t *testing.T) {
	top := testenv.Tree(t, "store/d/", "out/")
	root := roottest.OpenRoot(t, top+"/store")
	for args, want := range map[[2]string]string{
		{"", ""}: `^\w{16}$`, {".", "a-"}: `^a-\w{16}$`, {"d", "a*b*.txt"}: `^d/a\*b\w{16}\.txt$`, {"d/", "*.txt"}: `^d/\w{16}\.txt$`,
	} {
		if onWindows && args[1] == "a*b*.txt" {
			continue // Windows has no "*" in names.
		}
		f, name, err := root.CreateTemp(args[0], args[1])
		require.NoError(t, err)
		assert.Regexp(t, want, name)
		_, err = io.WriteString(f, "text")
		assert.NoError(t, err)
		assert.NoError(t, f.Close())
		assert.Equal(t, "text", roottest.Read(root, name))
		roottest.AssertPerm(t, 0o600, top+"/store/"+name)
	}
	_, _, err := root.CreateTemp("d", "../*")
	assert.ErrorIs(t, err, containment.ErrInvalidName)
	_, _, err = root.CreateTemp("../out", "*")
	assert.ErrorIs(t, err, containment.ErrEscapes)
	assert.Empty(t, testenv.Snapshot(t, top+"/out"))
}

func TestSpecialModeBitsAreRefused(t *testing.T) {
	top := testenv.Dir(t)
	root := roottest.OpenRoot(t, top)
	const mode = fs.ModeSetuid | 0o755
	for _, err := range []error{root.WriteFile("x", nil, mode), root.Mkdir("x", mode), root.MkdirAll("x/y", mode), root.Put("x", nil, mode)} {
		assert.ErrorIs(t, err, fs.ErrInvalid)
	}
	assert.Empty(t, testenv.Snapshot(t, top))
}

func TestReadFileOfAnySize(t *testing.T) {
	root := roottest.OpenRoot(t, testenv.Dir(t))
	for _, size := range []int{0, 1, 511, 512, 513, 1 << 20} {
		want := make([]byte, size)
		for i := range want {
			want[i] = byte(i % 251)
		}
		require.NoError(t, root.WriteFile("f", want, 0o644))
		assert.True(t, string(want) == roottest.Read(root, "f"), "size %d", size)
	}
}

func TestWritingToADirectoryIsAConflict(t *testing.T) {
	root := roottest.OpenRoot(t, testenv.Tree(t, "d/"))
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		assert.Equal(t, 409, containment.HTTPStatus(root.WriteFile("d", nil, 0o644)))
		_, err := root.ReadFile("d")
		assert.Equal(t, 403, containment.HTTPStatus(err))
	})
}

func TestEveryMethod(t *testing.T) { testenv.WithAndWithoutOpenat2(t, roottest.RunMethodTable) }

func TestHasEveryMethodOfOSRoot(t *testing.T) {
	theirs, ours := reflect.TypeFor[*os.Root](), reflect.TypeFor[*containment.Root]()
	for i := range theirs.NumMethod() {
		want := theirs.Method(i)
		got, ok := ours.MethodByName(want.Name)
		require.True(t, ok, want.Name)
		assert.Equal(t, strings.ReplaceAll(want.Type.String(), "os.Root", "containment.Root"), got.Type.String())
	}
}

// nameOf opens name and returns the name of the file.
func nameOf(t *testing.T, root *containment.Root, name string) string {
	t.Helper()
	f, err := root.Open(name)
	require.NoError(t, err)
	require.NoError(t, f.Close())
	return filepath.Clean(f.Name())
}

func TestChildShowsNothingOfItsParent(t *testing.T) {
	testenv.NeedUnix(t)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		var names []string
		for _, realBob := range []string{"bob/x/", "bob/y/"} {
			top := testenv.Tree(t, realBob, "alice/docs/", "alice/bob/x/", "alice/alice -> .", "alice/l -> ../bob/x/../../alice/docs")
			_, err := os.Stat(top + "/alice/l")
			require.Equal(t, realBob == "bob/x/", err == nil, "without Chroot, the link shows what bob has")
			alice := roottest.Opened(t)(roottest.OpenRoot(t, top, containment.Chroot()).OpenChild("alice"))
			names = append(names, strings.TrimPrefix(nameOf(t, alice, "l"), top))
		}
		assert.Equal(t, names[0], names[1])
	})
}

func TestChildOutlivesItsPlaceInTheParent(t *testing.T) {
	testenv.NeedDescriptors(t)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top := testenv.Tree(t, "old/alice/d/f", "old/bob/d/")
		parent := roottest.OpenRoot(t, top+"/old")
		alice := roottest.Opened(t)(parent.OpenChild("alice"))
		require.NoError(t, os.Rename(top+"/old/alice", top+"/old/renamed"))
		require.NoError(t, os.Rename(top+"/old", top+"/new"))
		bob := roottest.Opened(t)(parent.OpenChild("bob"))
		testenv.Chmod(t, top+"/new", 0)
		assert.Equal(t, top+"/old/alice/d", nameOf(t, alice, "d"))
		assert.Equal(t, top+"/old/bob/d", nameOf(t, bob, "d"))
		entries, err := alice.ReadDir("d")
		assert.NoError(t, err)
		assert.Len(t, entries, 1)
	})
}

func TestNamesAreTheCallersSpelling(t *testing.T) {
	testenv.NeedLiteralDots(t)
	top := testenv.Tree(t, "dir/sub/f", "link -> dir/sub/f", "dirlink -> dir/sub")
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		root := roottest.OpenRoot(t, top)
		for _, name := range []string{"dir/.", "dir/..", "dir/sub/..", "dir/", "link", "dirlink", "dirlink/", "dirlink/."} {
			for _, stat := range []func(string) (fs.FileInfo, error){root.Stat, root.Lstat} {
				fi, err := stat(name)
				require.NoError(t, err)
				assert.Equal(t, filepath.Base(name), fi.Name(), name)
			}
		}
		for _, name := range []string{"link", "dirlink"} {
			assert.Equal(t, filepath.Join(top, name), nameOf(t, root, name))
			assert.Equal(t, filepath.Join(top, name), nameOf(t, roottest.OpenRoot(t, top, containment.Chroot()), name))
		}
	})
}

func TestOpenInRoot(t *testing.T) {
	top := testenv.Tree(t, "store/f", "store/in -> f", "store/esc -> ../secret", "secret")
	require.Equal(t, "secret", roottest.Content(t, top+"/store/esc"))
	testenv.NoLeaks(t)
	open := func(dir, name string, opts ...containment.Option) string {
		f, err := containment.OpenInRoot(dir, name, opts...)
		if err != nil {
			return roottest.Verdict(err)
		}
		data, err := io.ReadAll(f)
		require.NoError(t, errors.Join(err, f.Close()))
		return string(data)
	}
	assert.Equal(t, "store/f", open(top+"/store", "in"))
	assert.Equal(t, "ErrEscapes", open(top+"/store", "esc"))
	assert.Equal(t, "ErrSymlink", open(top+"/store", "in", containment.NoSymlinks()))
	assert.Equal(t, "store/f", open(top+"/store", "/../f", containment.Chroot()))
	assert.Equal(t, "ErrBadRoot", open(top+"/missing", "f"))
}

func TestRootJoin(t *testing.T) {
	top := testenv.Tree(t, "store/d/f", "store/rel -> d/f", "store/dir -> d", "store/rooted -> /d/f", "store/up -> ../secret", "secret", "alias -> store")
	require.Equal(t, "secret", roottest.Content(t, top+"/store/up"))
	join := func(root *containment.Root, name string) string {
		path, err := root.Join(name)
		if err != nil {
			return roottest.Verdict(err)
		}
		return filepath.ToSlash(strings.TrimPrefix(path, filepath.Join(top, "store")))
	}
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		roots := [3]*containment.Root{
			roottest.OpenRoot(t, top+"/alias"), roottest.OpenRoot(t, top+"/store", containment.NoSymlinks()), roottest.OpenRoot(t, top+"/store", containment.Chroot()),
		}
		for name, want := range map[string][3]string{ // The columns are no option, NoSymlinks and Chroot.
			"d/new":  {"/d/new", "/d/new", "/d/new"},
			"dir/f":  {"/d/f", "ErrSymlink", "/d/f"},
			"rel":    {"/rel", "ErrSymlink", "/rel"},
			"rooted": {"ErrEscapes", "ErrSymlink", "/d/f"},
			"up":     {"ErrEscapes", "ErrSymlink", "/secret"},
			"/d/f":   {"ErrEscapes", "ErrEscapes", "/d/f"},
			"d/..":   {"ErrIsRoot", "ErrIsRoot", "ErrIsRoot"},
		} {
			assert.Equal(t, want, [3]string{join(roots[0], name), join(roots[1], name), join(roots[2], name)}, name)
		}
		assert.Equal(t, "/d/f", join(roottest.Opened(t)(roots[2].OpenRoot("/../dir")), "f"))
	})
}

func TestRootJoinNeedsTheRootsPath(t *testing.T) {
	testenv.NeedUnix(t)
	testenv.NeedRaces(t) // On wasm, os.Root holds a path and not a directory.
	top := testenv.Tree(t, "store/f", "other/f")
	t.Chdir(top)
	root := roottest.OpenRoot(t, "store")
	t.Chdir(top + "/other")
	path, err := root.Join("f")
	require.NoError(t, err)
	assert.Equal(t, top+"/store/f", path)

	require.NoError(t, os.Rename(top+"/store", top+"/moved"))
	_, err = root.Join("f")
	assert.Equal(t, "ErrBadRoot", roottest.Verdict(err))
	require.NoError(t, os.Mkdir(top+"/store", 0o755))
	_, err = root.Join("f")
	assert.Equal(t, "ErrBadRoot", roottest.Verdict(err))
}

// Below any other root, the way down from "/" shows that the host reads a link differently.
func TestJoinUnderChrootWithARootDirectlyBelowTheTop(t *testing.T) {
	testenv.NeedDescriptors(t)
	dir := testenv.Tree(t, "f", "abs -> $TOP/f", "rel -> f")
	first, rest, _ := strings.Cut(dir[1:], "/")
	root, err := containment.OpenRoot("/"+first, containment.Chroot())
	if err != nil {
		t.Skip("needs to read the directory above the temporary ones:", err)
	}
	defer root.Close()
	require.Equal(t, "f", roottest.Content(t, dir+"/abs"), "the host follows the link to another place")
	for name, want := range map[string]string{"abs": "/" + first + dir + "/f", "rel": dir + "/rel"} {
		got, err := root.Join(rest + "/" + name)
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
