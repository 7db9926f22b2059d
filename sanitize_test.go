package containment_test

import (
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
)

func ExampleSanitizeSegment() {
	for _, uploaded := range []string{"résumé 2024.pdf", `C:\Users\ann\photo.jpg`, "../../.bashrc", "what?.txt", "NUL.txt", "scan\u202efdp.exe", ".."} {
		fmt.Println(containment.SanitizeSegment(uploaded))
	}
	// Output:
	// résumé 2024.pdf
	// photo.jpg
	// _.bashrc
	// what_.txt
	// _NUL.txt
	// scanfdp.exe
	// _
}

const scottishFlag = "\U0001F3F4\U000E0067\U000E0062\U000E0073\U000E0063\U000E0074\U000E007F"

var ordinaryUploads = map[string]string{
	"ASCII":                   "Report (final) [v2] #3, 100% & more; it's ~ok=+@!$^{}.tar.gz",
	"dots inside":             "a..b. c.txt",
	"leading space":           " a.txt",
	"near a device":           "console.COM10",
	"255 bytes":               strings.Repeat("é", 125) + "a.txt",
	"macOS screenshot":        "Screenshot at 9.41.00\u202fAM.png",
	"no-break space":          "10\u00a0km.txt",
	"replacement character":   "a\ufffdb",
	"French, decomposed":      "re\u0301sume\u0301.pdf",
	"Vietnamese":              "Tiếng Việt.doc",
	"Greek":                   "Ελληνικά.txt",
	"Russian":                 "Отчёт №1.xlsx",
	"Hebrew":                  "שָׁלוֹם.txt",
	"Arabic":                  "تقرير ١٤٤٥.pdf",
	"Arabic end of verse":     "آية \u06dd١.txt",
	"Persian":                 "نامه\u200cها می\u200cخواهم.docx",
	"Persian after Latin":     "PDF\u200cها.zip",
	"Hijri year":              "۱۴۰۲ ه\u200d.ش",
	"Hindi":                   "क्\u200dष क्\u200cष.txt",
	"Bengali":                 "র\u200d্যাব.txt",
	"Malayalam final chillu":  "അവന്\u200d.txt",
	"Kannada final virama":    "ಫೈಲ್\u200c.txt",
	"Sinhala":                 "ශ්\u200dරී ලංකා.jpg",
	"Thai":                    "รายงานประจำปี.pdf",
	"Khamti":                  "က\ufe00.txt",
	"Mongolian":               "ᠬᠠᠷ\u180eᠠ ᠭ\u180b\u180eᠠ.txt",
	"Chinese":                 "年度报告：２０２４？.pdf",
	"Japanese":                "葛\U000E0100城\u3000さん.txt",
	"Korean":                  "보고서 \u1112\u1161\u11ab.hwp",
	"hieroglyphs":             "\U00013000\U00013430\U00013001",
	"emoji family":            "👨\u200d👩\u200d👧\u200d👦.png",
	"emoji with skin tone":    "👩🏽\u200d💻.png",
	"emoji with selectors":    "❤\ufe0f\u200d🔥 🏳\ufe0f\u200d⚧\ufe0f ©\ufe0f ☺\ufe0e.png",
	"keycaps":                 "1\ufe0f\u20e3#\ufe0f\u20e3",
	"flags":                   "🇺🇦" + scottishFlag + ".png",
	"not assigned in Unicode": "\U0001FAFF\u200d\U0001FAFE\U00050000",
}

var repairedUploads = map[string]string{
	"":                      "_",
	".":                     "_",
	"..":                    "_",
	"/":                     "_",
	" . .":                  "_",
	"a/..":                  "_",
	"../../etc/passwd":      "passwd",
	`C:\fakepath\a.txt`:     "a.txt",
	`a\b/c\d`:               "d",
	`photos/2024/\`:         "2024",
	"C:a.txt":               "C_a.txt",
	"a.txt::$DATA":          "a.txt__$DATA",
	`<>:"|?*`:               "_______",
	"a.php\x00.jpg":         "a.php_.jpg",
	"a\r\nb\x1b[2J\x7f":     "a__b_[2J_",
	"a\u0085b\u2028c\u2029": "a_b_c_",
	"caf\xe9.txt":           "caf_.txt",
	"\xc0\xae\xc0\xaf":      "____",
	"\xed\xa0\x80":          "___",
	"a.php. .":              "a.php",
	".env":                  "_.env",
	"-rf":                   "_-rf",
	"con":                   "_con",
	"COM¹.txt":              "_COM¹.txt",
	"aux .tar.gz":           "_aux .tar.gz",
	"NUL.":                  "_NUL",

	// Removing an invisible character must not uncover something else.
	"\ufeff.env":     "_.env",
	"\u200b-rf":      "_-rf",
	".\u200d.":       "_",
	"N\u00adUL":      "_NUL",
	"a.\u200e":       "a",
	"\u3164\u115f":   "_",
	"a\u202egpj.exe": "agpj.exe",
	"\u2067שם\u2069": "שם",
	"س\u061c\u200fم": "سم",

	// Joiners, selectors and tags go where they change nothing that can be seen.
	"in\u200dvoice\u200c.pdf":          "invoice.pdf",
	"от\u200dчёт":                      "отчёт",
	"报\u200c告":                         "报告",
	"\u200cنامه\u200c.txt":             "نامه.txt",
	"می\u200c\u200c\u200dروم":          "می\u200cروم",
	"😀\u200d.png":                      "😀.png",
	"a\ufe0f1\ufe0f":                   "a1",
	"❤\ufe0f\ufe0f\ufe01":              "❤\ufe0f",
	"😀\U000E0100\U000E0101":            "😀",
	"葛\U000E0100\U000E0101":            "葛\U000E0100",
	"a\U000E0068\U000E0069":            "a",
	"🏴\U000E0068\U000E0069\U000E007F":  "🏴",
	scottishFlag + "\U000E0068\ufe0f!": scottishFlag + "!",
}

var overlongUploads = map[string]string{
	strings.Repeat("a", 256):                               strings.Repeat("a", 255),
	strings.Repeat("a", 100_000) + ".jpeg":                 strings.Repeat("a", 250) + ".jpeg",
	strings.Repeat("a", 300) + ".TAR.gz":                   strings.Repeat("a", 248) + ".TAR.gz",
	strings.Repeat("語", 100) + ".txt":                      strings.Repeat("語", 83) + ".txt",
	strings.Repeat("a", 300) + ".文書":                       strings.Repeat("a", 248) + ".文書",
	"a." + strings.Repeat("b", 300):                        "a." + strings.Repeat("b", 253),
	"." + strings.Repeat("a", 250) + ".txt":                "_." + strings.Repeat("a", 249) + ".txt",
	strings.Repeat("a", 254) + " b":                        strings.Repeat("a", 254),
	"CON" + strings.Repeat(" ", 300) + "x":                 "_CON",
	"CON" + strings.Repeat(" ", 300) + "x.txt":             "_CON" + strings.Repeat(" ", 247) + ".txt",
	strings.Repeat("a", 247) + "👩\u200d💻":                  strings.Repeat("a", 247) + "👩",
	strings.Repeat("a", 240) + scottishFlag:                strings.Repeat("a", 240) + "🏴",
	strings.Repeat("\u200b", 300) + "a.txt":                "a.txt",
	strings.Repeat("a", 300) + ".txt" + " . \u200b" + "..": strings.Repeat("a", 251) + ".txt",
}

func TestSanitizeSegmentKeepsOrdinaryNames(t *testing.T) {
	for what, name := range ordinaryUploads {
		assert.Equal(t, name, containment.SanitizeSegment(name), what)
	}
}

func TestSanitizeSegmentRepairs(t *testing.T) {
	for _, table := range []map[string]string{repairedUploads, overlongUploads} {
		for name, want := range table {
			assert.Equal(t, want, containment.SanitizeSegment(name), "%+.60q", name)
		}
	}
}

// hidden says from package unicode what SanitizeSegment says with tables of its own.
func hidden(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) &&
		!unicode.Is(unicode.Prepended_Concatenation_Mark, r)
}

func TestSanitizeSegmentAgreesWithUnicode(t *testing.T) {
	for r := rune(0); r <= unicode.MaxRune; r++ {
		if testing.Short() && r >= 0x20000 && r>>12 != 0xE0 {
			continue
		}
		name := "a" + string(r) + "b"
		changed := containment.SanitizeSegment(name) != name
		if changed != (hidden(r) || strings.ContainsRune(`<>:"|?*/\`, r)) {
			t.Errorf("%U: changed is %v", r, changed)
		}
	}
}

// Each of the following functions checks one promise of SanitizeSegment on any input.

func sanitizedIsPortable(t *testing.T, s string) {
	name := containment.SanitizeSegment(s)
	require.NoError(t, containment.CheckSegment(name, containment.Portable), "%+q", s)
	require.NotContains(t, ".-", name[:1], "%+q", s)
}

func sanitizedIsVisible(t *testing.T, s string) {
	name := containment.SanitizeSegment(s)
	run, before, looksASCII := 0, rune(0), true
	for _, r := range name {
		if !hidden(r) {
			run, before, looksASCII = 0, r, looksASCII && r < utf8.RuneSelf
			continue
		}
		if before == '🏴' && r >= 0xE0020 && r <= 0xE007F {
			continue // The table of repairs covers the tags after a flag.
		}
		run++
		spelling := unicode.In(r, unicode.Join_Control, unicode.Variation_Selector, unicode.Mongolian, unicode.Egyptian_Hieroglyphs)
		require.True(t, spelling && before != 0 && run <= 2, "%U in %+q, from %+q", r, name, s)
	}
	require.False(t, looksASCII && strings.ContainsFunc(name, hidden), "%+q looks like ASCII and is not", name)
}

func sanitizedIsStable(t *testing.T, s string) {
	name := containment.SanitizeSegment(s)
	require.Equal(t, name, containment.SanitizeSegment(name), "%+q", s)
}

func sanitizedKeepsGoodNames(t *testing.T, s string) {
	if containment.CheckSegment(s, containment.Portable) == nil && s[0] != '.' && s[0] != '-' && !strings.ContainsFunc(s, hidden) {
		require.Equal(t, s, containment.SanitizeSegment(s))
	}
}

func sanitizedIgnoresDirectories(t *testing.T, s string) {
	if strings.Trim(s, `/\`) != "" {
		require.Equal(t, containment.SanitizeSegment(s), containment.SanitizeSegment(s+`/x\`+s), "%+q", s)
	}
}

func sanitizedKeepsExtension(t *testing.T, s string) {
	require.Equal(t, ".jpeg", path.Ext(containment.SanitizeSegment(s+".jpeg")), "%+q", s)
	require.Equal(t, ".jpeg", path.Ext(containment.SanitizeSegment(strings.Repeat(s, 256/(len(s)+1)+2)+".jpeg")), "%+q", s)
}

func FuzzSanitizeIsPortable(f *testing.F)         { fuzzSanitize(f, sanitizedIsPortable) }
func FuzzSanitizeIsVisible(f *testing.F)          { fuzzSanitize(f, sanitizedIsVisible) }
func FuzzSanitizeIsIdempotent(f *testing.F)       { fuzzSanitize(f, sanitizedIsStable) }
func FuzzSanitizeKeepsGoodNames(f *testing.F)     { fuzzSanitize(f, sanitizedKeepsGoodNames) }
func FuzzSanitizeIgnoresDirectories(f *testing.F) { fuzzSanitize(f, sanitizedIgnoresDirectories) }
func FuzzSanitizeKeepsExtension(f *testing.F)     { fuzzSanitize(f, sanitizedKeepsExtension) }

func fuzzSanitize(f *testing.F, promise func(*testing.T, string)) {
	for _, name := range ordinaryUploads {
		f.Add(name)
	}
	for name := range repairedUploads {
		f.Add(name)
	}
	f.Fuzz(promise)
}

// A fuzzer seldom reaches 255 bytes with the characters that matter, so this test builds such names.
func TestSanitizeSegmentOnRandomNames(t *testing.T) {
	pieces := []string{
		"a", "1", ".", " ", "-", "/", "CON", ".tar", ".gz", "\xff", "ه", "्", "葛", "😀", scottishFlag,
		"\u200c", "\u200d", "\ufe0f", "\u20e3", "\u202e", "\u061c", "\U000E0100",
		strings.Repeat("a", 120), strings.Repeat(" ", 120), strings.Repeat("語", 80),
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var s strings.Builder
		for range random.IntN(16) {
			s.WriteString(pieces[random.IntN(len(pieces))])
		}
		for _, promise := range []func(*testing.T, string){
			sanitizedIsPortable, sanitizedIsVisible, sanitizedIsStable,
			sanitizedKeepsGoodNames, sanitizedIgnoresDirectories, sanitizedKeepsExtension,
		} {
			promise(t, s.String())
		}
	}
}
