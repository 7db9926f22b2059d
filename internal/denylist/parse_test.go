package denylist_test

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/denylist"
)

// The meanings are tested in package jail. This checks what its matcher relies on.
func FuzzParse(f *testing.F) {
	for _, text := range []string{"", ".env\r", "*.{a,b{c,}}", "[!]a-]", `a\ `, "/**/x/*", "~/$$x/**", `.\a\*.b`, "'a' # b", "!x", "a/../[^é-ü]", "\xff[\xff]", "C:/x"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := denylist.Parse(text, false)
		if err != nil {
			return
		}
		if _, err := path.Match(text, ""); err == nil && text != "" && !strings.Contains(text, "/") && !strings.Contains(text, "[!") {
			require.Equal(t, denylist.Reading{Parts: []string{text}}, p.Readings[0], "the reading of path.Match")
		}
		for _, r := range p.Readings {
			require.True(t, r.Dir != "" || len(r.Parts) > 0)
			for _, part := range r.Parts {
				_, err := path.Match(part, "")
				require.NoError(t, err)
				require.NotEmpty(t, part)
				require.NotContains(t, part, "/")
			}
		}
	})
}

func FuzzParseLine(f *testing.F) {
	for _, text := range []string{"", "!", "/a/**/", `a\`, `**\/a`, "[]-a]", "[!é-ü]", "[[:punct:]-]", "[[:a]", "[a/b]", `[\`, "\xff[\xff]", "a \r"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parts := denylist.ParseLine(text).Parts
		for i, part := range parts {
			_, err := path.Match(part, "")
			require.NoError(t, err)
			require.NotEmpty(t, part)
			require.False(t, part == denylist.AnyDepth && i == len(parts)-1)
		}
	})
}
