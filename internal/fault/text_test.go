package fault

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestQuote(t *testing.T) {
	for s, want := range map[string]string{
		"a b/é\u00a0": "a b/é\u00a0", "a\n": `"a\n"`, "\xff": `"\xff"`, "\u202e": `"\u202e"`, "\u009b": `"\u009b"`,
	} {
		assert.Equal(t, want, Quote(s))
	}
}

func TestShowCutsAtACharacter(t *testing.T) {
	for _, unit := range []string{"n", "é", "日", "😀", "\n", "\x80", "\xff", "\U000e0001", "é\x1b"} {
		for n := 1; n < 300; n++ {
			s := strings.Repeat(unit, n)
			got := QuoteShort(s)
			assert.LessOrEqual(t, len(got), maxShown)
			assert.Equal(t, got, Quote(got), "must be printable")
			if got != Quote(s) {
				assert.True(t, strings.HasSuffix(got, "...") && len(got) > 100, "%s", got)
				assert.Equal(t, Quote(unit) != unit, got[0] == '"', "%s", got)
			}
		}
	}
}
