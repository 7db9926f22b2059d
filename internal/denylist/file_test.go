package denylist_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/containment/containment/internal/denylist"
	"github.com/containment/containment/internal/test/testenv"
)

func read(t *testing.T, content string) ([]string, error) {
	name := filepath.Join(testenv.Dir(t), "deny")
	require.NoError(t, os.WriteFile(name, []byte(content), 0o644))
	return denylist.ReadFile(name)
}

func utf16(t *testing.T, text string, order unicode.Endianness, bom unicode.BOMPolicy) string {
	encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func TestFileAsEditorsSaveIt(t *testing.T) {
	const clean = ".env\n\n# keys\n  # more\nclé.pem\n\\#x\nend\\ \n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	for _, content := range []string{
		clean, windows, "\ufeff" + windows, strings.TrimSuffix(clean, "\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, "\n", " \t\n"),
		utf16(t, windows, unicode.LittleEndian, unicode.UseBOM), utf16(t, clean, unicode.BigEndian, unicode.UseBOM), "# cl\xe9s\n" + clean,
		"# keys\r" + clean, strings.ReplaceAll(clean, "\n", "\r") + "\n",
	} {
		got, err := read(t, content)
		assert.NoError(t, err)
		assert.Equal(t, []string{".env", "clé.pem", `\#x`, `end\ `}, got, "%q", content)
	}
}

func TestCarriageReturnInAClassEndsNoLine(t *testing.T) {
	got, err := read(t, "Icon[\r]\r\n")
	assert.NoError(t, err)
	assert.Equal(t, []string{"Icon[\r]"}, got)
}

func TestFileThatWouldBeMisread(t *testing.T) {
	for content, want := range map[string]string{
		".env\ncl\xe9.pem\n": ":2: the line is not UTF-8",
		utf16(t, "# keys\n.env\n", unicode.LittleEndian, unicode.IgnoreBOM): ":1: the line is not UTF-8",
		strings.Repeat("a\n", 1<<20):                                        "larger than",
	} {
		_, err := read(t, content)
		assert.ErrorContains(t, err, want)
	}
	_, err := denylist.ReadFile(filepath.Join(t.TempDir(), "missing"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
}
