package denylist

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// pathWildcard finds what looks like a pattern in a name. Brackets alone do not,
// since web frameworks have directories such as "[id]", "[...slug]" and "post-[id]".
var pathWildcard = regexp.MustCompile(`[*?]|[!@+]\(.*\)|\{.*(,|\.\.).*\}|[\pL\pN]\[.*\]|\[.*\][\pL\pN]|\[[!^].*\]|\[(\w-\w)+\]|\.\[\w+\]$`)

var (
	// stray finds what no program puts in a path: a control character, a blank at an end,
	// or the start of a URL or of a drive.
	stray = regexp.MustCompile(`[\p{Cc}\x{feff}\x{200b}]|^\pZ|\pZ$|^[a-zA-Z][\w+.-]*:[/\\]`)

	// decorated finds quotes, a list, a comment, a regular expression, and the notations of Windows.
	// A colon between digits is a time of day.
	decorated = regexp.MustCompile(`^["'!^\x60\p{Pi}]|^\$\(|^- |["',;]$|\w[,;|] *[./\w]|\w: *[./\pL_]|\pL: *\d|^\.\S+ |\s#|\\|^%\w+%`)
)

const notPlain = `it does not exist and is not written as a plain path of this system; write one path an entry, ` +
	`with "/" between names and no blanks, line end, quotes or "file://" around it, or `

// CheckMissing is given the part of a configured path that does not exist, with slashes.
// It fails if that was probably not meant as it would be read.
func CheckMissing(path string, literal bool) error {
	switch {
	case !literal && slices.ContainsFunc(strings.Split(path, "/"), pathWildcard.MatchString):
		return errors.New(`it does not exist and looks like a pattern, of which only a final "/**" is read; ` +
			`list each path or its directory, hide names with Deny, or set Literal to mean it as typed`)
	case stray.MatchString(path):
		return errors.New(notPlain + "make the path first")
	case !literal && (decorated.MatchString(path) || wrapped.MatchString(path)):
		return errors.New(notPlain + "set Literal to mean it as typed")
	}
	return nil
}
