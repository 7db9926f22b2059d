package main

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/test/testenv"
)

// form returns a multipart form of files with the given names. The n-th holds "file n".
func form(names ...string) string {
	var b strings.Builder
	for i, name := range names {
		fmt.Fprintf(&b, "--B\r\nContent-Disposition: form-data; name=f; filename*=UTF-8''%s\r\n\r\nfile %d\r\n", url.QueryEscape(name), i+1)
	}
	return b.String() + "--B--\r\n"
}

func TestUploadStoresAnyName(t *testing.T) {
	c := serve(t)
	c.expect("POST", "/carol/inbox", form("résumé.pdf", "../../secret", `C:\Users\me\..\photo.jpg`, ".htaccess", "nul", "a\u202egpj.exe"),
		201, `["résumé.pdf","secret","photo.jpg","_.htaccess","_nul","agpj.exe"]`)
	c.expect("GET", "/carol/inbox/secret", "", 200, "file 2")
	assert.Contains(t, testenv.Snapshot(t, c.top)["secret"], " secret")
}

func TestUploadReplacesNothing(t *testing.T) {
	c := serve(t)
	c.expect("POST", "/alice", form("f", "x/f"), 201, `["2-f","3-f"]`)
	c.expect("GET", "/alice/f", "", 200, "data/alice/f")
	c.expect("GET", "/alice/3-f", "", 200, "file 2")

	long := strings.Repeat("n", 300) + ".txt"
	c.expect("POST", "/alice", form(long, long), 201, fmt.Sprintf(`["%s.txt","2-%s.txt"]`, long[:251], long[:249]))
}

func TestUploadDoesNotWriteThroughALink(t *testing.T) {
	c := serve(t, "data/alice/new -> ../bob/new")
	c.expect("POST", "/alice", form("new"), 201, `["2-new"]`)
	assert.NoFileExists(t, c.top+"/data/bob/new")
}

func TestConcurrentUploadsAllSurvive(t *testing.T) {
	c := serve(t)
	var uploads sync.WaitGroup
	for range 8 {
		uploads.Go(func() { c.do("POST", "/alice/inbox", form("f")) })
	}
	uploads.Wait()
	_, reply := c.do("GET", "/alice/inbox", "")
	var names []string
	require.NoError(t, json.Unmarshal([]byte(reply), &names))
	assert.Len(t, names, 8)
}

func TestBadUploadStoresNothing(t *testing.T) {
	c := serve(t)
	before := testenv.Snapshot(t, c.top)
	c.expect("POST", "/alice/inbox", "no form", 400, "")
	c.expect("POST", "/alice/inbox", form(), 400, "")
	c.expect("POST", "/alice/inbox", strings.TrimSuffix(form("a", "b"), "\r\n--B--\r\n"), 400, "")
	c.expect("POST", "/alice/inbox", form("a", strings.Repeat("b", maxBytes)), 413, "")
	assert.Equal(t, before, testenv.Snapshot(t, c.top))
}
