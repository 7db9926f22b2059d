package jail

import (
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A glob is a path.Match pattern for one component. It matches a name as that is
// spelled, and also in any other letter case or normalization. That takes two more
// forms, because fold turns "ß" into two letters, which a "?" would no longer match.
type glob struct {
	// Every ASCII name that matches has these characters and ends, in lower case. They
	// rule most names out without the cost of path.Match.
	needs      charSet
	start, end string

	text    string
	letters string // for names from foldLetters
	folded  string // for names from fold
}

// A charSet has a bit for each character, which several characters may share.
type charSet uint64

var charBits = func() (bits [256]charSet) {
	for c := range bits {
		bits[c] = 1 << (foldLetter(rune(c)) % 61)
	}
	return bits
}()

// A foldedName is a name in the forms that a glob needs.
type foldedName struct {
	text, letters, folded string
	isASCII               bool
	has                   charSet // every bit, unless the name is ASCII
}

func (n *foldedName) set(name string) {
	var has charSet
	var highBits byte
	for _, c := range []byte(name) {
		has, highBits = has|charBits[c], highBits|c
	}
	if n.text, n.has, n.isASCII = name, has, highBits < utf8.RuneSelf; n.isASCII {
		n.letters = strings.ToLower(name)
		n.folded = n.letters
	} else {
		n.letters, n.folded, n.has = foldLetters(name), fold(name), ^charSet(0)
	}
}

func (g *glob) matches(n *foldedName) bool { return g.needs&^n.has == 0 && g.matchesSomeForm(n) }

func (g *glob) matchesSomeForm(n *foldedName) bool {
	if n.isASCII && (!strings.HasPrefix(n.letters, g.start) || !strings.HasSuffix(n.letters, g.end)) {
		return false
	}
	// A negated class needs the first form: "[^a-z]*" matches "README", and not "readme".
	return matches(g.text, n.text) || matches(g.letters, n.letters) || matches(g.folded, n.folded) ||
		!n.isASCII && strings.ContainsAny(g.text, "?^") && matches(g.text, oneCharacterPerByte(n.text))
}

// oneCharacterPerByte returns name as Git sees it, for which "??" matches "é".
func oneCharacterPerByte(name string) string {
	bytes := []byte(name)
	for i, c := range bytes {
		if c >= utf8.RuneSelf {
			bytes[i] = 0xff // It is no part of any character.
		}
	}
	return string(bytes)
}

// invisibleWord finds a pattern that is about invisible characters, such as one with
// U+202E between two stars. Dropping those, as fold does, would deny every name.
var invisibleWord = regexp.MustCompile(`[*?\]]\\?\x00+[*?\[]|^[\\\x00]*[*?][*?\\\x00]*$`)

func newGlob(text string) glob {
	g := glob{text: text, letters: foldPattern(text, foldLetters), folded: foldPattern(norm.NFC.String(text), fold)}
	if invisibleWord.MatchString(replaceInvisible(text, 0)) {
		g.folded = g.letters
	}
	if !isASCII(text) {
		return g
	}
	lower := strings.ToLower(text)
	g.start, g.end = lower[:strings.IndexAny(lower+"*", `*?[\`)], lower[strings.LastIndexAny(lower, `*?]\`)+1:]
	beforeClass, _ := cutBefore(lower, '[')
	for _, c := range []byte(beforeClass + g.end) {
		if c != '*' && c != '?' && c != '\\' {
			g.needs |= charBits[c]
		}
	}
	return g
}

// withoutNegations returns text with "?" in the place of each negated class. The
// result matches every name that text matches in some letter case.
func withoutNegations(text string) string {
	var b strings.Builder
	for text != "" {
		var plain, class string
		plain, text = cutBefore(text, '[')
		if class, text = cutBefore(text, ']'); strings.HasPrefix(class, "[^") {
			class, text = "?", text[1:]
		}
		b.WriteString(plain + class)
	}
	return b.String()
}

// foldPattern folds all of a pattern but its classes, which it widens instead.
func foldPattern(text string, foldText func(string) string) string {
	var b strings.Builder
	for text != "" {
		var plain, class string
		plain, text = cutBefore(text, '[')
		class, text = cutBefore(text, ']')
		b.WriteString(foldText(plain) + class + foldedMembers(class))
	}
	return b.String()
}

// cutBefore cuts a pattern before the first c that is not escaped, or at its end.
func cutBefore(text string, c byte) (before, rest string) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case c:
			return text[:i], text[i:]
		case '\\':
			i++
		}
	}
	return text, ""
}

// foldedMembers returns the folded letters that class, given without its "]",
// must list too. Folding its text instead would turn "A-z" into "a-z".
func foldedMembers(class string) string {
	if class == "" {
		return ""
	}
	listed := "[\x00" + strings.TrimPrefix(class[1:], "^") + "]" // The NUL keeps a second "^" a member.
	var members []rune
	for _, cased := range unicode.CaseRanges {
		for r := rune(cased.Lo); r <= rune(cased.Hi); r++ {
			if folded := foldLetter(r); matches(listed, string(r)) && !matches(listed, string(folded)) {
				members = append(members, folded)
			}
		}
	}
	return string(members)
}

func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name)
	return ok
}
