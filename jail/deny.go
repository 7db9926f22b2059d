package jail

import (
	"errors"
	"path"
	"strings"
	"unicode"
)

// pattern is an entry of Deny. It is matched against folded names only, so all
// the letter cases of a name get one answer.
type pattern struct {
	text    string
	letters string // for foldLetters, under which "?" and a class stay in step with the name
	folded  string // for fold
}

type patterns []pattern

func parsePattern(text string) (pattern, error) {
	if strings.Contains(text, "/") {
		return pattern{}, errors.New(`a pattern is for one component, and cannot hold "/"`)
	}
	if _, err := path.Match(text, ""); err != nil {
		return pattern{}, err
	}
	p := pattern{text: text}
	for text != "" {
		var plain, class string
		plain, text = cutBefore(text, '[')
		class, text = cutBefore(text, ']')
		class += foldedMembers(class)
		p.letters += foldLetters(plain) + class
		p.folded += fold(plain) + class
	}
	return p, nil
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
	listed := "[\x00" + strings.TrimPrefix(class[1:], "^") + "]" // NUL keeps a second "^" a member.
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

// match returns the first pattern that name matches in any letter case, or "".
func (ps patterns) match(name string) string {
	if len(ps) == 0 {
		return ""
	}
	letters, folded := foldLetters(name), fold(name)
	for _, p := range ps {
		if matches(p.letters, letters) || (folded != letters || p.folded != p.letters) && matches(p.folded, folded) {
			return p.text
		}
	}
	return ""
}
