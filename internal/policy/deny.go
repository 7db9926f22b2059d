package policy

import (
	"errors"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"
)

// spellings is a name or a pattern as written, with each letter folded, and as
// fully folded. The second keeps "?" and classes in step with the letters.
type spellings [3]string

func spell(s string) spellings { return spellings{s, foldLetters(s), fold(s)} }

type patterns []spellings

func checkPattern(pattern string) error {
	if strings.Contains(pattern, "/") {
		return errors.New(`a pattern is for one component, and cannot hold "/"`)
	}
	_, err := path.Match(pattern, "")
	return err
}

// match returns the first pattern that name matches in any letter case, or "".
func (ps patterns) match(name string) string {
	if len(ps) == 0 {
		return ""
	}
	names := spell(name)
	for _, p := range ps {
		for i := range p {
			if i > 0 && p[i] == p[i-1] && names[i] == names[i-1] {
				continue
			}
			if ok, _ := path.Match(p[i], names[i]); ok {
				return p[0]
			}
		}
	}
	return ""
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

// foldLetters goes by way of the upper case, which joins "ſ" with "s" and "ς"
// with "σ".
func foldLetters(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, s)
}

// toASCII has the remaining characters that APFS or ext4 read as ASCII.
var toASCII = strings.NewReplacer(
	"ß", "ss", "ﬀ", "ff", "ﬁ", "fi", "ﬂ", "fl", "ﬃ", "ffi", "ﬄ", "ffl", "ﬅ", "st", "ﬆ", "st",
	"\u037e", ";", "\u1fef", "`",
)

// fold gives one spelling to all the names that some file system takes for the
// same ASCII name. HFS+ and ext4 skip invisible characters, so they are dropped.
func fold(s string) string {
	if s = foldLetters(s); isASCII(s) {
		return s
	}
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			return -1
		}
		return r
	}, toASCII.Replace(s))
}

// key is equal for two names if they may be one entry. Beyond ASCII only the
// file system can tell, since it may also normalize.
func key(name string) string {
	if name = fold(name); isASCII(name) {
		return name
	}
	return "/"
}
