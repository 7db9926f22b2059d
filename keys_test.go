package containment_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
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
		{"%2e/a", "%2e/a", escapes},
		{"a/%2E/b", "a/%2E/b", escapes},
		{"a/%2e", "a/%2e", escapes},
		{"%2ea/b%2e%2ec", "%2ea/b%2e%2ec", ".a/b..c"},
		{"%252e/a", "%252e/a", "%2e/a"},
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
				got = roottest.Verdict(err)
			}
			assert.Equal(t, tc[1+i], got, "parser %d on %.40q", i, tc[0])
		}
	}
}

// No spelling of a path may give a name below admin/ while a ServeMux sends the
// request past the handler for /admin/.
func TestFromURLPathAgreesWithServeMux(t *testing.T) {
	var served []string
	mux := http.NewServeMux()
	mux.Handle("/admin/", http.NotFoundHandler())
	mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) {
		if name, err := containment.FromURLPath(r.URL.EscapedPath()); err == nil {
			assert.False(t, strings.HasPrefix(name, "admin/"), "%s gives %s", r.RequestURI, name)
			served = append(served, name)
		}
	})
	for _, before := range []string{"", "/", "/.", "/%2e", "/%2E", "/%252e", "/%2e/%2e", "/x/..", "/x/%2e%2e", "/x/.%2E", "/%2f", "/%2e%2f"} {
		for _, admin := range []string{"/admin/", "/%61dmin/", "/admin%2f", "/admin%5c", "/admin/%2e/", "/public/"} {
			for _, file := range []string{"s", "s/", "s/%2e", `s"`} {
				mux.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, before+admin+file, nil))
			}
		}
	}
	assert.Contains(t, served, "public/s")
}
