package containment_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/containment/containment"
)

func TestKeys(t *testing.T) {
	const escapes, invalid = "ErrEscapes", "ErrInvalidName"
	backslash := `a\b`
	if onWindows {
		backslash = invalid
	}
	for _, tc := range [][3]string{ // a key, as a virtual path, and as a URL path
		{"", ".", "."},
		{"/", ".", "."},
		{"//./", ".", "."},
		{"/etc/hosts", "etc/hosts", "etc/hosts"},
		{"etc//./hosts/", "etc/hosts", "etc/hosts"},
		{"a..b/..c", "a..b/..c", "a..b/..c"},
		{"..", escapes, escapes},
		{"a/../b", escapes, escapes},
		{"/a/..", escapes, escapes},
		{"~", invalid, "~"},
		{"/./~/x", invalid, "~/x"},
		{"~x/~", "~x/~", "~x/~"},
		{"a\x00", invalid, invalid},
		{`a\b`, backslash, invalid},
		{"5%25.txt", "5%25.txt", "5%.txt"},
		{"5%.txt", "5%.txt", invalid},
		{"a%2", "a%2", invalid},
		{"a+b%20c", "a+b%20c", "a+b c"},
		{"%2e/a", "%2e/a", "a"},
		{"%2e%2E/a", "%2e%2E/a", escapes},
		{".%2e", ".%2e", escapes},
		{"%252e%252e", "%252e%252e", "%2e%2e"},
		{"..%2fa", "..%2fa", invalid},
		{"a%2Fb", "a%2Fb", invalid},
		{"a%5cb", "a%5cb", invalid},
		{"a%00", "a%00", invalid},
		{strings.Repeat("/", 32767), ".", "."},
		{strings.Repeat("/", 32768), invalid, invalid},
	} {
		for i, parse := range []func(string) (string, error){containment.FromVirtualPath, containment.FromURLPath} {
			got, err := parse(tc[0])
			if err != nil {
				assert.Empty(t, got)
				got = verdict(err)
			}
			assert.Equal(t, tc[1+i], got, "parser %d on %.40q", i, tc[0])
		}
	}
}
