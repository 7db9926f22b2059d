package extract_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

func TestStrippingThatLeavesNothing(t *testing.T) {
	eachFormat(t, nil, func(t *testing.T, f format) {
		s := newStore(t, "full/old")
		for dir, merge := range map[string]bool{"new": false, "full": true} {
			o := &extract.Options{StripComponents: 2, Merge: merge}
			assert.Contains(t, s.refuses(fs.ErrInvalid, f, dir, f.pack(t, "index.html", "css/", "css/a.css"), o), "strip fewer")
		}
		o := &extract.Options{StripComponents: 1}
		s.accepts(f, "no-files", f.pack(t, "top/"), o)
		s.accepts(f, "as-tar", f.pack(t, "index.html", "css/a.css"), o)
		s.holds("as-tar", "a.css")
	})
}

func TestReplaceStripsOnlyWhatAllMembersShare(t *testing.T) {
	needExchange(t)
	for _, c := range []struct {
		strip   int
		members list
		want    list // nil for a refusal
	}{
		{1, list{"index.html", "css/a.css"}, nil},
		{1, list{"css/a.css", "index.html"}, nil},
		{1, list{"css/a", "js/a"}, nil},
		{1, list{"p/a", "pp/b"}, nil},
		{1, list{"p/a", "empty/"}, nil},
		{1, list{"empty/", "p/a"}, nil},
		{1, list{"./a", "p/b"}, nil},
		{1, list{"p/b", "./a"}, nil},
		{2, list{"p/", "p/README", "p/q/a"}, nil},
		{2, list{"p/q/a", "p/r/b"}, nil},
		{2, list{"p/q/a", "./p/b"}, nil},
		{1, list{"p/", "p/a", "p/p/p"}, list{"a", "p/", "p/p"}},
		{1, list{"p/a", "./", "p/"}, list{"a"}},
		{1, list{"._.", "./", "./a", "./p/b"}, list{"a", "p/", "p/b"}},
		{1, list{"._p", ".DS_Store", "p//a", "__MACOSX/p/._a", "excluded"}, list{"a"}},
		{2, list{"._p", "p/", "p/._q", "p/q/", "p/q/a"}, list{"a"}},
		{2, list{"./", "./p/", "./p/a"}, list{"a"}},
	} {
		eachFormat(t, nil, func(t *testing.T, f format) {
			s, o := newStore(t, "site/old"), excluding(extract.Options{Replace: true, StripComponents: c.strip}, "excluded")
			if c.want == nil {
				assert.Contains(t, s.refuses(fs.ErrInvalid, f, "site", f.pack(t, c.members...), o), "Options.StripComponents", c)
				return
			}
			s.accepts(f, "site", f.pack(t, c.members...), o)
			s.holds("site", c.want...)
		})
	}
}

func TestReplaceByNothing(t *testing.T) {
	s := newStore(t, "site/old", "empty/")
	s.refuses(fs.ErrInvalid, asTar, "site", tarOf(t), replacing)
	s.refuses(fs.ErrInvalid, asZip, "site", zipOf(t, "./"), replacing)
	s.refuses(fs.ErrInvalid, from(fstest.MapFS{}), "site", nil, replacing)
	s.refuses(fs.ErrInvalid, asTar, "site", tarOf(t, "top/"), &extract.Options{Replace: true, StripComponents: 1})
	s.refuses(fs.ErrInvalid, asTar, "site", tarOf(t, "f"), excluding(*replacing, "f"))
	s.refuses(fs.ErrInvalid, asTar, "site", tarOf(t, "._.", "css/", "js/.DS_Store"), replacing)
	s.accepts(asTar, "new", tarOf(t), replacing)
	needExchange(t)
	s.accepts(asTar, "empty", tarOf(t), replacing)
	s.accepts(asTar, "empty", tarOf(t, "css/"), replacing)
	s.accepts(asTar, "empty", tarOf(t, "js/"), replacing)
	s.refuses(fs.ErrInvalid, asTar, "empty", tarOf(t), replacing)
}

// A sweep by age would take a staging directory that has the archive's time.
func TestStagingDirectoryStaysYoung(t *testing.T) {
	needExchange(t)
	s, steps := newStore(t, "out/old"), 0
	defer extract.OnStep(func() error {
		steps++
		assert.WithinDuration(t, time.Now(), s.info(s.stagingIn(".")).ModTime(), time.Hour)
		return sweep(s.Root)
	})()
	s.accepts(asTar, "out", tarOf(t, "./", "d/", "d/f"), replacing)
	assert.Equal(t, 1, steps)
	assert.Equal(t, stamp, s.info("out").ModTime().UTC())
	s.holds("out", "d/", "d/f")
}

func TestSweepRemovesAReadOnlyLeftover(t *testing.T) {
	testenv.NeedPermissions(t)
	const left = ".containment-aaaaaaaaaaaaaaaa.tmp"
	s := newStore(t, left+"/ro/f", "site/ro/f")
	for _, dir := range (list{left, "site"}) {
		require.NoError(t, os.Chmod(filepath.Join(s.Name(), dir, "ro"), 0o555))
		require.NoError(t, os.Chtimes(filepath.Join(s.Name(), dir), stamp, stamp))
	}
	require.NoError(t, sweep(s.Root))
	require.ErrorIs(t, s.RemoveAll("site"), fs.ErrPermission)
	s.holds(".", "site/", "site/ro/", "site/ro/f = store/site/ro/f")
}

func TestPartOfASplitZip(t *testing.T) {
	top := testenv.Dir(t)
	require.NoError(t, os.WriteFile(filepath.Join(top, "big"), []byte(strings.Repeat("x", 150_000)), 0o644))
	cmd := exec.Command("zip", "-q0", "-s", "64k", "parts.zip", "big")
	if cmd.Dir = top; cmd.Err != nil {
		t.Skip(cmd.Err)
	}
	require.NoError(t, cmd.Run())
	s := newStore(t)
	for _, name := range (list{"parts.z01", "parts.zip"}) {
		data, err := os.ReadFile(filepath.Join(top, name))
		require.NoError(t, err)
		assert.Contains(t, s.refuses(extract.ErrFormat, asZip, "out", data, nil), "split zip", name)
	}
	whole := zipOf(t, "f = 1")
	assert.NotContains(t, s.refuses(extract.ErrFormat, asZip, "out", whole[:len(whole)-1], nil), "split")
}

func TestStoreThatHasBeenRemoved(t *testing.T) {
	testenv.NeedDescriptors(t)
	s := newStore(t)
	require.NoError(t, os.Remove(s.Name()))
	require.ErrorIs(t, asTar.unpack(t.Context(), s.Root, "a/out", tarOf(t, "f"), nil), containment.ErrNoRoot)
}

// A growing file says that it has one byte, and calls before ahead of each read.
type growing struct {
	fs.File
	left   int
	before func(left int)
}

func (g *growing) Read(p []byte) (int, error) {
	if g.before(g.left); g.left == 0 {
		return g.File.Read(p)
	}
	n := min(len(p), g.left)
	g.left -= n
	return n, nil
}

type growingFS struct {
	fstest.MapFS
	file *growing
}

func (g growingFS) Open(name string) (_ fs.File, err error) {
	g.file.File, err = g.MapFS.Open(name)
	return g.file, err
}

func TestFSKeepsNoGrowingFileInMemory(t *testing.T) {
	needBatches(t)
	defer extract.BatchAfter(0)()
	const size = 1 << 20
	s, onDisk := newStore(t), int64(0)
	src := growingFS{mapOf("log = x"), &growing{left: size, before: func(left int) {
		if fi, err := s.Lstat(s.stagingIn(".") + "/log"); err == nil && left == 0 {
			onDisk = fi.Size()
		}
	}}}
	s.accepts(from(src), "out", nil, nil)
	assert.EqualValues(t, size, onDisk, "the content is written as it is read")
	assert.EqualValues(t, size+1, s.info("out/log").Size())
}
