package fault

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxShown is the most bytes that a name takes up in an error.
const maxShown = 256

// Quote returns s as it is if it is printable, and otherwise as a Go string
// literal, so that it can neither forge a log line nor drive a terminal.
func Quote(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, unprintable) {
		return s
	}
	return strconv.QuoteToGraphic(s)
}

func unprintable(r rune) bool { return !strconv.IsGraphic(r) }

// QuoteShort is Quote cut to at most 256 bytes; a cut name ends in "...".
func QuoteShort(s string) string {
	if len(s) <= maxShown {
		if q := Quote(s); len(q) <= maxShown {
			return q
		}
	}
	const mark = "..."
	for n := min(len(s), maxShown-len(mark)); ; {
		// Back up to the start of a character, unless the bytes are no character.
		for i := n; i > n-utf8.UTFMax && i > 0 && i < len(s); i-- {
			if utf8.RuneStart(s[i]) {
				n = i
				break
			}
		}
		q := Quote(s[:n])
		over := len(q) + len(mark) - maxShown
		if over <= 0 {
			return q + mark
		}
		n -= (over + 3) / 4 // Quoting turns a byte into four at most.
	}
}
