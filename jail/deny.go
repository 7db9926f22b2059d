package jail

import (
	"errors"
	"path"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A denyList is Config.Deny with its exceptions. A pattern is matched widely and
// an exception narrowly, so that a doubt always ends in a refusal.
type denyList struct {
	patterns   []pattern
	exceptions []string
}

// match returns the first pattern that denies name, or "".
func (d *denyList) match(name string) string {
	pattern := d.firstPattern(name)
	// The exception ".env.*" must not let ".env." through, which is ".env" on FAT.
	if pattern != "" && d.excepts(name) && (d.excepts(withoutIgnored(name)) || slices.Contains(d.exceptions, name)) {
		return ""
	}
	return pattern
}

// doubts reports whether name is allowed although a similar spelling is denied.
// Only the directory can tell whether it finds a denied entry.
func (d *denyList) doubts(name string) bool {
	if len(d.exceptions) > 0 && d.firstPattern(name) != "" {
		return d.match(name) == ""
	}
	plain := norm.NFD.String(plainSpelling(name))
	return plain != name && d.firstPattern(plain) != "" && d.firstPattern(name) == ""
}

func (d *denyList) excepts(name string) bool {
	return slices.ContainsFunc(d.exceptions, func(exception string) bool { return matches(exception, name) })
}

// firstPattern is match without the exceptions.
func (d *denyList) firstPattern(name string) string {
	if len(d.patterns) == 0 {
		return ""
	}
	letters := foldLetters(name)
	folded := letters
	if !isASCII(name) {
		folded = fold(name)
	}
	for _, p := range d.patterns {
		if matches(p.letters, letters) || (folded != letters || p.folded != p.letters) && matches(p.folded, folded) {
			return p.text
		}
	}
	return ""
}

// A pattern is an entry of Deny. It is matched against folded names only, so all
// the letter cases of a name get one answer. It has two forms, because fold turns
// "ß" into two letters, which a "?" would no longer match.
type pattern struct {
	text    string
	letters string // for names from foldLetters
	folded  string // for names from fold

	start, end string // for fastpath.go
}

func checkPattern(text string) error {
	if strings.Contains(text, "/") {
		return errors.New(`a pattern is for one component, and cannot hold "/"`)
	}
	_, err := path.Match(text, "")
	return err
}

func newPattern(text string) pattern {
	p := pattern{text: text, letters: foldPattern(text, foldLetters), folded: foldPattern(norm.NFC.String(text), fold)}
	p.start, p.end = literalEnds(text)
	return p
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
