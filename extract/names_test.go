package extract_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
)

var latin1 = charmap.ISO8859_1.NewDecoder().String

func excluding(o extract.Options, bases ...string) *extract.Options {
	o.Exclude = func(name string) bool { return slices.Contains(bases, path.Base(name)) }
	return &o
}

func TestExclude(t *testing.T) {
	eachFormat(t, nil, func(t *testing.T, f format) {
		var asked, reported list
		s := newStore(t)
		data := f.pack(t, "./", "./p//a/./f = 1", "p/.git/implied/x", "p/.git/l -> /etc", "p/d/", "p/d/.git -> ..", "p/d/.git/x")
		s.accepts(f, "out", data, &extract.Options{
			Exclude: func(name string) bool {
				asked = append(asked, name)
				return path.Base(name) == ".git"
			},
			Progress: func(name string, _ int64) { reported = append(reported, name) },
		})
		s.holds("out", "p/", "p/a/", "p/a/f = 1", "p/d/")
		slices.Sort(asked)
		assert.Equal(t, list{"p", "p/.git", "p/a", "p/a/f", "p/d", "p/d/.git"}, slices.Compact(asked))
		assert.Equal(t, list{".", "p/a/f", "p/d"}, reported)

		s.accepts(f, "stripped", f.pack(t, "p/f = 1", "q/f = 2", "q/g"), excluding(extract.Options{StripComponents: 1}, "q"))
		s.holds("stripped", "f = 1")
	})
}

func TestExcludedMembersAreStillChecked(t *testing.T) {
	eachFormat(t, nil, func(t *testing.T, f format) {
		s, all := newStore(t), func(string) bool { return true }
		for _, member := range (list{"x/../../f", "/x"}) {
			s.refuses(containment.ErrEscapes, f, "out", f.pack(t, member), &extract.Options{Exclude: all})
		}
		data := f.pack(t, "x/", "x/a = content", "x/b = 2")
		s.refuses(extract.ErrLimit, f, "out", data, &extract.Options{Exclude: all, MaxBytes: 7})
		s.refuses(extract.ErrLimit, f, "out", data, &extract.Options{Exclude: all, MaxEntries: 2})
		if f.name == "zip" {
			s.refuses(extract.ErrFormat, f, "out", flip(data, bytes.Index(data, []byte("content"))), &extract.Options{Exclude: all})
		}
		s.accepts(f, "out", data, &extract.Options{Exclude: all, MaxBytes: 8, MaxEntries: 3})
		s.holds("out")
	})
}

// A backup of a store can hold the unfinished work of a Put or of an extraction.
func TestTemporaryNamesCanBeExcluded(t *testing.T) {
	const temp = ".containment-aaaaaaaaaaaaaaaa.tmp"
	eachFormat(t, nil, func(t *testing.T, f format) {
		for _, member := range (list{temp, "d/" + temp + "/", "d/" + strings.ToUpper(temp) + "/f"}) {
			s, data := newStore(t), f.pack(t, "d/f = 1", member)
			s.refuses(containment.ErrInvalidName, f, "out", data, excluding(extract.Options{}, "other"))
			s.accepts(f, "out", data, &extract.Options{Exclude: containment.IsTemporary})
			s.holds("out", "d/", "d/f = 1")
		}
	})
}

func TestLinksToExcludedMembers(t *testing.T) {
	needLinks(t)
	s, o := newStore(t), excluding(extract.Options{AllowLinks: true, StripComponents: 1}, "x")
	assert.Contains(t, s.refuses(containment.ErrNotRegular, asTar, "out", tarOf(t, "p/f = other", "x/f", "p/h => x/f"), o), "excluded")
	s.refuses(containment.ErrUnresolved, asTar, "out", tarOf(t, "p/x/", "p/l -> x/../f"), o)
	fifo := writeTar(t, func(w *tar.Writer) {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: "p/x", Typeflag: tar.TypeFifo}))
	})[:512]
	s.accepts(asTar, "out", append(fifo, tarOf(t, "p/l -> x")...), o)
	s.holds("out", "l -> x")
}

func TestFinderMetadata(t *testing.T) {
	eachFormat(t, nil, func(t *testing.T, f format) {
		s := newStore(t)
		data := f.pack(t, "site/index.html", "site/.htaccess", "site/._kept", "site/__MACOSX/x", "__MACOSX/", "__MACOSX/._site", "__MACOSX/site/._index.html")
		s.accepts(f, "stripped", data, &extract.Options{StripComponents: 1})
		s.holds("stripped", "index.html", ".htaccess", "._kept", "__MACOSX/", "__MACOSX/x")
		s.accepts(f, "dotted", f.pack(t, "./site/f", "./__MACOSX/site/._f"), &extract.Options{StripComponents: 2})
		s.holds("dotted", "f")
		s.accepts(f, "whole", data, nil)
		s.holds("whole/__MACOSX", "._site", "site/", "site/._index.html")
	})
}

func TestDecodeName(t *testing.T) {
	members := list{"caf\xe9/", "caf\xe9/th\xe9 = 1", "naïve", "l -> caf\xe9/th\xe9", "\xe9xclu"}
	eachFormat(t, members, func(t *testing.T, f format) {
		var raw list
		s := newStore(t)
		s.accepts(f, "out", f.pack(t, members...), excluding(extract.Options{AllowLinks: true, DecodeName: func(name string) (string, error) {
			raw = append(raw, name)
			return latin1(name)
		}}, "éxclu"))
		s.holds("out", "café/", "café/thé = 1", "naïve", "l -> café/thé")
		assert.Equal(t, list{"caf\xe9/", "caf\xe9/th\xe9", "caf\xe9/th\xe9", "\xe9xclu"}, raw)
	})
	s := newStore(t)
	s.accepts(asTar, "out", tarOf(t, "\xe9 = 1", "h => \xe9"), &extract.Options{AllowLinks: true, DecodeName: latin1})
	s.holds("out", "é = 1", "h = 1")
}

// In GBK, 图片 is valid UTF-8 and 文件 is not.
func TestNameInACodePageThatLooksLikeUTF8(t *testing.T) {
	const pictures, file = "\xcd\xbc\xc6\xac", "\xce\xc4\xbc\xfe"
	s, o := newStore(t), &extract.Options{DecodeName: simplifiedchinese.GBK.NewDecoder().String}
	zipped := func(names ...string) []byte {
		return writeZip(t, func(w *zip.Writer) {
			for _, name := range names {
				addToZip(t, w, &zip.FileHeader{Name: name, NonUTF8: name != "naïve"}, "")
			}
		})
	}
	s.accepts(asZip, "gbk", zipped(pictures+"/", pictures+"/a", "naïve", pictures+"/"+file), o)
	s.holds("gbk", "图片/", "图片/a", "naïve", "图片/文件")
	s.accepts(asZip, "unflagged", zipped("图片/a"), o)
	s.holds("unflagged", "图片/", "图片/a")

	for _, members := range []list{{pictures + "/", pictures + "/" + file}, {"p/" + pictures + "/" + file, "other", "p/" + pictures + "/a"}} {
		assert.Contains(t, s.refuses(containment.ErrInvalidName, asTar, "split", tarOf(t, members...), o), "split the directory")
	}
	s.accepts(asTar, "tar", tarOf(t, file+"/", file+"/a", "naïve/a", pictures+"/"+file), o)
	s.holds("tar", "文件/", "文件/a", "naïve/", "naïve/a", "图片/", "图片/文件")
}

func TestDecoderThatLosesBytes(t *testing.T) {
	o := &extract.Options{AllowLinks: true, DecodeName: func(raw string) (string, error) {
		return strings.ToValidUTF8(strings.ReplaceAll(raw, "\xe0", "à"), "\uFFFD"), nil
	}}
	eachFormat(t, list{"l -> x"}, func(t *testing.T, f format) {
		s := newStore(t)
		for _, members := range []list{{"caf\xe9.txt", "caf\xe8.txt"}, {"l -> caf\xe9"}, {"\uFFFD\xe9"}} {
			s.refuses(containment.ErrInvalidName, f, "out", f.pack(t, members...), o)
		}
		s.accepts(f, "out", f.pack(t, "\uFFFD\xe0"), o)
		s.holds("out", "\uFFFDà")
	})
}

func TestDecodeNameComesBeforeBackslashes(t *testing.T) {
	s := newStore(t)
	s.accepts(asZip, "dos", windowsZip(t, "caf\x82\\menu.txt"), &extract.Options{DecodeName: charmap.CodePage437.NewDecoder().String})
	s.holds("dos", "café/", "café/menu.txt = x")
	// The second byte of this character is that of a backslash.
	s.accepts(asZip, "jis", windowsZip(t, "\x95\\\\\x95\\.txt", "\x95\\..x"), &extract.Options{DecodeName: japanese.ShiftJIS.NewDecoder().String})
	s.holds("jis", "表/", "表/表.txt = x", "表..x = x")
}

func TestDecodedNamesAreChecked(t *testing.T) {
	eachFormat(t, list{"l -> x"}, func(t *testing.T, f format) {
		s := newStore(t)
		giving := func(text string, err error) *extract.Options {
			return skipping(extract.Options{AllowLinks: true, DecodeName: func(string) (string, error) { return text, err }}, new(list))
		}
		for text, want := range map[string]error{
			"../../secret": containment.ErrEscapes, "/secret": containment.ErrEscapes, "": containment.ErrInvalidName,
			"a\x00": containment.ErrInvalidName, strings.Repeat("x", 5000): extract.ErrLimit,
		} {
			o := giving(text, nil)
			o.Skip = nil
			s.refuses(want, f, "out", f.pack(t, "\xff"), o)
			s.refuses(want, f, "out", f.pack(t, "l -> \xff"), o)
		}
		for _, member := range (list{"\xff", "l -> \xff"}) {
			cause := errors.New("bad \x1b[2J")
			s.refuses(containment.ErrInvalidName, f, "out", f.pack(t, member), giving("fine", cause))
			s.refuses(cause, f, "out", f.pack(t, member), giving("fine", cause))
			assert.Equal(t, 400, containment.HTTPStatus(f.unpack(t.Context(), s.Root, "out", f.pack(t, member), giving("", fs.ErrNotExist))))
		}
		s.refuses(extract.ErrLimit, f, "out", f.pack(t, "l -> "+strings.Repeat("\xff", 5000)), giving("short", nil))
	})
	o := &extract.Options{DecodeName: func(string) (string, error) { return `..\f`, nil }}
	newStore(t).refuses(containment.ErrEscapes, asZip, "out", rawZip(t, zip.FileHeader{Name: "\xff"}, ""), o)
}
