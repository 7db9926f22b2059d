package main

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/containment/containment/internal/test/testenv"
)

func inStore(t *testing.T, links ...string) {
	t.Chdir(testenv.Tree(t, append(links, "store/f", "store/a b", "secret")...))
}

func TestCheck(t *testing.T) {
	inStore(t)
	assert.Equal(t, outcome{exitOK, "inside      store/f: lands on f\ninside      store/new: lands on new\n", ""},
		contain("", "check", "store", "store/f", "store/new"))
	assert.Equal(t, outcome{exitRefused, "escapes     store/../secret: path escapes the root\n" +
		"invalid     : invalid name: is empty\ninside      store: lands on .\n", ""},
		contain("", "check", "store", "store/../secret", "", "store"))

	got := contain("", "check", "store", "store/f/x")
	assert.Equal(t, exitRefused, got.status)
	assert.True(t, strings.HasPrefix(got.out, "unresolved  store/f/x: "), got.out)
}

func TestBadBase(t *testing.T) {
	inStore(t)
	for _, args := range [][]string{{"check", "missing", "store/f"}, {"check", "secret"}, {"check", ""}, {"explain", "missing", "store/f"}} {
		got := contain("", args...)
		assert.Equal(t, exitUsage, got.status, args)
		assert.Contains(t, got.err, "unusable root", args)
		assert.Empty(t, got.out, args)
	}
}

// checked returns the paths that check -json reports for a list.
func checked(t *testing.T, stdin string, flags ...string) (paths []string) {
	got := contain(stdin, append(append([]string{"check", "-json"}, flags...), "store")...)
	require.NotEqual(t, exitUsage, got.status, got.err)
	for line := range strings.Lines(got.out) {
		var v verdict
		require.NoError(t, json.Unmarshal([]byte(line), &v))
		if v.Bytes != nil {
			v.Path = string(v.Bytes)
		}
		paths = append(paths, v.Path)
	}
	return paths
}

func TestCheckReadsLists(t *testing.T) {
	inStore(t)
	want := []string{"store/a b", "secret"}
	for _, list := range []string{"store/a b\nsecret\n", "store/a b\nsecret", "\ufeffstore/a b\r\nsecret\r\n", "\nstore/a b\n\r\n\nsecret\n\n"} {
		assert.Equal(t, want, checked(t, list), "%q", list)
	}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		// In UTF-16, U+010A has the byte of a line feed.
		list, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String("store/\u010a\U0001F600\r\nsecret\r\n")
		require.NoError(t, err)
		assert.Equal(t, []string{"store/\u010a\U0001F600", "secret"}, checked(t, list))
	}
	assert.Equal(t, []string{"caf\xe9"}, checked(t, "\ufeffcaf\xe9\n"))
	assert.Equal(t, []string{" store/f ", "caf\xe9"}, checked(t, " store/f \ncaf\xe9\n"))
	assert.Equal(t, []string{"a\nb\r", "", "\ufeffc"}, checked(t, "a\nb\r\x00\x00\ufeffc\x00", "-0"))

	for list, advice := range map[string]string{
		"s\x00t\x00":                "save it as UTF-8", // UTF-16 without its mark
		"store/f\rsecret\r":         "line 1 holds a carriage return",
		"store/f\nstore/f\x00x\x00": "line 2 holds NUL; use -0",
	} {
		got := contain(list, "check", "store")
		assert.Equal(t, exitUsage, got.status)
		assert.Contains(t, got.err, advice)
	}
}

func TestCheckWarnsOfListsThatMayBeMisread(t *testing.T) {
	inStore(t)
	assert.Contains(t, contain("store/f\nstore/f \n", "check", "store").err, "line 2 starts or ends with white space")
	assert.Equal(t, outcome{exitOK, "", "contain: standard input holds no path, so nothing was checked\n"}, contain("\n", "check", "store"))
	assert.Empty(t, contain("store/a b\r\n", "check", "store").err)
	assert.Empty(t, contain("store/f \x00", "check", "-0", "store").err)
}

// Read as one path, a list of lines lands inside and hides the lines that do not.
func TestCheckRefusesLinesWhereNULIsDue(t *testing.T) {
	inStore(t)
	for _, list := range []string{
		"store/new\nsecret\n", "store/new\nsecret", "store/new\r\nsecret\r\n", "store/new\rsecret", "store/new\n",
		strings.Repeat("store/new\n", 10_000),
	} {
		got := contain(list, "check", "-0", "store")
		assert.Equal(t, outcome{exitUsage, "", "contain: standard input: path 1 holds a line break and does not end in NUL; leave out -0 for a list of lines\n"}, got, "%.30q", list)
	}
	assert.Contains(t, contain("store/f\x00store/new\nsecret\n", "check", "-0", "store").err, "path 2 holds a line break")
	assert.Equal(t, []string{"store/f", "secret"}, checked(t, "store/f\x00secret", "-0"))
}

func TestCheckWarnsOfPathsThatMayBeMisread(t *testing.T) {
	testenv.NeedUnix(t)
	t.Chdir(testenv.Tree(t, "two\nlines", `"quoted"`))
	for _, tc := range []struct{ flag, stdin, warning string }{
		{"-0", "new\n../secret\n\x00", "holds a line break or a tab"},
		{"-0", "\ufeff../secret\x00", "starts with a byte order mark"},
		{"-0", "\xff\xfea\x00", "starts with a byte order mark"},
		{"-0=false", "new\n\ufeff../secret\n", "starts with a byte order mark"},
		{"-0=false", "M\t../secret\n", "holds a line break or a tab"},
		{"-0=false", "new\u2028../secret\n", "holds a line break or a tab"},
		{"-0=false", `"../secret"`, "is in quotation marks"},
		{"-0=false", `'/etc/x'`, "is in quotation marks"},
	} {
		got := contain(tc.stdin, "check", tc.flag, ".")
		assert.Contains(t, got.out, "inside", "%q", tc.stdin)
		assert.Contains(t, got.err, tc.warning, "%q", tc.stdin)
	}
	assert.Contains(t, contain("", "check", ".", "new\n../secret").err, "holds a line break")

	// What exists under such a name is no mistake.
	got := contain("two\nlines\x00\"quoted\"\x00it's 'new'\x00", "check", "-0", ".")
	assert.Equal(t, exitOK, got.status)
	assert.Empty(t, got.err)
}

func TestCheckGoesOnAfterAnOverlongLine(t *testing.T) {
	inStore(t)
	got := contain("store/"+strings.Repeat("./", 100_000)+"f\nstore/f\n", "check", "store")
	assert.Equal(t, exitRefused, got.status)
	assert.Regexp(t, `^invalid .*too long.*\ninside +store/f: lands on f\n$`, got.out)
}

func TestCheckReportsAFailedRead(t *testing.T) {
	inStore(t)
	var out strings.Builder
	status := run(console{in: iotest.ErrReader(errors.New("broken")), out: &out, err: &out}, []string{"check", "store"})
	assert.Equal(t, outcome{exitUsage, "contain: standard input: broken\n", ""}, outcome{status, out.String(), ""})
}

func TestCheckJSON(t *testing.T) {
	inStore(t)
	assert.Equal(t, `{"path":"store/f","inside":true,"verdict":"inside","reason":"lands on f"}`+"\n"+
		`{"path":"secret","inside":false,"verdict":"escapes","reason":"path escapes the root"}`+"\n",
		contain("", "check", "-json", "store", "store/f", "secret").out)
}

func TestPathsStayText(t *testing.T) {
	inStore(t)
	const hostile = "store/\x1b[2J\u009b\u202e\ninside"
	for _, args := range [][]string{{"check", "store", hostile}, {"check", "-json", "store", hostile}, {"explain", "store", hostile}, {"check", hostile}} {
		got := contain("", args...)
		assert.Contains(t, got.out+got.err, "[2J", args[:2])
		assert.NotRegexp(t, "[\x1b\u009b\u202e]|\ninside[^ ]", got.out+got.err, args[:2])
	}
}

func TestExplain(t *testing.T) {
	inStore(t, "store/out -> ../secret", "store/in -> f")
	got := contain("", "explain", "store", "store/out")
	assert.Equal(t, exitRefused, got.status)
	assert.Contains(t, got.out, filepath.FromSlash("store/out -> ../secret\noutside  .."))
	assert.True(t, strings.HasSuffix(got.out, "secret\nrefused: path escapes the root\n"), got.out)

	got = contain("", "explain", "store", "store/in")
	assert.Equal(t, exitOK, got.status)
	assert.True(t, strings.HasSuffix(got.out, filepath.FromSlash("store/f\ncontained\n")), got.out)
}
