package extract_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

var (
	readOnlyTree = list{"./ @555", "a/ @555", "a/b/ @500", "a/b/f = 1 @444"}
	errNo        = errors.New("no")
)

// inspecting returns options whose Inspect runs do and accepts.
func inspecting(merge bool, do func()) *extract.Options {
	return &extract.Options{Merge: merge, Inspect: func(fs.FS) error {
		do()
		return nil
	}}
}

func TestDestinationNames(t *testing.T) {
	s, data := newStore(t, "file", "empty/", "full/f"), tarOf(t, "f = 1")
	unread := &extract.Options{Progress: func(string, int64) { t.Error("unpacked for a destination that is refused") }}
	for dir, want := range map[string]error{
		"file": fs.ErrExist, "empty": fs.ErrExist, "full/": fs.ErrExist, "file/out": containment.ErrUnresolved,
		".": containment.ErrIsRoot, "full/..": containment.ErrIsRoot, "": containment.ErrInvalidName,
		"..": containment.ErrEscapes, "../out": containment.ErrEscapes, "/out": containment.ErrEscapes,
	} {
		assert.Contains(t, s.refuses(want, asTar, dir, data, unread), "extract "+dir+": ")
	}
	s.refuses(fs.ErrExist, asTar, "file", data, merging)
	for _, dir := range (list{"file", "empty", "full"}) {
		assert.True(t, os.IsExist(asTar.unpack(t.Context(), s.Root, dir, data, nil)), dir)
	}
	for dir, at := range map[string]string{"./a/": "a", "full/../b": "b", "full/c": "full/c", "x/y/z": "x/y/z", long + long: long + long} {
		s.accepts(asTar, dir, data, nil)
		s.holds(at, "f = 1")
	}

	require.NoError(t, s.Close())
	s.refuses(fs.ErrClosed, asTar, "out", data, nil)
}

func TestDestinationFollowsNoLink(t *testing.T) {
	s, data := newStore(t, "real/", "link -> real", "dangling -> missing", "out -> .."), tarOf(t, "f")
	for _, dir := range (list{"link", "link/", "link/new", "dangling", "dangling/new", "out", "out/new"}) {
		s.refuses(containment.ErrSymlink, asTar, dir, data, nil)
		s.refuses(containment.ErrSymlink, asTar, dir, data, merging)
	}
	s.refuses(fs.ErrExist, asTar, "dangling", data, nil)
	s.accepts(asTar, "real/new", data, nil)
}

func TestInspect(t *testing.T) {
	members := append(list{"l -> a/b/f", "closed/ @0", "closed/g = 2"}, readOnlyTree...)
	eachFormat(t, members, func(t *testing.T, f format) {
		testenv.NoLeaks(t)
		s := newStore(t, "parent/")
		strict, err := s.With(containment.NoSymlinks())
		require.NoError(t, err)
		defer func() { _ = strict.Close() }()

		var kept fs.FS
		o := &extract.Options{AllowLinks: true, Inspect: func(staged fs.FS) error {
			kept = staged
			for name, want := range map[string]string{"l": "1", "closed/g": "2"} {
				data, err := fs.ReadFile(staged, name)
				require.NoError(t, err)
				assert.Equal(t, want, string(data))
			}
			fi, err := fs.Stat(staged, "a")
			require.NoError(t, err)
			assert.Equal(t, stamp, fi.ModTime().UTC())

			entries, err := s.ReadDir("parent")
			require.NoError(t, err)
			require.Len(t, entries, 1, "only the staging directory")
			if staging := s.info(s.stagingIn("parent")); keepsModes(t) {
				assert.Equal(t, fs.ModeDir|0o700, staging.Mode())
			}
			return &fs.PathError{Op: "check", Path: "manifest", Err: errNo}
		}}
		got := (&store{strict, t, s.top}).refuses(errNo, f, "parent/new/out", f.pack(t, members...), o)
		assert.Equal(t, "inspect parent/new/out: check manifest: no", got)
		_, err = kept.Open("l")
		assert.ErrorIs(t, err, fs.ErrClosed)
	})
}

func TestProgress(t *testing.T) {
	eachFormat(t, nil, func(t *testing.T, f format) {
		var calls list
		data := f.pack(t, "p/", "skipped = 1", "p/d/", "p/d/f = 23", "p/big = "+strings.Repeat("x", 3<<19))
		newStore(t).accepts(f, "out", data, &extract.Options{StripComponents: 1, Progress: func(name string, bytes int64) {
			calls = append(calls, fmt.Sprint(name, " ", bytes))
		}})
		assert.Equal(t, list{"d 1", "d/f 3", "big 1048579", "big 1572867"}, calls)
	})
}

func TestPanicLeavesNothing(t *testing.T) {
	eachFormat(t, nil, func(t *testing.T, f format) {
		testenv.NoLeaks(t)
		s, data := newStore(t), f.pack(t, append(readOnlyTree, "a/big = "+strings.Repeat("x", 2<<20))...)
		for _, o := range []*extract.Options{
			inspecting(false, func() { panic(errNo) }),
			{Progress: func(_ string, bytes int64) {
				if bytes > 1 {
					panic(errNo)
				}
			}},
		} {
			s.unchanged(func() {
				assert.PanicsWithValue(t, errNo, func() { _ = f.unpack(t.Context(), s.Root, "new/out", data, o) })
			})
		}
	})
}

func TestCancel(t *testing.T) {
	eachFormat(t, nil, func(t *testing.T, f format) {
		// The large file is far smaller than one read of the input.
		data := f.pack(t, "d/ @555", "d/e/", "d/big = "+strings.Repeat("x", 3<<19))
		if f.name == "tar" {
			data = gzipped(t, data)
		}
		const calls = 5 // four of Progress, then Inspect
		for _, merge := range []bool{false, true} {
			for at := range calls + 1 {
				s := newStore(t, "old/f")
				ctx, cancel := context.WithCancel(t.Context())
				n := 0
				tick := func() {
					if n++; n > at {
						cancel()
					}
				}
				tick()
				o := inspecting(merge, tick)
				o.Progress = func(string, int64) { tick() }
				dir := map[bool]string{false: "new/out", true: "old"}[merge]
				s.unchanged(func() { require.ErrorIs(t, f.unpack(ctx, s.Root, dir, data, o), context.Canceled) })
				assert.Equal(t, at+1, n, "nothing is done after the cancellation")
			}
		}
	})
}

func TestCancelAfterLastMember(t *testing.T) {
	// These archives have nothing later in them that would look at the context.
	for _, c := range []struct {
		dir     string
		members list
	}{{"new", list{"f"}}, {"old", nil}} {
		s := newStore(t, "old/")
		ctx, cancel := context.WithCancel(t.Context())
		s.unchanged(func() {
			require.ErrorIs(t, asTar.unpack(ctx, s.Root, c.dir, tarOf(t, c.members...), inspecting(true, cancel)), context.Canceled)
		})
	}
}

func TestCancelInputThatYieldsNothing(t *testing.T) {
	s := newStore(t)
	ctx, cancel := context.WithCancel(t.Context())
	empties := &endless{data: gzipped(t, nil)}
	r := io.MultiReader(io.LimitReader(empties, 10*int64(len(empties.data))), &lazy{open: func() io.Reader {
		cancel()
		return io.LimitReader(empties, 1<<16)
	}})
	s.unchanged(func() { require.ErrorIs(t, extract.Tar(ctx, s.Root, "out", r, nil), context.Canceled) })
}

// By the time of publishing, directories have their final, read-only modes.
func TestDestinationTakenMeanwhile(t *testing.T) {
	for _, entry := range (list{"out/", "out"}) {
		s := newStore(t)
		err := asTar.unpack(t.Context(), s.Root, "out", tarOf(t, append(readOnlyTree, "z/ @0", "z/y/ @0", "z/y/f")...), inspecting(false, func() {
			if entry == "out" {
				require.NoError(t, s.WriteFile("out", nil, 0o644))
			} else {
				require.NoError(t, s.Mkdir("out", 0o755))
			}
		}))
		require.True(t, os.IsExist(err), "%v", err)
		s.holds(".", entry)
	}
}

func TestParentSwappedForLink(t *testing.T) {
	s := newStore(t, "other/", "link -> other")
	err := asTar.unpack(t.Context(), s.Root, "new/out", tarOf(t, "f"), inspecting(false, func() {
		require.NoError(t, s.Rename("link", "new"))
	}))
	require.ErrorIs(t, err, containment.ErrSymlink)
	s.holds(".", "other/", "new -> other")
}

func TestFailedPublishLeavesNoParents(t *testing.T) {
	testenv.NeedUnix(t)
	s, dir := newStore(t), "new/er/out"
	err := asTar.unpack(t.Context(), s.Root, dir, tarOf(t, readOnlyTree...), inspecting(false, func() {
		require.NoError(t, s.WriteFile("new", nil, 0o644))
	}))
	require.Error(t, err)
	s.holds(".", "new")
}

func TestDeepDestination(t *testing.T) {
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("makes 3,000 directories")
	}
	s, deep := newStore(t), strings.Repeat("d/", 3000)
	defer func() { require.NoError(t, s.RemoveAll("d")) }()
	ctx, cancel := context.WithCancel(t.Context())
	s.unchanged(func() {
		require.ErrorIs(t, asTar.unpack(ctx, s.Root, deep+"out", tarOf(t, "f"), inspecting(false, cancel)), context.Canceled)
	})
	for _, dir := range (list{deep + "out", deep[:3000] + "branch/out", deep + "beside"}) {
		require.NoError(t, asTar.unpack(t.Context(), s.Root, dir, tarOf(t, "f = 1"), nil))
		assert.EqualValues(t, 1, s.info(dir+"/f").Size())
	}
}

func TestFailedCleanupIsReported(t *testing.T) {
	testenv.NeedPermissions(t)
	s := newStore(t)
	err := asTar.unpack(t.Context(), s.Root, "out", tarOf(t), &extract.Options{Inspect: func(fs.FS) error {
		testenv.Chmod(t, s.Name(), 0o555)
		return errNo
	}})
	require.ErrorIs(t, err, errNo)
	assert.ErrorContains(t, err, s.stagingIn("."))
}

func TestReadOnlyTreeBelowNewParents(t *testing.T) {
	s := newStore(t)
	s.accepts(asTar, "new/out", tarOf(t, readOnlyTree...), nil)
	s.holds("new", "out/", "out/a/", "out/a/b/", "out/a/b/f = 1")
	if keepsModes(t) {
		assert.Equal(t, fs.ModeDir|0o555, s.info("new/out").Mode())
	}
}

// Links are judged in the directory that was written, wherever its path leads now.
func TestStoreMovedMeanwhile(t *testing.T) {
	needLinks(t)
	testenv.NeedUnix(t)
	s := newStore(t)
	err := asTar.unpack(t.Context(), s.Root, "out", tarOf(t, "l -> .."), &extract.Options{AllowLinks: true, Progress: func(string, int64) {
		decoy := filepath.Join(s.Name(), s.stagingIn("."))
		require.NoError(t, os.Rename(s.Name(), filepath.Join(s.top, "moved")))
		require.NoError(t, os.MkdirAll(decoy, 0o755))
	}})
	require.Error(t, err)
	if runtime.GOARCH == "wasm" {
		t.Skip("needs directory handles to clear up")
	}
	assert.Empty(t, testenv.Snapshot(t, filepath.Join(s.top, "moved")))
}

func TestConcurrentImports(t *testing.T) {
	s := newStore(t)
	var (
		errs         [8]error
		done, staged sync.WaitGroup
	)
	staged.Add(len(errs))
	for i := range errs {
		data := tarOf(t, fmt.Sprint("f", i))
		done.Go(func() {
			errs[i] = asTar.unpack(t.Context(), s.Root, fmt.Sprint("new/", i%2), data, inspecting(false, func() {
				staged.Done()
				staged.Wait()
			}))
		})
	}
	done.Wait()
	want := list{"new/", "new/0/", "new/1/"}
	for i, err := range errs {
		if err == nil {
			want = append(want, fmt.Sprint("new/", i%2, "/f", i))
		} else {
			require.ErrorIs(t, err, fs.ErrExist)
		}
	}
	assert.Len(t, want, 5, "one winner for each name")
	s.holds(".", want...)
}
