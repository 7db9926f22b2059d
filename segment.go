package containment

import (
	"fmt"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
)

// A Rule is a demand on a name beyond those of [SafeSegment]. Rules are given
// one by one or joined with |, and all of them must hold.
type Rule uint8

const (
	// Portable demands a name that suits Linux, macOS and Windows, and is
	// judged alike on every host: valid UTF-8, at most 255 bytes, none of
	// <>:"|?*\ and no control character, no trailing dot or space, and no device
	// name (CON, PRN, AUX, NUL, COM and LPT with 0-9 or ¹²³, CONIN$, CONOUT$) in
	// any letter case, with or without an extension. It does not look for code
	// points that Unicode has not assigned, such as U+0378 and U+FFFF. APFS on
	// macOS refuses those with EILSEQ, for which HTTPStatus is 400.
	Portable Rule = 1 << iota

	// Identifier demands a record id: valid UTF-8 with no leading dot, no ".."
	// anywhere, and no backslash, white space, control or format character. It
	// takes any script and punctuation, so use Plain for an id that goes into a URL or a shell.
	Identifier

	// Plain demands an ASCII letter or digit, then letters, digits, ".", "_"
	// and "-". For an id that may be in any script or an email address, use Identifier.
	Plain

	// PlainOrHidden is Plain with one leading dot allowed, as in ".config".
	PlainOrHidden
)

// ruleChecks has, for each Rule, a function that says what is wrong with a name
// or returns "".
var ruleChecks = [...]struct {
	rule  Rule
	name  string
	check func(string) string
}{
	{Portable, "Portable", notPortable},
	{Identifier, "Identifier", notIdentifier},
	{Plain, "Plain", notPlain},
	{PlainOrHidden, "PlainOrHidden", func(s string) string { return notPlain(strings.TrimPrefix(s, ".")) }},
}

const allRules = Portable | Identifier | Plain | PlainOrHidden

var (
	errDot       = fault.Because(ErrInvalidName, `"." is the directory itself`)
	errDotDot    = fault.Because(ErrInvalidName, `".." is the parent directory`)
	errSeparator = fault.Because(ErrInvalidName, "contains the separator '/'")
)

// SafeSegment reports whether s names one entry of a directory, and so is neither
// a path with several components nor the directory itself. It refuses "", ".", "..",
// a separator, NUL and more than 32,767 bytes; on Windows also what would be read as
// something else (a drive, a stream, a device, a trailing dot or space, invalid UTF-8).
// It accepts all else, such as "a..b", "..data" and, on Unix, a backslash.
//
// It does no I/O, so the entry may well be a link: see [Root.OpenChild].
func SafeSegment(s string) bool { return checkEntry(s) == nil }

// CheckSegment is [SafeSegment] with further rules. Its error matches
// [ErrInvalidName], and says which rule and which character refused s. A value
// that is no Rule refuses every name.
func CheckSegment(s string, rules ...Rule) error {
	err := checkEntry(s)
	for i := 0; err == nil && i < len(rules); i++ {
		err = rules[i].check(s)
	}
	return fault.Path("segment", s, err)
}

func checkEntry(s string) error {
	if err := pathtext.Check(s); err != nil {
		return err
	}
	switch {
	case s == ".":
		return errDot
	case s == "..":
		return errDotDot
	case strings.IndexByte(s, '/') >= 0:
		return errSeparator
	}
	if runtime.GOOS == "windows" {
		if why := pathtext.WhyWindowsMisreads(s); why != "" {
			return fault.Because(ErrInvalidName, why)
		}
	}
	return nil
}

func (r Rule) check(s string) error {
	if r == 0 || r&^allRules != 0 {
		return fault.Because(ErrInvalidName, fmt.Sprintf("unknown rule %d", r))
	}
	for _, c := range &ruleChecks {
		if r&c.rule == 0 {
			continue
		}
		if why := c.check(s); why != "" {
			return fault.Because(ErrInvalidName, "breaks rule "+c.name+": "+why)
		}
	}
	return nil
}

func notPortable(s string) string {
	if len(s) > 255 {
		return "is longer than 255 bytes"
	}
	if why := firstBad(s, pathtext.WindowsForbids); why != "" {
		return why
	}
	return pathtext.WhyWindowsMisreads(s)
}

func notIdentifier(s string) string {
	switch {
	case s[0] == '.':
		return "starts with a dot '.'"
	case strings.Contains(s, ".."):
		return `contains ".."`
	}
	return firstBad(s, func(r rune) bool {
		return r == '\\' || unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Cf, r)
	})
}

func notPlain(s string) string {
	if strings.IndexByte("._-", s[0]) >= 0 {
		return fmt.Sprintf("starts with %q, not a letter or digit", s[0])
	}
	return firstBad(s, func(r rune) bool {
		letter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		return !letter && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
	})
}

// firstBad names the first character of s that is bad or is not UTF-8.
func firstBad(s string, bad func(rune) bool) string {
	for i, r := range s {
		if r == utf8.RuneError && !strings.HasPrefix(s[i:], string(utf8.RuneError)) {
			return fmt.Sprintf("is not valid UTF-8 at the byte %#x", s[i])
		}
		if bad(r) {
			return fmt.Sprintf("contains %q (%U)", r, r)
		}
	}
	return ""
}
