package denylist

import (
	"regexp"
	"slices"
	"strings"
)

// A Line is a line of an ignore file, as Git reads it.
type Line struct {
	// Parts are path.Match patterns for one component each, or AnyDepth. They start at
	// the directory of the file, and are nil if the line matches nothing. Git matches
	// bytes, so each member of a class stands for a byte, as in Latin-1.
	Parts []string

	Negated bool   // it starts with "!"
	DirOnly bool   // it ends in "/"
	Warning string // why it does not do what it seems to, or ""
}

// surprises lists what Git reads otherwise than people expect. The expressions see a line
// with its escapes masked.
var surprises = []form{
	{regexp.MustCompile(`\{.*,.*\}`), "Git takes braces as plain characters; give each alternative a line of its own"},
	{regexp.MustCompile(`^[\t\pZ\x{feff}]|[\t\pZ\x{feff}]$`), "Git takes the blank at its start or end as part of the name; drop it"},
	{regexp.MustCompile(`\s#(\s|$)`), `Git takes a "#" after a pattern as part of the name; give the comment a line of its own`},
	{regexp.MustCompile(`[^/*]\*\*+/.`), `versions of Git differ on a "**" that does not stand alone; write a*/b or a*/**/b`},
}

// ParseLine reads one line by the rules of gitignore(5), and guesses nothing.
func ParseLine(text string) (l Line) {
	text = trimAsGit(text)
	if text == "" || text[0] == '#' {
		return l
	}
	if !isSkipped(text) {
		l.Warning = hintFor(surprises, strings.TrimPrefix(text, "!"))
	}
	text, l.Negated = strings.CutPrefix(text, "!")
	text, l.DirOnly = strings.CutSuffix(text, "/")
	if !strings.Contains(text, "/") {
		text = AnyDepth + "/" + text
	}
	l.Parts = splitAsGit(strings.TrimPrefix(text, "/"))
	switch last := len(l.Parts) - 1; {
	case last < 0:
		l.Warning = `Git matches nothing by it, since a class is wrong or not closed, or a "\" ends it`
	case slices.ContainsFunc(l.Parts, func(part string) bool { return part == "" || part == "." || part == ".." }):
		l.Parts, l.Warning = nil, `Git matches nothing by a name that is empty, "." or ".."; write /a for ./a`
	case l.Parts[last] == AnyDepth:
		l.Parts = append(l.Parts, "*") // "a/**" matches all that is in a, and not a itself.
	}
	return l
}

// trimAsGit cuts a carriage return, and then spaces, from the end of a line.
func trimAsGit(text string) string {
	return trimEnd(strings.TrimSuffix(text, "\r"), func(r rune) bool { return r == ' ' })
}

// splitAsGit cuts text at the slashes outside its classes, and rewrites each name for
// path.Match. It returns nil if text is malformed.
func splitAsGit(text string) (parts []string) {
	var part []byte
	for text += "/"; text != ""; {
		c, isEscaped := text[0], text[0] == '\\'
		if text = text[1:]; isEscaped {
			if text == "/" {
				return nil
			}
			c, text = text[0], text[1:]
		}
		switch {
		case c == '/':
			name := string(part)
			if len(name) > 1 && strings.Trim(name, "*") == "" {
				if name = AnyDepth; isEscaped {
					parts = append(parts, "*") // Only before a plain slash can it stand for no directory.
				}
			}
			parts, part = append(parts, name), part[:0]
		case isEscaped:
			part = append(part, Escape(string([]byte{c}))...)
		case c == '[':
			class, rest, ok := cutClass(text[:len(text)-1])
			if !ok {
				return nil
			}
			part, text = append(part, class...), text[len(text)-1-len(rest):]
		default:
			part = append(part, c)
		}
	}
	return parts
}

var namedClasses = map[string]string{
	"alnum": "0-9A-Za-z", "alpha": "A-Za-z", "blank": " \t", "cntrl": "\x01-\x1f\x7f", "digit": "0-9", "graph": "!-~",
	"lower": "a-z", "print": " -~", "punct": "!-/:-@\\[-`{-~", "space": " \t\n\r", "upper": "A-Z", "xdigit": "0-9A-Fa-f",
}

// gitMember is the next thing in a class: a named class, or a byte with the end of its range.
var gitMember = regexp.MustCompile(`(?s)^(?:\[:([^\]]*):\]|\\?(.)(?:-(?:\\(.)|([^\]])))?)`)

// cutClass rewrites the class with which text starts, after its "[", for path.Match.
func cutClass(text string) (class, rest string, ok bool) {
	var out strings.Builder
	if out.WriteByte('['); strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^") {
		out.WriteByte('^')
		text = text[1:]
	}
	for first := true; first || !strings.HasPrefix(text, "]"); first = false {
		m := gitMember.FindStringSubmatch(Bytewise(text[:min(len(text), longestMember)]))
		switch {
		case m == nil, m[2] == "" && namedClasses[m[1]] == "":
			return "", "", false
		case m[2] == "":
			out.WriteString(namedClasses[m[1]])
		case m[3]+m[4] > m[2]:
			out.WriteString(`\` + m[2] + `-\` + m[3] + m[4])
		default:
			out.WriteString(`\` + m[2]) // A range that runs backwards has only its first member.
		}
		text = text[len([]rune(m[0])):]
	}
	return out.String() + "]", text[1:], true
}

// longestMember is enough bytes for gitMember, even if the name of a class is misspelled.
const longestMember = 24

// Bytewise returns text as Git sees it, with a character for each byte.
func Bytewise(text string) string {
	characters := make([]rune, len(text))
	for i := range characters {
		characters[i] = rune(text[i])
	}
	return string(characters)
}
