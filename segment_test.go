package containment_test

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
)

const onWindows = runtime.GOOS == "windows"

func TestSafeSegment(t *testing.T) {
	want := map[string]bool{}
	for _, s := range []string{"a", "a..b", "..data", ".hidden", "[...slug]", "~$a.docx", "~", "5%.txt", "%2e%2e", "é", " lead", "a\nb", "-rf", "console", "COM10", strings.Repeat("n", 32767)} {
		want[s] = true
	}
	for _, s := range []string{"", ".", "..", "/", "a/b", "a/", "/a", "../a", "a\x00", "\x00", strings.Repeat("n", 32768)} {
		want[s] = false
	}
	for _, s := range []string{`a\b`, `..\a`, `\`, "C:", "C:a", "a:stream", "a::$DATA", "...", "a.", "a ", ".. ", "NUL", "nul.txt", "COM1", "\xff"} {
		want[s] = !onWindows
	}
	for s, ok := range want {
		assert.Equal(t, ok, containment.SafeSegment(s), "%.40q", s)
		if err := containment.CheckSegment(s); ok {
			assert.NoError(t, err)
		} else {
			assert.ErrorIs(t, err, containment.ErrInvalidName, "%.40q", s)
			assert.ErrorIs(t, err, fs.ErrInvalid)
		}
	}
}

func TestRules(t *testing.T) {
	for _, tc := range []struct {
		rule    containment.Rule
		name    string
		accepts []string
		refuses map[string]string // a name, and what its error must say
	}{
		{
			containment.Portable, "Portable",
			[]string{"a..b", ".git", "résumé (1).pdf", "日本語", "\ufffd", "console", "CONS", "COM", "COM10", "COM⁴", "xNUL", "a.con", " CON", strings.Repeat("n", 255)},
			map[string]string{
				"a<b": "'<'", "a>b": "'>'", "a:b": "':'", `a"b`: `'"'`, "a|b": "'|'", "a?": "'?'", "a*": "'*'", `a\b`: `'\'`,
				"a\tb": `'\t'`, "a\x7f": "U+007F", "a\u0085": "U+0085", "a.": "dot", "a ": "space", "a\xff": "UTF-8",
				"CON": "device", "prn": "device", "Aux.tar.gz": "device", "NUL .txt": "device", "COM0": "device", "lpt9.x": "device",
				"COM¹": "device", "LPT³.txt": "device", "conin$": "device", "CONOUT$.log": "device",
				strings.Repeat("n", 256): "255", strings.Repeat("é", 128): "255",
			},
		},
		{
			containment.Identifier, "Identifier",
			[]string{"a", "user@example.com", "v1.2", "-x", "Ünï", "a+b=c", "\ufffd"},
			map[string]string{
				".a": "dot", "a..b": `".."`, `a\b`: `'\`, "a b": "U+0020", "a\u00a0b": "U+00A0", "a\u2028": "U+2028", "a\x1b": "U+001B",
				"a\u200bb": "U+200B", "\u202eexe": "U+202E", "\ufeffa": "U+FEFF", "a\xc3": "UTF-8",
			},
		},
		{
			containment.Plain, "Plain",
			[]string{"a", "z", "A", "Z", "0", "9", "a.b_c-d", "a..b"},
			map[string]string{
				".a": "'.'", "-a": "'-'", "_a": "'_'", "a b": "' '", "é": "'é'", "a\n": `'\n'`,
				"a@": "'@'", "a[": "'['", "a`": "'`'", "a{": "'{'", "a:": "':'", "a٣": "U+0663",
			},
		},
		{
			containment.PlainOrHidden, "PlainOrHidden",
			[]string{"a", ".config", ".0"},
			map[string]string{"..a": "'.'", ".-a": "'-'", "_a": "'_'", ".a b": "' '"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for _, s := range tc.accepts {
				assert.NoError(t, containment.CheckSegment(s, tc.rule))
			}
			for s, says := range tc.refuses {
				err := containment.CheckSegment(s, tc.rule)
				require.ErrorIs(t, err, containment.ErrInvalidName, "%q", s)
				assert.ErrorContains(t, err, says)
				if containment.SafeSegment(s) {
					assert.ErrorContains(t, err, "rule "+tc.name+":")
				}
			}
			for _, s := range []string{"", ".", "..", "a/b"} {
				assert.ErrorIs(t, containment.CheckSegment(s, tc.rule), containment.ErrInvalidName)
			}
		})
	}
}

func TestRulesCombine(t *testing.T) {
	for _, rules := range [][]containment.Rule{{containment.Plain, containment.Identifier}, {containment.Plain | containment.Identifier}} {
		assert.NoError(t, containment.CheckSegment("a.b", rules...))
		assert.ErrorContains(t, containment.CheckSegment("a..b", rules...), "Identifier")
		assert.ErrorContains(t, containment.CheckSegment("a+b", rules...), "Plain")
	}
	for _, unknown := range []containment.Rule{0, 16, 255} {
		assert.ErrorContains(t, containment.CheckSegment("a", unknown), "unknown rule")
	}
}

func TestSegmentsDoNotAllocate(t *testing.T) {
	var ok bool
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		ok = containment.SafeSegment("report.txt") && !containment.SafeSegment("../x") &&
			containment.CheckSegment("report.txt", containment.Portable, containment.Identifier, containment.Plain, containment.PlainOrHidden) == nil
	}))
	assert.True(t, ok)
}

var (
	plainPattern      = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	hiddenPattern     = regexp.MustCompile(`^\.?[A-Za-z0-9][A-Za-z0-9._-]*$`)
	notIdentifierText = regexp.MustCompile(`^\.|\.\.|[\\\p{Z}\p{Cc}\p{Cf}]`)
	notPortableText   = regexp.MustCompile(`[<>:"|?*\\\p{Cc}]|[. ]$|(?i)^(con|prn|aux|nul|(com|lpt)[0-9¹²³]|conin\$|conout\$) *(\.|$)`)
)

func FuzzSegment(f *testing.F) {
	for _, s := range []string{"a", "..", "a..b", ".x", "CON .txt", "com¹", `a\b`, "a\u200b", "\xff", "C:"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		safe := containment.SafeSegment(s)
		require.Equal(t, safe, containment.CheckSegment(s) == nil)
		entry := s != "" && filepath.Dir(filepath.Join("/r", s)) == filepath.Clean("/r") && filepath.Base(s) == s &&
			!strings.Contains(s, "\x00") && len(s) <= 32767
		if safe || !onWindows {
			require.Equal(t, entry, safe)
		}
		text := strings.ToValidUTF8(s, "") == s
		for rule, want := range map[containment.Rule]bool{
			containment.Plain:         plainPattern.MatchString(s),
			containment.PlainOrHidden: hiddenPattern.MatchString(s),
			containment.Identifier:    text && !notIdentifierText.MatchString(s),
			containment.Portable:      text && len(s) <= 255 && !notPortableText.MatchString(s),
		} {
			require.Equal(t, safe && want, containment.CheckSegment(s, rule) == nil, "rule %d", rule)
		}
	})
}
