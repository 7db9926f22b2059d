// Package denylist reads the patterns of a jail's Deny as people write them, and the
// lines of an ignore file as Git does. It only parses. Package jail does the matching.
package denylist

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/containment/containment/internal/expand"
	"github.com/containment/containment/internal/fault"
)

// A Pattern is one entry of Deny. It denies whatever any of its readings denies.
type Pattern struct {
	Readings []Reading
	Negated  bool // it starts with "!", by which an ignore file makes an exception
}

// A Reading is one thing that a pattern can mean. For example, "config/**/*.pem"
// has the Dir "config" and the Parts "**" and "*.pem".
type Reading struct {
	// Dir holds the names before the first wildcard, unescaped. It is a host path or
	// is relative to the project. If it is empty, Parts may start at any depth.
	Dir string

	// Parts are path.Match patterns for one component each, or AnyDepth.
	Parts []string
}

// AnyDepth stands for any number of directories, if another part follows it.
const AnyDepth = "**"

const (
	maxLength       = 4096
	maxAlternatives = 256
	maxExpanded     = 16 << 10 // the bytes of all alternatives, on which the cost of New depends
)

var (
	comment      = regexp.MustCompile(`^#+(\s|$)`)
	finalComment = regexp.MustCompile(`\s+#(\s.*|\pL[^*?]*)?$`)
	twoLines     = regexp.MustCompile(`\n|\r[^\]]`) // Lists for macOS have "Icon[\r]".
	quoted       = regexp.MustCompile(`^(".+"|'.+')$`)
	escaped      = regexp.MustCompile(`(?s)\\(.)`)
	expandsFirst = regexp.MustCompile(`^(~/|\$[\w{])`)

	// windowsPath finds a backslash that makes more sense as a separator than as an escape.
	windowsPath = regexp.MustCompile(`\\[\pL\pN_]|([\pL\pN_.~]|\*\*)\\[.*]`)
	namedClass  = regexp.MustCompile(`\[:\^?\w+:\]|\[=.=\]|\[\[\..\.\]`)
)

const listHint = `it looks like a list; give each pattern an entry of its own, or put \ before the separator`

// A form is a way of writing that calls for a hint.
type form struct {
	*regexp.Regexp
	hint string
}

// hintFor returns the hint of the first form that text has once its escapes are masked, or "".
func hintFor(forms []form, text string) string {
	masked := mask(text)
	for _, f := range forms {
		if f.MatchString(masked) {
			return f.hint
		}
	}
	return ""
}

// wrapped finds a path in the syntax of another tool, such as "Read(./.env)" or "glob:*.pem".
var wrapped = regexp.MustCompile(`^(?:(?:Read|Edit|Write)\(.*\)|[A-Za-z]+\(.*[./*].*\))$|^(?:glob|path):|^:\(\w+\)`)

// unsupported lists what would be taken as plain text, and so protect less than it
// seems to.
var unsupported = []form{
	{regexp.MustCompile(`^\^|^\(\?|[\w)\]*]\$$|\.\*\x00\x00\w|[.\]\x00]\+|^\.\*\w.*\.\*$|^(re|regexp?):`),
		`regular expressions are not supported; write a pattern such as .env or *.pem, or put \ before a plain ^, $ or +`},
	{wrapped, `it looks like a rule of another tool; write only the path or pattern, or \( for a parenthesis`},
	{regexp.MustCompile(`[!@+*?]\(.*\)|\(.*\|.*\)`), `extended globs are not supported; write {a,b} for alternatives, use DenyExcept for !(x), or write \( for a parenthesis`},
	{regexp.MustCompile(`\{-?\w+\.\.-?\w+(\.\.-?\d+)?\}`), `sequences are not supported; write [1-3] or {1,2,3}, or \{ for a brace`},
	{regexp.MustCompile(`\{[^}]*,[^}]*$`), `a brace is not closed; close it, or write \{ for a brace`},
	{regexp.MustCompile(`\w[,;|] *\*?\.\w|^\*?\.\S+\s+\*?\.\w`), listHint}, // *.pem,*.key and *.pem *.key
	{regexp.MustCompile(`^- |..[,;]$|["'], *["']`), listHint},              // an item as YAML or JSON has it
	{regexp.MustCompile(`".*"`), `quotes can stand only around the whole pattern; drop them, or write \" for that character`},
	{regexp.MustCompile(`^[\x60\p{Pi}].+[\x60\p{Pf}]$`), `its quotes would be part of the name; drop them, or put \ before the first`},
	{regexp.MustCompile(`^%\w+%|^\$\(\w+\)/.`), `%NAME% and $(NAME) are not expanded; write $NAME, or put \ before a plain % or (`},
}

var errMalformed = bad(`a "[" is not closed, or a "\" ends a name; write \[ or \\ for that character, and "/" between names`)

func bad(hint string) error { return fault.Because(path.ErrBadPattern, hint) }

// Parse reads an entry of Deny in three ways: as a name with all its blanks and marks, as
// Git does, and as it was probably meant. Unless literal is set, "~" and
// variables are expanded in a path.
func Parse(text string, literal bool) (Pattern, error) {
	var p Pattern
	meant := trimEnd(strings.TrimLeftFunc(text, isBlank), isBlank)
	switch {
	case len(text) > maxLength:
		return p, bad("it is longer than 4096 bytes")
	case twoLines.MatchString(meant):
		return p, bad("it has more than one line; give each pattern an entry of its own")
	}
	_, err := path.Match(text, "")
	isName := err == nil && text != "" && !strings.Contains(text, "/") && !strings.Contains(mask(text), "[!")
	if isName {
		p.add(Reading{Parts: []string{text}})
	}
	if p.Negated = strings.HasPrefix(meant, "!") && !strings.HasPrefix(meant, "!("); p.Negated || meant == "" || comment.MatchString(meant) {
		return p, nil
	}
	if err := p.addPath(trimAsGit(text), true); err != nil && !errors.Is(err, errMalformed) {
		return p, err
	}
	if err := p.addAsMeant(meant, literal); err != nil && (!isName || !errors.Is(err, errMalformed)) {
		return p, err
	}
	return p, nil
}

// CheckException accepts an entry of DenyExcept if path.Match gives it the only
// meaning that it can have, since a wrong guess would open a secret.
func CheckException(text string) error {
	p, err := Parse(text, true)
	switch {
	case err != nil, text == "":
		return err
	case strings.Contains(text, "/"):
		return bad(`an exception is for one component at any depth, and cannot hold "/"`)
	case p.Negated:
		return bad(`an exception needs no "!"; drop it, or write \! for that character`)
	case !p.IsPlain(text):
		return bad(`it is ambiguous; write [^x] for [!x], \- for a hyphen in a class, an entry for each of {a,b}, and no blanks, quotes or comment around it`)
	}
	return nil
}

// IsPlain reports whether text, which p was parsed from, means just what path.Match
// makes of it.
func (p *Pattern) IsPlain(text string) bool {
	return len(p.Readings) == 1 && p.Readings[0].equal(Reading{Parts: []string{text}})
}

func (r Reading) equal(other Reading) bool {
	return r.Dir == other.Dir && slices.Equal(r.Parts, other.Parts)
}

func (p *Pattern) add(r Reading) {
	if !slices.ContainsFunc(p.Readings, r.equal) {
		p.Readings = append(p.Readings, r)
	}
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

// trimEnd cuts blanks from the end of text, except one that is escaped.
func trimEnd(text string, blank func(rune) bool) string {
	cut := strings.TrimRightFunc(text, blank)
	if strings.HasSuffix(mask(cut), `\`) {
		_, size := utf8.DecodeRuneInString(text[len(cut):])
		return text[:len(cut)+size]
	}
	return cut
}

// mask overwrites each backslash and what it escapes, and keeps all offsets.
func mask(text string) string {
	masked := []byte(text)
	for i := 0; i < len(masked)-1; i++ {
		if masked[i] == '\\' {
			_, size := utf8.DecodeRune(masked[i+1:])
			clear(masked[i : i+1+size])
		}
	}
	return string(masked)
}

var escaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// Escape returns the path.Match pattern that matches just name.
func Escape(name string) string { return escaper.Replace(name) }

// HasWildcard reports whether a part matches more than one name.
func HasWildcard(part string) bool { return strings.ContainsAny(mask(part), "*?[") }

// addAsMeant adds the readings of a shell, and those of a Windows path.
func (p *Pattern) addAsMeant(text string, literal bool) error {
	if at := finalComment.FindStringIndex(mask(text)); at != nil {
		text = text[:at[0]]
	}
	if quoted.MatchString(text) {
		text = text[1 : len(text)-1]
	}
	spellings := []string{text}
	if windowsPath.MatchString(text) {
		spellings = append(spellings, strings.ReplaceAll(text, `\`, "/"))
	}
	for count, size := 0, 0; len(spellings) > 0; {
		text, spellings = spellings[0], spellings[1:]
		if choices := splitBraces(text); choices != nil {
			if count += len(choices) - 1; count >= maxAlternatives {
				return bad("it has more than 256 alternatives; use a wildcard, or several entries")
			}
			spellings = append(choices, spellings...)
			continue
		}
		if size += len(text); size > maxExpanded {
			return bad("its alternatives are longer than 16 KiB together; use a wildcard, or several entries")
		}
		if expand.IsForeign(text) && strings.Contains(text, ":") {
			return bad("it is a URL, or a path of another system; write a plain path of this system")
		}
		if hint := hintFor(unsupported, text); hint != "" {
			return bad(hint)
		}
		if err := p.addPath(text, true); err != nil {
			return err
		}
		if err := p.addExpanded(text, literal); err != nil {
			return err
		}
	}
	return nil
}

// splitBraces expands the first "{a,b}" to close in text, or returns nil. Braces
// without a comma are plain text, except in an extension such as "*.{pem}".
func splitBraces(text string) (choices []string) {
	var open [][]int // for each open brace, its offset and those of its commas
	for i, c := range []byte(mask(text)) {
		switch top := len(open) - 1; {
		case c == '{':
			open = append(open, []int{i})
		case top < 0:
		case c == ',':
			open[top] = append(open[top], i)
		case c == '}':
			marks, before := append(open[top], i), text[:open[top][0]] //nolint:gocritic // open[top] is dropped.
			if open = open[:top]; len(marks) == 2 && (!strings.HasSuffix(before, ".") || strings.Contains(text[marks[0]:i], "..")) {
				continue
			}
			for k := range marks[1:] {
				choice := trimEnd(strings.TrimLeftFunc(text[marks[k]+1:marks[k+1]], isBlank), isBlank)
				choices = append(choices, before+choice+text[i+1:])
			}
			return choices
		}
	}
	return nil
}

// addExpanded adds the reading with "~" and variables expanded. A single name is
// expanded only if it starts with a variable that is set, since "*$py.class" and
// "$RECYCLE.BIN/" are common.
func (p *Pattern) addExpanded(text string, literal bool) error {
	name := strings.Trim(strings.TrimPrefix(text, "**/"), "/")
	isName := !strings.HasPrefix(text, "/") && !strings.Contains(name, "/")
	if literal || isName && !expandsFirst.MatchString(text) {
		return nil
	}
	kept := strings.ReplaceAll(text, `\$`, `\$$`)
	expanded, err := expand.Quoted(kept, func(value string) string { return Escape(filepath.ToSlash(value)) })
	switch {
	case err == nil && expanded != text:
		return p.addPath(expanded, text[0] == '/')
	case err == nil, isName:
		return nil
	case !strings.Contains(text, "$"):
		return err
	}
	return fmt.Errorf(`%w; write \$ for a dollar sign`, err)
}

// addPath adds the readings of a line of a .gitignore. A leading "/" means the
// host's top and, if slashIsProject is set, also the project.
func (p *Pattern) addPath(text string, slashIsProject bool) error {
	top := ""
	if filepath.IsAbs(text) || strings.HasPrefix(text, "/") {
		top = text[:len(filepath.VolumeName(text))] + "/"
		text = text[len(top)-1:]
	}
	parts, err := splitParts(text)
	if err != nil || text == "" {
		return err
	}
	floats := !strings.Contains(strings.TrimRight(text, "/"), "/") && !slices.Contains(parts, "..")
	switch {
	case len(parts) == 0:
		return bad(`it names the whole project; write "*" to deny all that is in it`)
	case parts[0] == AnyDepth && len(parts) > 1:
		floats, parts = true, parts[1:]
	case parts[0] == AnyDepth:
		floats = true
	}
	if last := len(parts) - 1; last > 0 && (parts[last] == AnyDepth || floats && last == 1 && parts[last] == "*") {
		parts = parts[:last] // The directory is denied with all that is in it.
	}
	plain := 0
	for !floats && plain < len(parts) && !HasWildcard(parts[plain]) {
		plain++
	}
	dir, parts := escaped.ReplaceAllString(strings.Join(parts[:plain], "/"), "$1"), parts[plain:]
	switch {
	case slices.Contains(parts, ".."):
		return bad(`a ".." cannot come after a wildcard; write the path without it`)
	case floats:
		p.add(Reading{Parts: parts})
		return nil
	case top == "" || top == "/" && slashIsProject:
		p.add(Reading{"./" + dir, parts})
	}
	if top != "" {
		p.add(Reading{top + dir, parts})
	}
	return nil
}

// splitParts cuts text at its slashes, and rewrites each name for path.Match.
func splitParts(text string) (parts []string, err error) {
	names := strings.FieldsFunc(text, func(r rune) bool { return r == '/' })
	for i, name := range names {
		switch {
		case name == ".":
		case len(name) > 1 && strings.Trim(name, "*") == "":
			if len(parts) == 0 || parts[len(parts)-1] != AnyDepth {
				parts = append(parts, AnyDepth)
			}
		case strings.HasSuffix(mask(name), "**") && i < len(names)-1:
			// Versions of Git differ on whether "a**/b" matches "a/x/b".
			return nil, bad(`"**" before a slash must stand alone; write a*/b or a*/**/b`)
		default:
			if name, err = rewriteClasses(name); err != nil {
				return nil, err
			}
			parts = append(parts, name)
		}
	}
	return parts, nil
}

// classMember is one character of a class, or a range.
var classMember = regexp.MustCompile(`(?s)^(\\?(.))(?:-(\\(.)|([^\]])))?`)

// rewriteClasses turns a shell's classes into those of path.Match, which has no "[!"
// and demands a backslash before a plain "-" or "]".
func rewriteClasses(name string) (string, error) {
	if namedClass.MatchString(mask(name)) {
		return "", bad("named classes are not supported; list the characters, as in [a-zA-Z] or [0-9]")
	}
	member := func(text string) string {
		if text == "-" || text == "]" {
			return `\` + text
		}
		return text
	}
	var out string
	for i := strings.IndexByte(mask(name), '['); i >= 0; i = strings.IndexByte(mask(name), '[') {
		out, name = out+name[:i+1], name[i+1:]
		if strings.HasPrefix(name, "!") || strings.HasPrefix(name, "^") {
			out, name = out+"^", name[1:]
		}
		for first := true; first || !strings.HasPrefix(name, "]"); first = false {
			m := classMember.FindStringSubmatch(name)
			if m == nil {
				return "", errMalformed
			}
			if out, name = out+member(m[1]), name[len(m[0]):]; m[3] == "" {
				continue
			}
			if out += "-" + member(m[3]); m[2] > m[4]+m[5] {
				return "", bad(`a range runs backwards; swap its ends, or write \- for a hyphen`)
			}
		}
	}
	if _, err := path.Match(out+name, ""); err != nil {
		return "", errMalformed
	}
	return out + name, nil
}
