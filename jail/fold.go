package jail

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

// foldLetter goes by way of the upper case, which joins "ſ" with "s" and "ς"
// with "σ".
func foldLetter(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

func foldLetters(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	return strings.Map(foldLetter, s)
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
