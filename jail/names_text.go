package jail

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/containment/containment/internal/spelling"
)

// Many file systems find one entry under several names. The functions here say
// from the text alone which names could be one entry on some file system.
// names_disk.go asks the actual file system whether they are.
//
//   - Another letter case: macOS, Windows, CIFS, FAT, exFAT, and ext4 with casefold.
//   - Composed or decomposed Unicode, and invisible characters: macOS, ext4 with casefold, ZFS.
//   - Trailing dots or spaces: FAT, exFAT and Windows servers.
//   - Bytes that are not UTF-8: exfat-fuse.
//   - Short names: Windows, FAT, NTFS and Samba.

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// foldLetter goes by way of the upper case, as NTFS and FAT do. That joins "ı"
// with "i".
func foldLetter(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

// foldLetters removes letter case, and keeps the number of characters.
func foldLetters(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	return strings.Map(foldLetter, s)
}

// dropInvisible drops the characters that HFS+ and ext4 skip in a lookup.
func dropInvisible(s string) string { return replaceInvisible(s, -1) }

func replaceInvisible(s string, with rune) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			return with
		}
		return r
	}, s)
}

// fold gives one spelling to all the letter cases of a name, composed or
// decomposed, as APFS and ext4 do. It joins "ß" with "ss".
func fold(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	s = cases.Fold().String(foldLetters(norm.NFD.String(dropInvisible(s))))
	// "İ" has become "i" and a dot, but foldLetter joins it with a plain "i".
	return norm.NFC.String(strings.ReplaceAll(s, "i\u0307", "i"))
}

// withoutIgnored returns name without the characters that a file system may ignore.
// FAT drops trailing dots, and a Windows server also drops spaces and "::$DATA".
func withoutIgnored(name string) string {
	if !isASCII(name) && utf8.ValidString(name) {
		name = dropInvisible(name)
	}
	name, _, _ = strings.Cut(name, "::$")
	return strings.TrimRight(name, ". ")
}

// plainSpelling is withoutIgnored, and also replaces compatibility characters such
// as "．", which ZFS can be set to read as ASCII.
func plainSpelling(name string) string {
	if !isASCII(name) {
		name = norm.NFKC.String(name)
	}
	return withoutIgnored(name)
}

// spellingKey is equal for two names that may be one entry, unless one of them
// is opaque.
func spellingKey(name string) string { return fold(plainSpelling(name)) }

// isOpaque reports whether name may stand for an entry whose name cannot be told
// from it. That is so for a short name, and for bytes that are not UTF-8, which
// the file system reads in a way of its own: exfat-fuse takes "\xc0\xae" for ".".
func isOpaque(name string) bool {
	return !spelling.OnlyCases(name) && (looksShort(name) || !utf8.ValidString(name))
}

// looksShort reports whether name has the form of the 8.3 names that FAT, NTFS
// and Samba make up, such as "ENV~1" for ".env".
func looksShort(name string) bool {
	if !strings.Contains(name, "~") {
		return false
	}
	stem, extension, _ := strings.Cut(plainSpelling(name), ".")
	return strings.Contains(strings.TrimRight(stem, "~"), "~") &&
		utf8.RuneCountInString(stem) <= 8 && utf8.RuneCountInString(extension) <= 3
}
