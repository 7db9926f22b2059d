package extract_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

type list = []string

var long = strings.Repeat("n", 120)

// The archives in accepted are also given to GNU tar and to the fuzzers.
var accepted = []struct {
	name          string
	strip         int
	members, want list
	unix          bool // Windows reads a ".." that follows a link in another way
}{
	{name: "empty"},
	{name: "dot alone", members: list{"./"}},
	{name: "dot prefixes", members: list{"./", "./a/", "./a/./f = 1", ".//g = 2"}, want: list{"a/", "a/f = 1", "g = 2"}},
	{name: "no directories", members: list{"a/b/c/f = 1", "d/g", "a/b/h"}, want: list{"a/", "a/b/", "a/b/c/", "a/b/c/f = 1", "a/b/h", "d/", "d/g"}},
	{name: "directory last", members: list{"a/f = 1", "a/ @750"}, want: list{"a/", "a/f = 1"}},
	{name: "read-only", members: list{"./ @555", "a/ @555", "a/b/ @500", "a/b/f = 1 @444"}, want: list{"a/", "a/b/", "a/b/f = 1"}},
	{name: "repeated file", members: list{"f = the first @444", "./f = 2"}, want: list{"f = 2"}},
	{name: "repeated directory", members: list{"a/", "a/f", "a/"}, want: list{"a/", "a/f"}},
	{name: "directory over file", members: list{"a = 1", "a/", "a/f"}, want: list{"a/", "a/f"}},
	{name: "file over empty directory", members: list{"a/", "a = 1"}, want: list{"a = 1"}},
	{name: "file over link", members: list{"f = 1", "l -> f", "l = 2"}, want: list{"f = 1", "l = 2"}},
	{name: "file over link out", members: list{"l -> ../../secret", "l = 2"}, want: list{"l = 2"}},
	{name: "directory over link", members: list{"d/", "l -> d", "l/", "l/f"}, want: list{"d/", "l/", "l/f"}},
	{name: "file over hard link", members: list{"f = 1", "h => f", "h = 2"}, want: list{"f = 1", "h = 2"}},
	{name: "file under hard link", members: list{"f = 1", "h => ./f", "f = 2"}, want: list{"f = 2", "h = 1"}},
	{name: "hard link over file", members: list{"f = 1", "h = 2", "h => f", "h => f"}, want: list{"f = 1", "h = 1"}},
	{name: "odd names", members: list{"..data/a..b", "-rf", "é x"}, want: list{"..data/", "..data/a..b", "-rf", "é x"}},
	{name: "long names", members: list{long + "/" + long + " = 1"}, want: list{long + "/", long + "/" + long + " = 1"}},
	{name: "sibling link", members: list{"b/s -> ../a/f", "a/f = 1"}, want: list{"a/", "a/f = 1", "b/", "b/s -> ../a/f"}},
	{name: "dangling link", members: list{"l -> missing/f"}, want: list{"l -> missing/f"}},
	{name: "link to the top", members: list{"s -> .", "a/up -> ..", "l -> s/s/a/up/a"}, want: list{"s -> .", "a/", "a/up -> ..", "l -> s/s/a/up/a"}},
	{name: "escapes only as text", unix: true, members: list{"a/b/", "s -> a/b", "l -> s/../../a"}, want: list{"a/", "a/b/", "s -> a/b", "l -> s/../../a"}},
	{name: "climbs through another link", members: list{"f = 1", "a/b/c/up -> ../../..", "a/b/c/l -> up/f"}, want: list{"f = 1", "a/", "a/b/", "a/b/c/", "a/b/c/up -> ../../..", "a/b/c/l -> up/f"}},
	{name: "hard link to link", members: list{"f = 1", "a/l -> ../f", "b/h => a/l"}, want: list{"f = 1", "a/", "a/l -> ../f", "b/", "b/h -> ../f"}},
	{name: "hard link over link", members: list{"f = 1", "g = 2", "h -> g", "h => f"}, want: list{"f = 1", "g = 2", "h = 1"}},
	{name: "slash as the top", members: list{"/ @750", "a/", "a/f = 1"}, want: list{"a/", "a/f = 1"}},
	{name: "sticky directory", members: list{"tmp/ @1777"}, want: list{"tmp/"}},
	{name: "strip", strip: 1, members: list{"p/", "top = 0", "p/a/f = 1", "p/l -> a/f"}, want: list{"a/", "a/f = 1", "l -> a/f"}},
	{name: "strip counts a dot", strip: 1, members: list{"./", "./p/f = 1"}, want: list{"p/", "p/f = 1"}},
	{name: "strip hard link", strip: 2, members: list{"p//q/f = 1", "p/q/h => p/q/f"}, want: list{"f = 1", "h = 1"}},
}

func TestAccepted(t *testing.T) {
	testenv.NoLeaks(t)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		for _, c := range accepted {
			t.Run(c.name, func(t *testing.T) {
				if c.unix {
					testenv.NeedUnix(t)
				}
				eachFormat(t, c.members, func(t *testing.T, f format) {
					s := newStore(t)
					s.accepts(f, "out", f.pack(t, c.members...), &extract.Options{AllowLinks: true, StripComponents: c.strip})
					s.holds("out", c.want...)
				})
			})
		}
	})
}

func TestModes(t *testing.T) {
	needModes(t)
	members := list{
		"./ @550", "open = 1 @666", "run = 1 @7755", "private @400", "shared/ @3777", "late/f", "late/ @510",
		"twice/ @500", "twice/ @751", "gone/ @711", "gone @600", "implied/f",
	}
	eachFormat(t, nil, func(t *testing.T, f format) {
		for _, o := range []*extract.Options{{ExactModes: true}, {ExactModes: true, Inspect: func(fs.FS) error { return nil }}} {
			s := newStore(t, "usual/")
			require.NoError(t, s.Mkdir("new", 0o777))
			s.accepts(f, "out", f.pack(t, members...), o)
			for name, want := range map[string]fs.FileMode{
				".": fs.ModeDir | 0o550, "open": 0o666, "run": 0o755, "private": 0o400, "shared": fs.ModeDir | fs.ModeSticky | 0o777,
				"late": fs.ModeDir | 0o510, "twice": fs.ModeDir | 0o751, "gone": 0o600, "implied": s.info("new").Mode(),
			} {
				assert.Equal(t, want, s.info("out/"+name).Mode(), name)
			}
			s.accepts(f, "plain", f.pack(t, "f"), o)
			assert.Equal(t, s.info("new").Mode(), s.info("plain").Mode())
		}
	})
}

func TestDirectoriesThatCannotBeSearched(t *testing.T) {
	needModes(t)
	s := newStore(t)
	require.NoError(t, asTar.unpack(t.Context(), s.Root, "out", tarOf(t, "a/ @0", "a/b/ @0", "a/b/f = 1"), nil))
	for _, name := range (list{"out/a", "out/a/b"}) {
		assert.Equal(t, fs.ModeDir, s.info(name).Mode())
		require.NoError(t, os.Chmod(s.Name()+"/"+name, 0o700))
	}
	s.holds("out", "a/", "a/b/", "a/b/f = 1")
}

func TestTimes(t *testing.T) {
	eachFormat(t, nil, func(t *testing.T, f format) {
		s := newStore(t)
		s.accepts(f, "new/out", f.pack(t, "./", "a/", "a/b/", "a/b/f = 1", "a/g @444"), nil)
		for _, name := range (list{".", "a", "a/b", "a/b/f", "a/g"}) {
			assert.Equal(t, stamp, s.info("new/out/"+name).ModTime().UTC(), name)
		}
	})
	t.Run("far future", func(t *testing.T) {
		s := newStore(t)
		s.accepts(asTar, "out", writeTar(t, func(w *tar.Writer) {
			require.NoError(t, w.WriteHeader(&tar.Header{Name: "f", Mode: 0o644, ModTime: stamp.AddDate(80, 0, 0)}))
		}), nil)
		s.holds("out", "f")
	})
	t.Run("no zone", func(t *testing.T) {
		defer func(old *time.Location) { time.Local = old }(time.Local)
		time.Local = time.FixedZone("east", 5*3600)
		s := newStore(t)
		s.accepts(asZip, "out", writeZip(t, func(w *zip.Writer) {
			addToZip(t, w, &zip.FileHeader{Name: "f", ModifiedDate: 40<<9 | 2<<5 | 3, ModifiedTime: 9<<11 | 5<<5 | 3}, "") //nolint:staticcheck // A DOS time alone.
			addToZip(t, w, &zip.FileHeader{Name: "zoned", Modified: stamp}, "")
			addToZip(t, w, &zip.FileHeader{Name: "unix-alone", Extra: binary.LittleEndian.AppendUint32([]byte("UT\x05\x00\x01"), uint32(stamp.Unix()))}, "")
		}), nil)
		for _, name := range (list{"f", "zoned", "unix-alone"}) {
			assert.Equal(t, stamp, s.info("out/"+name).ModTime().UTC(), name)
		}
	})
}

func TestHardLinks(t *testing.T) {
	s := newStore(t)
	s.accepts(asTar, "out", tarOf(t, "a/f = 1", "b/h => a/f", "again => b/h"), withLinks)
	assert.True(t, os.SameFile(s.info("out/a/f"), s.info("out/again")))

	s.accepts(asTar, "given-twice", tarOf(t, "f = 1", "f => f"), nil)
	s.holds("given-twice", "f = 1")
}

func TestTarDialects(t *testing.T) {
	s := newStore(t)
	data := writeTar(t, func(w *tar.Writer) {
		for _, h := range []*tar.Header{
			{Typeflag: tar.TypeXGlobalHeader, Name: "pax_global_header", PAXRecords: map[string]string{"comment": "abc"}},
			{Typeflag: 'V', Name: "a label"},
			{Typeflag: 'D', Name: "dump", Mode: 0o755},
			{Typeflag: tar.TypeCont, Name: "contiguous", Mode: 0o644},
			{Typeflag: tar.TypeReg, Name: "pax", Mode: 0o644, Uid: 1 << 30, PAXRecords: map[string]string{"SCHILY.xattr.user.a": "b"}},
		} {
			require.NoError(t, w.WriteHeader(h))
		}
	})
	s.accepts(asTar, "out", data, &extract.Options{MaxEntries: 3})
	s.holds("out", "dump/", "contiguous", "pax")

	// Old tars mark a directory by its slash alone.
	s.accepts(asTar, "old", retype(tarOf(t, "d/"), tar.TypeReg), nil)
	s.holds("old", "d/")
}

func TestPlainModes(t *testing.T) {
	needModes(t)
	members := list{"./ @0", "npm/ @666", "npm/f @666", "tmp/ @1777", "run @4700", "others-run @011", "locked @0", "implied/f"}
	eachFormat(t, nil, func(t *testing.T, f format) {
		s := newStore(t)
		require.NoError(t, s.Mkdir("dir", 0o755))
		require.NoError(t, s.WriteFile("file", nil, 0o644))
		require.NoError(t, s.WriteFile("program", nil, 0o755))
		s.accepts(f, "out", f.pack(t, members...), &extract.Options{PlainModes: true})
		for name, like := range map[string]string{
			".": "dir", "npm": "dir", "tmp": "dir", "implied": "dir", "npm/f": "file", "others-run": "file", "locked": "file", "run": "program",
		} {
			assert.Equal(t, s.info(like).Mode(), s.info("out/"+name).Mode(), name)
		}
	})
}

func TestGzip(t *testing.T) {
	data := tarOf(t, "f = 1", "g = 2")
	for name, packed := range map[string][]byte{
		"one stream":   gzipped(t, data),
		"concatenated": slices.Concat(gzipped(t, data[:700]), gzipped(t, nil), gzipped(t, data[700:])),
		"padded":       slices.Concat(gzipped(t, data[:700]), gzipped(t, data[700:]), make([]byte, 10240)),
		"plain":        data,
	} {
		s := newStore(t)
		r := iotest.DataErrReader(iotest.OneByteReader(bytes.NewReader(packed)))
		require.NoError(t, extract.Tar(t.Context(), s.Root, "out", r, nil), name)
		s.holds("out", "f = 1", "g = 2")
	}
}

func TestNamesThatOnlyUnixHolds(t *testing.T) {
	testenv.NeedUnix(t)
	names := list{`a\x2db.mount`, "c:d", "line\nbreak", "BZh9", "caf\xe9"}
	if _, err := os.ReadFile(testenv.Dir(t) + "/\xe9"); !os.IsNotExist(err) || !keepsModes(t) || runtime.GOOS == "js" || runtime.GOOS == "darwin" {
		t.Skip("needs a file system that takes any bytes")
	}
	eachFormat(t, nil, func(t *testing.T, f format) {
		s := newStore(t)
		s.accepts(f, "out", f.pack(t, names...), nil)
		s.holds("out", names...)
	})
	s := newStore(t)
	s.accepts(asZip, "out", windowsZip(t, "d/\x95\\.txt"), nil) // Shift JIS
	s.holds("out", "d/", "d/\x95\\.txt = x")
	s.accepts(asZip, "alone", windowsZip(t, "\x97\x5c\x92\xe8\x95\x5c.txt", "\xb3\x5c"), nil) // Shift JIS, Big5
	s.holds("alone", "\x97\x5c\x92\xe8\x95\x5c.txt = x", "\xb3\x5c")
	s.accepts(asZip, "mixed", windowsZip(t, "d\\\x95\x5c\\e/\x95\x5c", "é\\f"), nil) // Other backslashes separate.
	s.holds("mixed", "d/", "d/\x95\x5c/", "d/\x95\x5c/e/", "d/\x95\x5c/e/\x95\x5c", "é/", "é/f = x")
	s.accepts(asZip, "pairs", windowsZip(t, "\x8e\x91\x97\xbf\\a", "\x83\x80\\b"), nil) // The characters are complete.
	s.holds("pairs", "\x8e\x91\x97\xbf/", "\x8e\x91\x97\xbf/a = x", "\x83\x80/", "\x83\x80/b = x")
	// Half-width katakana and GBK's euro sign are single bytes, and a second byte can look like a first.
	for i, name := range (list{"\xb1\x95\x5ca", "\xb1\xb2\xb3\x95\x5ca", "\xa4\xe5\xb3\x5ca", "\x80\xb3\x5ca", "\x83\x41\x95\x5ca", "\xff\x5ca"}) {
		dir := string(rune('a' + i))
		s.accepts(asZip, dir, windowsZip(t, name), nil)
		s.holds(dir, name+" = x")
	}
}

func TestZipFromWindows(t *testing.T) {
	s := newStore(t)
	s.accepts(asZip, "out", windowsZip(t, `a\`, `a\b\f.txt`, `.\g`, `a/c\h`, `empty\`, "slash/"), nil)
	s.holds("out", "a/", "a/b/", "a/b/f.txt = x", "g = x", "a/c/", "a/c/h = x", "empty/", "slash/")

	require.NoError(t, s.Mkdir("dir", 0o777))
	require.NoError(t, s.WriteFile("file", nil, 0o666))
	require.NoError(t, s.WriteFile("read-only", nil, 0o444))
	assert.Equal(t, s.info("dir").Mode(), s.info("out/empty").Mode())
	assert.Equal(t, s.info("file").Mode(), s.info("out/g").Mode())

	s.accepts(asZip, "attrs", writeZip(t, func(w *zip.Writer) {
		addToZip(t, w, &zip.FileHeader{Name: "ro", ExternalAttrs: 1}, "")
		addToZip(t, w, &zip.FileHeader{Name: "dir", ExternalAttrs: 0x10}, "")
		addToZip(t, w, &zip.FileHeader{Name: "no-mode", CreatorVersion: 3 << 8}, "")
	}), nil)
	assert.Equal(t, s.info("read-only").Mode(), s.info("attrs/ro").Mode())
	assert.Equal(t, s.info("dir").Mode(), s.info("attrs/dir").Mode())
	assert.Equal(t, s.info("file").Mode(), s.info("attrs/no-mode").Mode())
}

// unicodePath is the extra field that gives name in place of old.
func unicodePath(old, name string) []byte {
	field := []byte{0x75, 0x70, byte(5 + len(name)), 0, 1}
	return append(binary.LittleEndian.AppendUint32(field, crc32.ChecksumIEEE([]byte(old))), name...)
}

func TestZipUnicodeNames(t *testing.T) {
	s := newStore(t)
	s.accepts(asZip, "out", writeZip(t, func(w *zip.Writer) {
		addToZip(t, w, &zip.FileHeader{Name: "caf\x82", Extra: unicodePath("caf\x82", "café")}, "")
		addToZip(t, w, &zip.FileHeader{Name: "renamed", Extra: unicodePath("old", "stale")}, "")
		addToZip(t, w, &zip.FileHeader{Name: "cut", Extra: unicodePath("cut", "short")[:11]}, "")
		addToZip(t, w, &zip.FileHeader{Name: "tiny", Extra: []byte{0x75, 0x70, 1, 0, 1}}, "")
		addToZip(t, w, &zip.FileHeader{Name: "tag", Extra: flip(unicodePath("tag", "another tag"), 0)}, "")
		addToZip(t, w, &zip.FileHeader{Name: "version", Extra: flip(unicodePath("version", "another version"), 4)}, "")
	}), nil)
	s.holds("out", "café", "renamed", "cut", "tiny", "tag", "version")
}

func TestZipFromMacOSKeepsModes(t *testing.T) {
	needModes(t)
	s := newStore(t)
	s.accepts(asZip, "out", writeZip(t, func(w *zip.Writer) {
		addToZip(t, w, &zip.FileHeader{Name: "run", CreatorVersion: 19 << 8, ExternalAttrs: 0o100751 << 16}, "")
	}), nil)
	assert.Equal(t, fs.FileMode(0o751), s.info("out/run").Mode())
}

func TestOnlyALetterMakesADrive(t *testing.T) {
	testenv.NeedUnix(t)
	s := newStore(t)
	s.refuses(containment.ErrEscapes, asZip, "out", zipOf(t, "Z:/f"), nil)
	s.accepts(asZip, "out", zipOf(t, "1:/f", "~:/f"), nil)
	s.holds("out", "1:/", "1:/f", "~:/", "~:/f")
}

func TestZipAfterAProgram(t *testing.T) {
	s := newStore(t)
	s.accepts(asZip, "out", append([]byte("#!/bin/sh\nexit\n"), zipOf(t, "f = 1")...), nil)
	s.holds("out", "f = 1")
}

func TestZipFromAPipe(t *testing.T) {
	for _, c := range []struct {
		name, content string
		mode          fs.FileMode
	}{{"-", "text", fs.ModeNamedPipe}, {"renamed", "text", fs.ModeNamedPipe}, {"-", "", fs.ModeNamedPipe}, {"-", "text", fs.ModeSocket}} {
		s := newStore(t)
		s.accepts(asZip, "out", writeZip(t, func(w *zip.Writer) {
			h := &zip.FileHeader{Name: c.name}
			h.SetMode(c.mode | 0o600)
			addToZip(t, w, h, c.content)
		}), nil)
		s.holds("out", strings.TrimSuffix(c.name+" = "+c.content, " = "))
	}
}

func TestFoldedCase(t *testing.T) {
	if !testenv.FoldsCase(t) {
		t.Skip("needs a file system that folds case")
	}
	s := newStore(t)
	s.accepts(asTar, "out", tarOf(t, "F = the first", "f = 2", "F => f", "d/a", "D/", "D/b", "E/", "e = 3"), withLinks)
	s.holds("out", "f = 2", "d/", "d/a", "d/b", "e = 3")
}
