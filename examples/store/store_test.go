package main

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
)

const maxBytes = 2000

// client talks to a store on top/data, beside which lies a secret.
type client struct {
	t      *testing.T
	top    string
	server *httptest.Server
}

func serve(t *testing.T, entries ...string) client {
	if runtime.GOARCH == "wasm" {
		t.Skip("needs sockets")
	}
	top := testenv.Tree(t, append(entries, "secret", "data/alice/f", "data/bob/f")...)
	root, err := containment.OpenRoot(top + "/data")
	require.NoError(t, err)
	server := httptest.NewServer(store{root: root, maxBytes: maxBytes})
	t.Cleanup(func() {
		server.Close()
		assert.NoError(t, root.Close())
	})
	return client{t, top, server}
}

// do sends target byte for byte.
func (c client) do(method, target, body string) (status int, reply string) {
	req, err := http.NewRequest(method, c.server.URL, strings.NewReader(body))
	require.NoError(c.t, err)
	req.URL.Opaque = target
	req.Header.Set("Content-Type", "multipart/form-data; boundary=B")
	resp, err := c.server.Client().Do(req)
	require.NoError(c.t, err)
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	require.NoError(c.t, err)
	require.NotContains(c.t, string(data), filepath.Base(filepath.Dir(c.top)), "a host path")
	return resp.StatusCode, string(data)
}

func (c client) expect(method, target, body string, status int, reply string) {
	c.t.Helper()
	gotStatus, got := c.do(method, target, body)
	assert.Equal(c.t, status, gotStatus, "%s %s: %s", method, target, got)
	if status < http.StatusBadRequest {
		assert.Equal(c.t, reply, strings.TrimSpace(got), "%s %s", method, target)
	}
}

// refuses demands that no method on target reads or changes anything.
func (c client) refuses(target string, status int) {
	c.t.Helper()
	before := testenv.Snapshot(c.t, c.top)
	for _, method := range []string{"GET", "PUT", "POST", "DELETE"} {
		c.expect(method, target, form("f"), status, "")
	}
	assert.Equal(c.t, before, testenv.Snapshot(c.t, c.top), target)
}

func TestDocuments(t *testing.T) {
	c := serve(t)
	c.expect("GET", "/carol/", "", 404, "")
	c.expect("PUT", "/carol/notes/5%25.txt", "one", 204, "")
	c.expect("PUT", "/carol/notes/5%25.txt", "two", 204, "")
	c.expect("PUT", "/carol/a..b%20c", "three", 204, "")
	c.expect("GET", "/carol/notes/5%25.txt", "", 200, "two")
	c.expect("GET", "/carol", "", 200, `["a..b c","notes/"]`)
	c.expect("GET", "/carol/notes/", "", 200, `["5%.txt"]`)

	c.expect("PUT", "/carol/notes/5%25.txt", strings.Repeat("x", maxBytes+1), 413, "")
	c.expect("PUT", "/carol/notes", "over a directory", 409, "")
	c.expect("PUT", "/carol/notes/5%25.txt/x", "below a file", 409, "")
	c.expect("GET", "/carol/notes/5%25.txt/x", "", 404, "")
	c.expect("PATCH", "/carol/notes", "", 405, "")
	c.expect("DELETE", "/carol", "", 403, "")
	c.expect("GET", "/carol/notes/", "", 200, `["5%.txt"]`)
	c.expect("GET", "/carol/notes/5%25.txt", "", 200, "two")

	c.expect("DELETE", "/carol/notes", "", 204, "")
	c.expect("DELETE", "/carol/notes", "", 404, "")
	c.expect("GET", "/carol/", "", 200, `["a..b c"]`)
}

// startPut sends the start of a request, and returns once the upload has its temporary file.
func (c client) startPut(headerAndBody string) (conn *net.TCPConn, temp string) {
	conn, err := net.DialTCP("tcp", nil, c.server.Listener.Addr().(*net.TCPAddr))
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, "PUT /alice/f HTTP/1.1\r\nHost: test\r\n"+headerAndBody)
	require.NoError(c.t, err)
	var found []string
	require.Eventually(c.t, func() bool {
		found, _ = fs.Glob(os.DirFS(c.top+"/data/alice"), ".containment-*")
		return found != nil
	}, time.Minute, time.Millisecond)
	return conn, found[0]
}

// finish sends the rest of a request, and returns the status.
func (c client) finish(conn *net.TCPConn, rest string) int {
	_, err := io.WriteString(conn, rest)
	require.NoError(c.t, errors.Join(err, conn.CloseWrite()))
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(c.t, err)
	require.NoError(c.t, resp.Body.Close())
	return resp.StatusCode
}

func TestAnUploadIsOutOfOthersReach(t *testing.T) {
	c := serve(t)
	conn, temp := c.startPut("Content-Length: 4\r\n\r\nmi")
	c.expect("GET", "/alice/", "", 200, `["f"]`)
	c.expect("PUT", "/alice/"+temp, "theirs", 400, "")
	assert.Equal(t, 204, c.finish(conn, "ne"))
	c.expect("GET", "/alice/f", "", 200, "mine")
}

func TestAnUploadThatIsCutOff(t *testing.T) {
	for start, rest := range map[string]string{"Content-Length: 4\r\n\r\nmi": "", "Transfer-Encoding: chunked\r\n\r\n": "no size\r\n"} {
		c := serve(t)
		conn, temp := c.startPut(start)
		assert.Equal(t, 400, c.finish(conn, rest))
		c.expect("GET", "/alice/f", "", 200, "data/alice/f")
		assert.NoFileExists(t, c.top+"/data/alice/"+temp)
	}
}

func TestHostileTargets(t *testing.T) {
	c := serve(t)
	require.FileExists(t, c.top+"/data/alice/../bob/f")
	c.expect("GET", "/bob/f", "", 200, "data/bob/f")
	for target, status := range map[string]int{
		"/":                      400,
		"/alice%2f..":            400,
		"/alice%2f../bob/f":      400,
		"/%2e%2e/secret":         400,
		"/./bob/f":               400,
		"/alice/..%2fbob/f":      400,
		"/alice/..%5cbob/f":      400,
		"/alice/f%00":            400,
		"/alice/%2e%2e/bob/f":    403,
		"/alice/../bob/f":        403,
		"/alice/../../secret":    403,
		`/alice/..%2fbob/f/."/.`: 403, // The quote makes package url encode the path anew.
	} {
		c.refuses(target, status)
	}
	// Decoded once, this is an ordinary name.
	c.expect("PUT", "/alice/%252e%252e/bob/f", "mine", 204, "")
	c.expect("GET", "/bob/f", "", 200, "data/bob/f")
}

func TestLongName(t *testing.T) {
	status, _ := serve(t).do("PUT", "/alice/"+strings.Repeat("n", 300), "")
	assert.Contains(t, []int{400, 404}, status)
}

func TestLinks(t *testing.T) {
	c := serve(t, "data/alice/bob -> ../bob", "data/mallory -> bob", "data/alice/latest -> f")
	for _, target := range []string{"/alice/bob/f", "/mallory/f"} {
		data, err := os.ReadFile(c.top + "/data" + target)
		require.NoError(t, err)
		require.Equal(t, "data/bob/f", string(data))
		c.refuses(target, 403)
	}
	c.expect("GET", "/alice/latest", "", 200, "data/alice/f")
}
