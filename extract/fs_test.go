package extract_test

import (
	"context"
	"embed"
	"errors"
	"io"
	"io/fs"
	"os"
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

// mapOf takes members as header reads them.
func mapOf(members ...string) fstest.MapFS {
	m := fstest.MapFS{".": {Mode: fs.ModeDir | 0o755, ModTime: stamp}}
	for _, member := range members {
		h, content := header(member)
		m[strings.TrimSuffix(h.Name, "/")] = &fstest.MapFile{Data: []byte(content + h.Linkname), Mode: h.FileInfo().Mode(), ModTime: stamp}
	}
	return m
}

// from is a format that ignores its data, and copies src.
func from(src fs.FS) format {
	return format{name: "fs", unpack: func(ctx context.Context, root *containment.Root, dir string, _ []byte, o *extract.Options) error {
		return extract.FS(ctx, root, dir, src, o)
	}}
}

// opener is a file system with no method but Open.
type opener func(name string) (fs.File, error)

func (o opener) Open(name string) (fs.File, error) { return o(name) }

// changedFile is a file whose Read, Stat or ReadDir is replaced.
type changedFile struct {
	fs.File
	r       io.Reader
	info    fs.FileInfo
	entries []fs.DirEntry
}

func (f changedFile) Read(p []byte) (int, error)         { return f.r.Read(p) }
func (f changedFile) ReadDir(int) ([]fs.DirEntry, error) { return f.entries, nil }
func (f changedFile) Stat() (fs.FileInfo, error) {
	if f.info != nil {
		return f.info, nil
	}
	return f.File.Stat()
}

// changing returns src with the changes of with made to one file.
func changing(src fs.FS, name string, with changedFile) fs.FS {
	return opener(func(opened string) (f fs.File, err error) {
		if with.File, err = src.Open(opened); opened != name {
			return with.File, err
		}
		return with, err
	})
}

func TestFS(t *testing.T) {
	needLinks(t)
	s := newStore(t)
	src := mapOf("./ @750", "d/ @555", "d/f = 1 @600", "empty/ @1777", "x @4755", "l -> d/f", "new @0", "newdir/ @0", "big = "+strings.Repeat("x", 200_000))
	s.accepts(from(src), "a/out", nil, &extract.Options{AllowLinks: true, ExactModes: true})
	s.holds("a/out", "d/", "d/f = 1", "empty/", "x", "l -> d/f", "new", "newdir/", "big = "+strings.Repeat("x", 200_000))
	require.NoError(t, errors.Join(s.WriteFile("file", nil, 0o666), s.Mkdir("dir", 0o777)))
	for name, want := range map[string]fs.FileMode{
		".": fs.ModeDir | 0o750, "d": fs.ModeDir | 0o555, "d/f": 0o600, "empty": fs.ModeDir | fs.ModeSticky | 0o777, "x": 0o755,
		"new": s.info("file").Mode(), "newdir": s.info("dir").Mode(),
	} {
		fi := s.info("a/out/" + name)
		assert.Equal(t, stamp, fi.ModTime().UTC(), name)
		if keepsModes(t) {
			assert.Equal(t, want, fi.Mode(), name)
		}
	}
}

func TestFSTakesTheOptionsAndChecks(t *testing.T) {
	needLinks(t)
	s, tree := newStore(t, "taken/old"), from(mapOf("p/", "p/a = 12", "p/b = 3"))
	s.refuses(fs.ErrExist, tree, "taken", nil, nil)
	s.refuses(extract.ErrLimit, tree, "out", nil, &extract.Options{MaxEntries: 2})
	s.refuses(extract.ErrLimit, tree, "out", nil, &extract.Options{MaxBytes: 2})
	s.refuses(errNo, tree, "out", nil, &extract.Options{Inspect: func(fs.FS) error { return errNo }})
	s.refuses(containment.ErrSymlink, from(mapOf("l -> f")), "out", nil, nil)
	for _, links := range []list{{"l -> ../../secret"}, {"l -> /f"}, {"s -> .", "l -> s/../x"}} {
		s.refuses(containment.ErrEscapes, from(mapOf(links...)), "out", nil, withLinks)
	}
	s.refuses(extract.ErrLimit, from(changing(mapOf("f"), "f", changedFile{r: &endless{data: []byte(long)}})), "out", nil, &extract.Options{MaxBytes: 1 << 20})
	s.accepts(tree, "taken", nil, &extract.Options{Merge: true, StripComponents: 1, MaxEntries: 3, MaxBytes: 3})
	s.holds("taken", "old = store/taken/old", "a = 12", "b = 3")
}

func TestFSOpensOnlyWhatItCopies(t *testing.T) {
	src := mapOf("top = 1", "p/", "p/f = 2", "p/big = 12345", "p/.git/x", "p/l -> f", "p/.containment-aaaaaaaaaaaaaaaa.tmp/f", "p/.containment", "__MACOSX/p/._f")
	for name, mode := range map[string]fs.FileMode{"fifo": fs.ModeNamedPipe, "device": fs.ModeDevice, "socket": fs.ModeSocket} {
		src["p/"+name] = &fstest.MapFile{Mode: mode | 0o644}
	}
	var opened, skipped list
	watched := from(opener(func(name string) (fs.File, error) {
		opened = append(opened, name)
		return src.Open(name)
	}))
	s, o := newStore(t), extract.Options{StripComponents: 1, MaxBytes: 1, Exclude: func(name string) bool { return name == "p/.git" || name == "p/big" }}
	s.refuses(containment.ErrNotRegular, watched, "out", nil, &o)
	opened = nil
	s.accepts(watched, "out", nil, skipping(o, &skipped))
	s.holds("out", "f = 2", ".containment")
	assert.Equal(t, list{".", ".", "p", "p/.containment", "p/f"}, opened)
	assert.Len(t, skipped, 4)
}

func TestFSIntoItself(t *testing.T) {
	testenv.NoLeaks(t)
	s := newStore(t, "d/f")
	s.accepts(from(s.FS()), "d/new/copy", nil, nil)
	s.holds(".", "d/", "d/f = store/d/f", "d/new/", "d/new/copy/", "d/new/copy/d/", "d/new/copy/d/f = store/d/f")
	s.unchanged(func() { s.accepts(from(s.FS()), ".", nil, merging) })
}

//go:embed example_test.go
var embedded embed.FS

func TestFSWithoutTimes(t *testing.T) {
	s := newStore(t)
	s.accepts(from(embedded), "out", nil, &extract.Options{PlainModes: true})
	for _, name := range (list{"out", "out/example_test.go"}) {
		assert.WithinDuration(t, time.Now(), s.info(name).ModTime(), time.Hour)
		assert.NotZero(t, s.info(name).Mode()&0o200)
	}
}

func TestFSErrorsAreTheServers(t *testing.T) {
	s, src := newStore(t), mapOf("a", "d/", "d/f = 1")
	check := func(want error, src fs.FS, o *extract.Options) {
		t.Helper()
		s.refuses(want, from(src), "out", nil, o)
		assert.Equal(t, 500, containment.HTTPStatus(extract.FS(t.Context(), s.Root, "out", src, o)), "%v", want)
	}
	for _, cause := range []error{errNo, fs.ErrNotExist, fs.ErrPermission, fs.ErrExist, io.ErrUnexpectedEOF, containment.ErrEscapes} {
		for _, broken := range (list{".", "d", "d/f"}) {
			check(cause, opener(func(name string) (fs.File, error) {
				if name == broken {
					return nil, &fs.PathError{Op: "open", Path: s.top, Err: cause}
				}
				return src.Open(name)
			}), nil)
		}
		check(cause, changing(src, "d/f", changedFile{r: readerFunc(func([]byte) (int, error) { return 0, cause })}), nil)
	}
	check(io.ErrNoProgress, changing(src, "d/f", changedFile{r: stalled{}}), nil)
	check(errors.ErrUnsupported, opener(mapOf("l -> f").Open), withLinks)
	check(fs.ErrNotExist, os.DirFS(filepath.Join(s.top, "missing")), nil)

	// The file has become a directory since it was listed.
	dir, err := src.Stat("d")
	require.NoError(t, err)
	require.ErrorContains(t, extract.FS(t.Context(), s.Root, "out", changing(src, "a", changedFile{info: dir}), nil), "is none now")
}

type readerFunc func([]byte) (int, error)

func (r readerFunc) Read(p []byte) (int, error) { return r(p) }

type renamedEntry struct {
	fs.DirEntry
	name string
}

func (e renamedEntry) Name() string { return e.name }

func TestFSWithHostileNames(t *testing.T) {
	s, src := newStore(t), mapOf("d/")
	entries, err := src.ReadDir(".")
	require.NoError(t, err)
	listing := func(name string) format { // Every directory holds one more of that name.
		return from(opener(func(string) (fs.File, error) {
			f, err := src.Open("d")
			return changedFile{File: f, entries: []fs.DirEntry{renamedEntry{entries[0], name}}}, err
		}))
	}
	for name, want := range map[string]error{
		"..": containment.ErrEscapes, "../x": containment.ErrInvalidName, "/x": containment.ErrInvalidName,
		"": containment.ErrInvalidName, ".": containment.ErrInvalidName, "a\x00": containment.ErrInvalidName,
	} {
		s.refuses(want, listing(name), "out", nil, nil)
	}
	s.refuses(extract.ErrLimit, listing("d"), "out", nil, &extract.Options{MaxEntries: 10})
	s.refuses(extract.ErrLimit, listing("d"), "out", nil, &extract.Options{StripComponents: 1 << 20})
}

func TestFSWithANameThatIsNotUTF8(t *testing.T) {
	s, src := newStore(t), from(mapOf("f", "caf\xe9"))
	assert.Contains(t, s.refuses(containment.ErrInvalidName, src, "out", nil, &extract.Options{DecodeName: latin1}), "not UTF-8")
	testenv.NeedUnix(t) // On Windows the name is a bad one, which refuses even if it is excluded.
	s.accepts(src, "out", nil, &extract.Options{Exclude: func(name string) bool { return name == "caf\xe9" }})
}
