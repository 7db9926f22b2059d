package extract_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

var replacing = &extract.Options{Replace: true}

// canExchange reports whether Replace works below top. If not, it demands that nothing changed.
func canExchange(t *testing.T, top string) bool {
	s := storeIn(t, top, "out/old")
	err := asTar.unpack(t.Context(), s.Root, "out", tarOf(t, "./ @555", "new"), replacing)
	if err == nil {
		s.holds(".", "out/", "out/new")
		return true
	}
	require.ErrorIs(t, err, errors.ErrUnsupported)
	assert.Equal(t, 500, containment.HTTPStatus(err))
	s.holds(".", "out/", "out/old = store/out/old")
	return false
}

func needExchange(t *testing.T) {
	if !canExchange(t, testenv.Dir(t)) {
		t.Skip("needs a file system that exchanges directories")
	}
}

func TestReplace(t *testing.T) {
	needExchange(t)
	eachFormat(t, nil, func(t *testing.T, f format) {
		testenv.NoLeaks(t)
		s := newStore(t, "kept/f", "sites/blog/stale", "sites/blog/link -> ../../kept", "sites/blog/out -> ../../../secret")
		s.accepts(f, "sites/blog/", f.pack(t, readOnlyTree...), replacing)
		if keepsModes(t) {
			assert.Equal(t, fs.ModeDir|0o555, s.info("sites/blog").Mode())
		}
		assert.Equal(t, stamp, s.info("sites/blog").ModTime().UTC())
		s.refuses(containment.ErrEscapes, f, "sites", f.pack(t, "f", "../f"), replacing)
		require.NoError(t, f.unpack(t.Context(), s.Root, "sites/blog", f.pack(t, "./ @0", "closed/ @0", "closed/in/ @0", "closed/in/f"), replacing))
		s.accepts(f, "sites/blog", f.pack(t, "a = 2"), replacing)
		s.holds(".", "kept/", "kept/f = store/kept/f", "sites/", "sites/blog/", "sites/blog/a = 2")
		assert.FileExists(t, filepath.Join(s.top, "secret"))
	})
}

func TestReplaceMakesWhatIsMissing(t *testing.T) {
	for _, dir := range (list{"out", "new/er/out"}) {
		s := newStore(t)
		s.accepts(asTar, dir, tarOf(t, readOnlyTree...), replacing)
		s.holds(dir, "a/", "a/b/", "a/b/f = 1")
		if keepsModes(t) {
			assert.Equal(t, fs.ModeDir|0o555, s.info(dir).Mode())
		}
	}
}

func TestReplaceRefusals(t *testing.T) {
	const temporary = ".containment-aaaaaaaaaaaaaaaa.tmp"
	s, data := newStore(t, "file", "real/f", "link -> real", temporary+"/d/"), tarOf(t, "f")
	for dir, want := range map[string]error{
		"file": fs.ErrExist, "link": containment.ErrSymlink, "link/": containment.ErrSymlink, "link/new": containment.ErrSymlink,
		".": containment.ErrIsRoot, "real/..": containment.ErrIsRoot, "..": containment.ErrEscapes,
		temporary: containment.ErrInvalidName, temporary + "/d": containment.ErrInvalidName,
	} {
		assert.NotContains(t, s.refuses(want, asTar, dir, data, replacing), "Merge")
	}
	s.refuses(fs.ErrInvalid, asTar, "real", data, &extract.Options{Replace: true, Merge: true})
	s.refuses(errNo, asTar, "real", data, &extract.Options{Replace: true, Inspect: func(fs.FS) error { return errNo }})
	ctx, cancel := context.WithCancel(t.Context())
	o := inspecting(false, cancel)
	o.Replace = true
	s.unchanged(func() { require.ErrorIs(t, asTar.unpack(ctx, s.Root, "real", data, o), context.Canceled) })
}

func TestReplaceTakesLinks(t *testing.T) {
	needExchange(t)
	s, o := newStore(t, "out/old"), &extract.Options{Replace: true, AllowLinks: true}
	s.refuses(containment.ErrEscapes, asTar, "out", tarOf(t, "l -> ../out/old"), o)
	s.accepts(asTar, "out", tarOf(t, "l -> f"), o)
	s.holds("out", "l -> f")
}

// Something else changes the destination after it was seen to be a directory.
func TestReplaceAtTheLastMoment(t *testing.T) {
	needExchange(t)
	for _, c := range []struct {
		then  list
		want  error
		holds list
	}{
		{nil, nil, list{"out/", "out/new"}},
		{list{"out/theirs"}, nil, list{"out/", "out/new"}},
		{list{"out"}, fs.ErrExist, list{"out = out"}},
		{list{"out -> x"}, containment.ErrSymlink, list{"out -> x"}},
	} {
		s := newStore(t, "out/old")
		restore := extract.OnStep(func() error {
			s.holds("out", "old = store/out/old") // A kill leaves the old tree.
			require.NoError(t, s.RemoveAll("out"))
			testenv.Build(t, s.Name(), c.then...)
			return nil
		})
		err := asTar.unpack(t.Context(), s.Root, "out", tarOf(t, "new"), replacing)
		restore()
		require.ErrorIs(t, err, c.want)
		s.holds(".", c.holds...)
	}
}

func TestReplaceOfWhatAppearedBelowNewParents(t *testing.T) {
	needExchange(t)
	s := newStore(t)
	require.NoError(t, atLastLook(t, s, "a/b/out", tarOf(t, "./ @500", "mine"), replacing, func() {
		require.NoError(t, asTar.unpack(t.Context(), s.Root, "a/b/out", tarOf(t, readOnlyTree...), replacing))
	}))
	s.holds(".", "a/", "a/b/", "a/b/out/", "a/b/out/mine")
}

func TestReplacePublishesNoTreeThatLostFiles(t *testing.T) {
	s := newStore(t, "out/old")
	o := inspecting(false, func() { require.NoError(t, s.Remove(s.stagingIn(".")+"/f")) })
	o.Replace = true
	s.unchanged(func() {
		require.ErrorContains(t, asTar.unpack(t.Context(), s.Root, "out", tarOf(t, "f", "g"), o), "removed or changed")
	})
}

// A client of the store sees the staging directory, and tries to change what is published.
func TestClientCannotChangeWhatIsStaged(t *testing.T) {
	s := newStore(t, "theirs/f", "link -> theirs")
	s.accepts(asTar, "out", tarOf(t, "d/f = 1"), &extract.Options{Replace: true, Inspect: func(fs.FS) error {
		staging := s.stagingIn(".")
		require.NoError(t, s.Symlink(staging, "alias"))
		for _, top := range (list{staging, "alias/../" + staging, "alias/."}) {
			for i, err := range []error{
				s.WriteFile(top+"/d/f", nil, 0o644), s.Rename("link", top+"/d/l"), s.Link(top+"/d/f", "hard"), s.Chmod(top+"/d/f", 0o777),
				asTar.unpack(t.Context(), s.Root, top+"/d", tarOf(t, "f"), replacing),
				asTar.unpack(t.Context(), s.Root, top, tarOf(t, "g"), merging),
				extract.FS(t.Context(), s.Root, top+"/copy", mapOf("f"), nil),
				asTar.unpack(t.Context(), s.Root, ".", tarOf(t, "\xff/d/f"), &extract.Options{Merge: true, DecodeName: func(string) (string, error) { return top + "/d/f", nil }}),
			} {
				assert.Error(t, err, "%s %d", top, i)
			}
		}
		return s.Remove("alias")
	}})
	s.holds("out", "d/", "d/f = 1")
}

// missesOf calls deploy on four goroutines, and counts how often a reader found nothing at
// out. It stops after the given rounds, or at the first miss.
func missesOf(t *testing.T, s *store, rounds int, deploy func(worker int)) int64 {
	var (
		misses           atomic.Int64
		done             atomic.Bool
		writers, readers sync.WaitGroup
	)
	readers.Go(func() {
		for !done.Load() {
			if _, err := s.Lstat("out"); err != nil {
				assert.ErrorIs(t, err, fs.ErrNotExist)
				misses.Add(1)
			}
		}
	})
	deadline := time.Now().Add(time.Minute)
	for worker := range 4 {
		writers.Go(func() {
			for i := 0; i < rounds && misses.Load() == 0 && time.Now().Before(deadline); i++ {
				deploy(worker)
			}
		})
	}
	writers.Wait()
	done.Store(true)
	readers.Wait()
	return misses.Load()
}

func TestReplaceRace(t *testing.T) {
	testenv.NeedRaces(t)
	needExchange(t)
	var archives [4][]byte
	exact := &extract.Options{Replace: true, ExactModes: true}
	for i := range archives {
		archives[i] = tarOf(t, fmt.Sprint("./ @5", i, "0"), "ro/ @555", fmt.Sprint("ro/a = ", i), fmt.Sprint("b = ", i))
	}
	deployTo := func(s *store, dir string) func(int) {
		return func(i int) { assert.NoError(t, asTar.unpack(t.Context(), s.Root, dir, archives[i], exact)) }
	}
	isOneWholeTree := func(s *store, dir string) {
		version, err := s.ReadFile(dir + "/b")
		require.NoError(t, err)
		s.holds(dir, "ro/", "ro/a = "+string(version), "b = "+string(version))
		if keepsModes(t) {
			assert.Equal(t, "5"+string(version)+"0", fmt.Sprintf("%o", s.info(dir).Mode().Perm()))
		}
		for name := range testenv.Snapshot(t, s.top) {
			assert.NotContains(t, name, ".containment-")
		}
	}

	control := newStore(t, "out/")
	require.Positive(t, missesOf(t, control, 1<<30, func(i int) {
		if aside := filepath.Join(control.Name(), fmt.Sprint(i)); os.Rename(control.Name()+"/out", aside) == nil {
			runtime.Gosched()
			assert.NoError(t, os.Rename(aside, control.Name()+"/out"))
		}
	}), "two renames leave a gap")

	s := newStore(t, "out/")
	assert.Zero(t, missesOf(t, s, 25, deployTo(s, "out")))
	isOneWholeTree(s, "out")

	for _, dir := range (list{"out", "a/b/out", "out", "a/b/out", "a/b/out"}) {
		s := newStore(t)
		var first sync.WaitGroup
		for i := range archives {
			first.Go(func() { deployTo(s, dir)(i) })
		}
		first.Wait()
		isOneWholeTree(s, dir)
	}
}
