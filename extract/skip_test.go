package extract_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
)

// skipping returns o with a Skip that leaves out all it may, and notes the names.
func skipping(o extract.Options, names *list) *extract.Options {
	o.Skip = func(name string, _ error) bool {
		*names = append(*names, name)
		return true
	}
	return &o
}

func TestSkip(t *testing.T) {
	for _, c := range []struct {
		name                   string
		options                extract.Options
		members, skipped, want list
	}{
		{"links are off", extract.Options{}, list{"f", "./d/l -> ../f", "h => f"}, list{"./d/l", "h"}, list{"f"}},
		{"virtualenv", *withLinks, list{"python -> python3", "python3 -> /usr/bin/python3"}, list{"python3"}, list{"python -> python3"}},
		{"leads out", *withLinks, list{"a -> b", "b -> ../x", "c -> b", "in -> f"}, list{"a", "b", "c"}, list{"in -> f"}},
		{"loop", *withLinks, list{"a -> b", "b -> a", "f"}, list{"a", "b"}, list{"f"}},
		{"given twice", *withLinks, list{"l -> ..", "l -> ../x"}, list{"l"}, nil},
		{"over a directory", *withLinks, list{"l/", "l -> .."}, list{"l"}, nil},
		{"replaced", *withLinks, list{"l -> /", "l/", "l/f"}, list{"l"}, list{"l/", "l/f"}},
		{"earlier member stays", *withLinks, list{"d/", "d -> /", "d/f"}, list{"d"}, list{"d/", "d/f"}},
		{"hard links", *withLinks, list{"l -> /", "h => l", "g => ../x", "f"}, list{"l", "h", "g"}, list{"f"}},
		{"stripped", extract.Options{AllowLinks: true, StripComponents: 1}, list{"v1/f", "latest -> v1"}, list{"latest"}, list{"f"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachFormat(t, c.members, func(t *testing.T, f format) {
				s, data := newStore(t), f.pack(t, c.members...)
				var first error
				o := c.options
				o.Skip = func(_ string, refusal error) bool {
					first = refusal
					return false
				}
				s.unchanged(func() {
					err := f.unpack(t.Context(), s.Root, "out", data, &o)
					require.Error(t, first)
					require.EqualError(t, err, first.Error())
				})

				var skipped list
				s.accepts(f, "out", data, skipping(c.options, &skipped))
				assert.Equal(t, c.skipped, skipped)
				s.holds("out", c.want...)
			})
		})
	}
}

func TestSkipSpecialMembers(t *testing.T) {
	var skipped list
	s := newStore(t, "full/old")
	device, unknown := retype(tarOf(t, "dev/null")[:512], tar.TypeChar), retype(tarOf(t, "acl = content")[:1024], 'A')
	data := slices.Concat(device, unknown, tarOf(t, "l -> f", "f = 1"))
	s.accepts(asTar, "full", data, skipping(*mergingLinks, &skipped))
	s.accepts(asZip, "full", writeZip(t, func(w *zip.Writer) {
		h := &zip.FileHeader{Name: "socket"}
		h.SetMode(fs.ModeSocket)
		addToZip(t, w, h, "")
	}), skipping(*merging, &skipped))
	assert.Equal(t, list{"dev/null", "acl", "l", "socket"}, skipped)
	s.holds("full", "old = store/full/old", "f = 1")

	s.refuses(extract.ErrLimit, asTar, "out", data, skipping(extract.Options{MaxBytes: 7}, &skipped))
	s.refuses(extract.ErrLimit, asTar, "out", data, skipping(extract.Options{MaxEntries: 3}, &skipped))
}

func TestNeverSkipped(t *testing.T) {
	needLinks(t)
	linked := zipOf(t, "l -> target")
	fifo := func(name string) []byte { return retype(tarOf(t, name), tar.TypeFifo) }
	for name, c := range map[string]struct {
		format
		data []byte
		want error
	}{
		"below a link":           {asTar, tarOf(t, "l -> ..", "l/f"), containment.ErrSymlink},
		"below an absolute link": {asTar, tarOf(t, "l -> /", "l/d/f"), containment.ErrSymlink},
		"below a hard link":      {asTar, tarOf(t, "l -> /etc", "h => l", "g => h", "g/x"), containment.ErrSymlink},
		"link below a link":      {asTar, tarOf(t, "l -> .", "l/m -> /"), containment.ErrSymlink},
		"FIFO below a link":      {asTar, slices.Concat(tarOf(t, "l -> .")[:512], fifo("l/p")), containment.ErrSymlink},
		"name that climbs":       {asTar, fifo("../p"), containment.ErrEscapes},
		"long target":            {asTar, tarOf(t, "l -> /"+strings.Repeat("x", 4095)), extract.ErrLimit},
		"deep hard link":         {asTar, tarOf(t, "h => "+strings.Repeat("d/", 256)+"f"), extract.ErrLimit},
		"corrupt link":           {asZip, flip(linked, bytes.Index(linked, []byte("target"))), extract.ErrFormat},
		"encrypted":              {asZip, rawZip(t, zip.FileHeader{Name: "f", Flags: 1}, ""), extract.ErrFormat},
		"truncated":              {asTar, retype(tarOf(t, "x = content"), 'A')[:515], extract.ErrFormat},
	} {
		t.Run(name, func(t *testing.T) {
			for _, allowLinks := range []bool{false, true} {
				newStore(t).refuses(c.want, c.format, "out", c.data, skipping(extract.Options{AllowLinks: allowLinks}, new(list)))
			}
		})
	}
}
