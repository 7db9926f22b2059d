package jail

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/containment/containment/internal/denylist"
)

// A glob is a path.Match pattern for one component. It matches a name as that is
// spelled, and also in any other letter case or normalization. That takes two more
// forms, because fold turns "ß" into two letters, which a "?" would no longer match.
type glob struct {
	// Every name that matches has these traits and ends, once it is folded. They rule
	// most names out without the cost of path.Match.
	needs      traits
	start, end string

	text     string
	letters  string // for names from foldLetters
	folded   string // for names from fold
	bytewise bool   // "?" and a class match one byte, as in Git, and not one character
}

// traits has a bit for each byte of a name, and one each for its first and its last byte.
// Several bytes may share a bit.
type traits struct{ ascii, other, ends uint64 }

func (t *traits) add(bytes, start, end string) {
	for _, c := range []byte(bytes) {
		if c >= utf8.RuneSelf {
			t.other |= 1 << (c % 64)
		} else {
			t.ascii |= 1 << ((c ^ c&64>>1) % 64) // Small letters share no bit with digits and marks.
		}
	}
	if start != "" {
		t.ends |= 1 << (32 + start[0]%32)
	}
	if end != "" {
		t.ends |= 1 << (end[len(end)-1] % 32)
	}
}

func (t *traits) within(all *traits) bool {
	return t.ascii&^all.ascii|t.other&^all.other|t.ends&^all.ends == 0
}

// A foldedName is a name in the forms that a glob needs.
type foldedName struct {
	text, letters, folded string
	isASCII               bool
	has                   traits
}

func (n *foldedName) set(name string) {
	n.text, n.letters, n.isASCII = name, foldLetters(name), isASCII(name)
	n.has.add(n.letters, n.letters, n.letters)
	if n.folded = n.letters; !n.isASCII {
		n.folded = fold(name)
		n.has.add(n.folded, n.folded, n.folded)
	}
}

func (g *glob) matches(n *foldedName) bool { return g.needs.within(&n.has) && g.matchesSomeForm(n) }

func (g *glob) matchesSomeForm(n *foldedName) bool {
	if !g.hasEnds(n.letters) && (n.isASCII || !g.hasEnds(n.folded)) {
		return false
	}
	// A negated class needs the first form: "[^a-z]*" matches "README", and not "readme".
	return g.match(g.text, n.text) || g.match(g.letters, n.letters) || g.match(g.folded, n.folded) ||
		!n.isASCII && !g.bytewise && strings.ContainsAny(g.text, "?^") && matches(g.text, oneCharacterPerByte(n.text))
}

// matchesExactly reports whether g matches n as that is spelled, and would also if letter
// case were ignored. The second test matters only for a negated class.
func (g *glob) matchesExactly(n *foldedName) bool {
	return g.match(g.text, n.text) && g.match(g.letters, n.letters)
}

func (g *glob) hasEnds(name string) bool {
	return strings.HasPrefix(name, g.start) && strings.HasSuffix(name, g.end)
}

func (g *glob) match(form, name string) bool {
	if g.bytewise && !isASCII(name) {
		name = denylist.Bytewise(name)
	}
	return matches(form, name)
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
// Anywhere else they are strays from a paste. The expression sees each as a NUL.
var invisibleWord = regexp.MustCompile(`\*\\?\x00+\*|^[\\\x00]*[*?][*?\\\x00]*$`)

var withoutMarks = strings.NewReplacer("*", "", "?", "", `\`, "")

func newGlob(text string, bytewise bool) glob {
	g := glob{text: text, letters: foldPattern(text, foldLetters), bytewise: bytewise}
	if g.folded = g.letters; !isASCII(text) && !invisibleWord.MatchString(replaceInvisible(text, 0)) {
		g.folded = foldPattern(norm.NFC.String(text), fold)
	}
	if lower := g.letters; lower == g.folded && utf8.ValidString(text) {
		g.start, g.end = lower[:strings.IndexAny(lower+"*", `*?[\`)], lower[strings.LastIndexAny(lower, `*?]\`)+1:]
		g.needs.add(rewrite(lower, withoutMarks.Replace, func(string) string { return "" }), g.start, g.end)
	}
	if bytewise && !isASCII(text) {
		for _, form := range []*string{&g.text, &g.letters, &g.folded} {
			*form = rewrite(*form, denylist.Bytewise, unchanged)
		}
	}
	return g
}

// withoutNegations returns text with "?" in the place of each negated class. The
// result matches every name that text matches in some letter case.
func withoutNegations(text string) string {
	return rewrite(text, unchanged, func(class string) string {
		if strings.HasPrefix(class, "[^") {
			return "?"
		}
		return class
	})
}

// foldPattern folds all of a pattern but its classes, which it widens instead.
func foldPattern(text string, foldText func(string) string) string {
	return rewrite(text, foldText, widenClass)
}

// rewrite passes the classes of a pattern through one function, and the rest through another.
func rewrite(text string, onPlain, onClass func(string) string) string {
	if !strings.Contains(text, "[") {
		return onPlain(text)
	}
	var b strings.Builder
	for text != "" {
		plain, rest := cutBefore(text, '[')
		class, rest := cutBefore(rest, ']')
		if b.WriteString(onPlain(plain)); class != "" {
			b.WriteString(onClass(class + "]"))
		}
		text = strings.TrimPrefix(rest, "]")
	}
	return b.String()
}

func unchanged(text string) string { return text }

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

// widenClass adds to a class the folded forms of its letters. Folding its text instead
// would turn "A-z" into "a-z".
func widenClass(class string) string {
	listed := "[\x00" + strings.TrimPrefix(class[1:], "^") // The NUL keeps a second "^" a member.
	var members []rune
	runes := []rune(class[1 : len(class)-1])
	lowest, highest := slices.Min(runes), slices.Max(runes)
	for _, cased := range unicode.CaseRanges {
		if rune(cased.Lo) > highest {
			break
		}
		for r := max(rune(cased.Lo), lowest); r <= min(rune(cased.Hi), highest); r++ {
			if folded := foldLetter(r); folded != r && matches(listed, string(r)) && !matches(listed, string(folded)) {
				members = append(members, folded)
			}
		}
	}
	return class[:len(class)-1] + string(members) + "]"
}

func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name)
	return ok
}
