package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/ianaindex"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
)

// patterns holds the values of -exclude.
type patterns []pattern

type pattern struct {
	glob    string
	isWhole bool // glob is for the whole name, and not for its last component
}

// add reads a slash as an ignore file does: one at the start or in the middle ties the
// pattern to the top of the archive.
func (p *patterns) add(text string) error {
	glob := strings.TrimPrefix(path.Clean(text), "/")
	isWhole := strings.Contains(strings.TrimRight(text, "/"), "/")
	if rest, ok := strings.CutPrefix(glob, "**/"); ok && !strings.Contains(rest, "/") {
		glob, isWhole = rest, false
	}
	glob = strings.ReplaceAll(glob, "[!", "[^") // A shell negates with either.
	switch _, err := path.Match(glob, ""); {
	case err != nil:
		return err
	case glob == "", glob == ".", strings.HasPrefix(glob+"/", "../"):
		return errors.New("it matches no name")
	case strings.Contains(strings.TrimSuffix(glob, "/**"), "**/"), strings.ContainsAny(glob, "{}") && strings.Contains(glob, ","):
		return errors.New("{a,b} and **/ before a path are not supported; give -exclude once for each name or depth")
	}
	*p = append(*p, pattern{glob, isWhole})
	return nil
}

func (p patterns) match(name string) bool {
	for _, pattern := range p {
		subject := name
		if !pattern.isWhole {
			subject = path.Base(name)
		}
		if ok, _ := path.Match(pattern.glob, subject); ok {
			return true
		}
	}
	return false
}

// decoderFor returns an extract.Options.DecodeName for the value of -charset.
func decoderFor(charset string) (func(string) (string, error), error) {
	encoding, _ := ianaindex.IANA.Encoding(charset)
	if encoding == nil {
		return nil, errors.New("unknown character set; give its IANA name, such as cp437, cp866, windows-1252, Shift_JIS, GBK, Big5 or EUC-KR")
	}
	return encoding.NewDecoder().String, nil
}

// foreignNames counts the stored names that are not UTF-8.
type foreignNames struct {
	count       int
	first, last string
}

func (f *foreignNames) note(name string) {
	if name == f.last || utf8.ValidString(name) { // A large file is reported several times.
		return
	}
	if f.count++; f.count == 1 {
		f.first = name
	}
	f.last = name
}

func (f *foreignNames) warn(c console) {
	if f.count > 0 {
		c.warn(fmt.Sprintf("names that are not UTF-8 were stored as they are (%d, such as %s); -charset converts them", f.count, fault.QuoteShort(f.first)))
	}
}

// directoryFS is Root.FS without the rule of io/fs that names are UTF-8.
type directoryFS struct{ *containment.Root }

func (d directoryFS) Open(name string) (fs.File, error)    { return d.OpenRegular(name) }
func (d directoryFS) ReadLink(name string) (string, error) { return d.Readlink(name) }
