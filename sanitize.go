package containment

import (
	"path"
	"strings"
	"unicode/utf8"

	"github.com/containment/containment/internal/pathtext"
)

// SanitizeSegment turns s into a name that is safe to store and to show. It is
// for a name that must be accepted whatever it is, such as an upload's. Where a
// bad name can be refused, [CheckSegment] is the better choice.
//
// The result passes [Portable], starts with neither "." nor "-", and has no
// invisible or direction-changing character. A name that is already so comes back
// unchanged, in any script. Otherwise:
//
//   - Only the last component is kept, whether "/" or "\" comes before it.
//   - A control character, a line break, a byte that is not UTF-8 and each of
//     <>:"|?* become "_".
//   - Invisible characters are removed, except where spelling needs them: the
//     joiners and variation selectors in Persian, Indic scripts, Japanese names,
//     emoji and the like.
//   - Trailing dots and spaces are removed.
//   - A name that is then empty, starts with "." or "-", or is a device name on
//     Windows gets "_" in front.
//   - A name of more than 255 bytes is cut between two code points and keeps its
//     extension, including the ".tar" of ".tar.gz".
//
// Sanitizing twice changes nothing more, and the result is the same on every
// system and with every version of Go.
//
// Two inputs can give one result, so store the file with [Root.PutNew], which
// never replaces another. Check an extension on the result and not on s: "a.php."
// becomes "a.php".
func SanitizeSegment(s string) string {
	s = strings.TrimRight(s, `/\`)
	s = s[strings.LastIndexAny(s, `/\`)+1:]
	// One repair can call for another: a cut may leave a trailing space or a device
	// name. The loop ends because only the first "_" makes the name longer.
	for {
		name := strings.TrimRight(cleanCharacters(s), ". ")
		if name == "" || name[0] == '.' || name[0] == '-' || pathtext.WhyWindowsMisreads(name) != "" {
			name = "_" + name
		}
		if name = shortenSegment(name); name == s {
			return name
		}
		s = name
	}
}

// shortenSegment cuts name to the 255 bytes that Portable allows. It keeps the
// extension if that leaves room for one character before it.
func shortenSegment(name string) string {
	const limit = 255
	if len(name) <= limit {
		return name
	}
	ext := path.Ext(name)
	if inner := path.Ext(strings.TrimSuffix(name, ext)); strings.EqualFold(inner, ".tar") {
		ext = inner + ext
	}
	if len(ext) > limit-utf8.UTFMax {
		ext = ""
	}
	end := limit - len(ext)
	for !utf8.RuneStart(name[end]) {
		end--
	}
	return strings.TrimRight(name[:end], string(joiner)+string(nonJoiner)) + ext
}

const (
	nonJoiner      = '\u200c'
	joiner         = '\u200d'
	vowelSeparator = '\u180e' // It acts as a non-joiner in Mongolian.
	keycap         = '\u20e3'
)

// cleanCharacters replaces what Portable forbids and removes what is invisible.
func cleanCharacters(s string) string {
	var clean strings.Builder
	var last, before, after rune // The last character kept, and the visible ones around r.
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if flag := regionalFlag(s); flag != "" {
			clean.WriteString(flag)
			s, last, before = s[len(flag):], 0, 0
			continue
		}
		s = s[size:]
		if r == utf8.RuneError && size == 1 || forbiddenRunes.has(r) {
			r = '_'
		}
		// A visible character takes at most one selector, and then at most one joiner.
		switch {
		case !invisibleRunes.has(r):
			before = r
			after, _ = utf8.DecodeRuneInString(strings.TrimLeftFunc(s, invisibleRunes.has))
		case last == before && modifies(r, before, after):
		case (last == before || selectorRunes.has(last)) && joins(r, before, after):
		default:
			continue
		}
		clean.WriteRune(r)
		last = r
	}
	return clean.String()
}

// modifies reports whether the invisible r can change the look of the character before it.
func modifies(r, before, after rune) bool {
	switch {
	case r == '\ufe0e' || r == '\ufe0f':
		return emojiRunes.has(before) || after == keycap && strings.ContainsRune("#0123456789", before)
	case selectorRunes.has(r):
		return hanRunes.has(before) || shapedRunes.has(before)
	}
	return hieroglyphRunes.has(r) && hieroglyphRunes.has(before)
}

// joins reports whether the invisible r can change how its neighbors are joined.
func joins(r, before, after rune) bool {
	switch r {
	case joiner:
		return arabicRunes.has(before) || shapedRunes.has(before) || emojiRunes.has(before) && emojiRunes.has(after)
	case nonJoiner:
		// Persian also puts one between a Latin word or a number and its suffix.
		return shapedRunes.has(before) || arabicRunes.has(after) && (arabicRunes.has(before) || alphanumericRunes.has(before))
	}
	return r == vowelSeparator && mongolianRunes.has(before)
}

// regionalFlag returns the flag of England, Scotland or Wales if s starts with it.
// These are spelled with tag characters, which anywhere else only hide ASCII text.
func regionalFlag(s string) string {
	const gb, end = "\U0001F3F4\U000E0067\U000E0062", "\U000E007F"
	for _, flag := range [...]string{
		gb + "\U000E0065\U000E006E\U000E0067" + end,
		gb + "\U000E0073\U000E0063\U000E0074" + end,
		gb + "\U000E0077\U000E006C\U000E0073" + end,
	} {
		if strings.HasPrefix(s, flag) {
			return flag
		}
	}
	return ""
}

// runeRanges is a set of code points, as pairs of a first and a last one. The sets
// are written out, in whole blocks where possible, because the tables of package
// unicode change from one version of Go to the next.
type runeRanges [][2]rune

func (set runeRanges) has(r rune) bool {
	for _, span := range set {
		if span[0] <= r && r <= span[1] {
			return true
		}
	}
	return false
}

var (
	// These are the controls, the line and paragraph separators, and <>:"|?*.
	forbiddenRunes = runeRanges{
		{0, 0x1F}, {0x7F, 0x9F}, {0x2028, 0x2029},
		{'<', '<'}, {'>', '?'}, {':', ':'}, {'"', '"'}, {'|', '|'}, {'*', '*'},
	}

	// These are Unicode's Default_Ignorable_Code_Point, which includes every control
	// of direction and the ranges reserved for more of its kind, and the format
	// characters for annotations (U+FFF9 to U+FFFB) and hieroglyphs (from U+13430).
	invisibleRunes = runeRanges{
		{0xAD, 0xAD}, {0x34F, 0x34F}, {0x61C, 0x61C}, {0x115F, 0x1160}, {0x17B4, 0x17B5}, {0x180B, 0x180F},
		{0x200B, 0x200F}, {0x202A, 0x202E}, {0x2060, 0x206F}, {0x3164, 0x3164}, {0xFE00, 0xFE0F},
		{0xFEFF, 0xFEFF}, {0xFFA0, 0xFFA0}, {0xFFF0, 0xFFFB}, {0x13430, 0x1343F}, {0x1BCA0, 0x1BCA3},
		{0x1D173, 0x1D17A}, {0xE0000, 0xE0FFF},
	}
	selectorRunes = runeRanges{{0x180B, 0x180D}, {0x180F, 0x180F}, {0xFE00, 0xFE0F}, {0xE0100, 0xE01EF}}

	// These are Arabic and the scripts that join as it does: Syriac, N'Ko, Mandaic and Adlam.
	arabicRunes = runeRanges{{0x600, 0x8FF}, {0xFB50, 0xFDFF}, {0xFE70, 0xFEFC}, {0x1E900, 0x1E95F}}

	// These are the other scripts whose spelling uses joiners or selectors: Hebrew,
	// those of South and Southeast Asia, Mongolian and Tifinagh.
	shapedRunes = runeRanges{
		{0x590, 0x5FF}, {0x900, 0xDFF}, {0xF00, 0x109F}, {0x1700, 0x18AF}, {0x1900, 0x1C4F}, {0x2D30, 0x2D7F},
		{0xA800, 0xAAFF}, {0xABC0, 0xABFF}, {0x11000, 0x11FFF},
	}

	// These are the blocks of symbols, and the few emoji that lie outside them.
	emojiRunes = runeRanges{
		{0xA9, 0xA9}, {0xAE, 0xAE}, {0x203C, 0x203C}, {0x2049, 0x2049}, {0x2122, 0x2122}, {0x2139, 0x2139},
		{0x2190, 0x2BFF}, {0x3030, 0x3030}, {0x303D, 0x303D}, {0x3297, 0x3299}, {0x1F000, 0x1FAFF},
	}

	hanRunes          = runeRanges{{0x3400, 0x9FFF}, {0xF900, 0xFAFF}, {0x20000, 0x3FFFF}}
	mongolianRunes    = runeRanges{{0x1800, 0x18AF}}
	hieroglyphRunes   = runeRanges{{0x13000, 0x143FF}}
	alphanumericRunes = runeRanges{{'0', '9'}, {'A', 'Z'}, {'a', 'z'}}
)
