package main

import (
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/containmenttest"
)

// A client is one user of a server on loopback.
type client struct {
	server *httptest.Server
	user   string
}

// start serves the users' directories in dir.
func start(dir, user string) (c client, stop func() error, err error) {
	users, err := containment.OpenRoot(dir, containment.Chroot())
	if err != nil {
		return client{}, nil, err
	}
	c = client{httptest.NewServer(newServer(users)), user}
	return c, func() error {
		c.server.Close()
		return users.Close()
	}, nil
}

// url escapes name and does not clean it.
func (c client) url(name string) string {
	return c.server.URL + (&url.URL{Path: "/" + name}).EscapedPath()
}

// do sends a request. The headers are pairs of a name and a value.
func (c client) do(method, name, body string, headers ...string) (status int, reply string, err error) {
	req, err := http.NewRequest(method, c.url(name), strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	if c.user != "" {
		req.SetBasicAuth(c.user, "")
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := c.server.Client().Do(req)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), err
}

func (c client) store() containmenttest.Store {
	fetch := func(method, name, body string, headers ...string) ([]byte, error) {
		status, reply, err := c.do(method, name, body, headers...)
		if err == nil && status >= http.StatusBadRequest {
			err = errors.New(http.StatusText(status))
		}
		return []byte(reply), err
	}
	send := func(method, name, body string, headers ...string) error {
		_, err := fetch(method, name, body, headers...)
		return err
	}
	return containmenttest.Store{
		Read: func(name string) ([]byte, error) { return fetch("GET", name, "") },
		List: func(name string) ([]string, error) {
			var listing struct {
				Names []string `xml:"response>href"`
			}
			reply, err := fetch("PROPFIND", name, "", "Depth", "infinity")
			if err == nil {
				err = xml.Unmarshal(reply, &listing)
			}
			return listing.Names, err
		},
		Write:  func(name string, data []byte) error { return send("PUT", name, string(data)) },
		Mkdir:  func(name string) error { return send("MKCOL", name, "") },
		Remove: func(name string) error { return send("DELETE", name, "") },
		Rename: func(from, to string) error { return send("MOVE", from, "", "Destination", c.url(to), "Overwrite", "T") },
		Copy:   func(from, to string) error { return send("COPY", from, "", "Destination", c.url(to)) },
	}
}

// Base is one user's directory, so what lies beside it belongs to other users.
func TestNoRequestLeavesTheUsersDirectory(t *testing.T) {
	var opts []containmenttest.Option
	if !testing.Short() {
		opts = append(opts, containmenttest.Races())
	}
	containmenttest.TestStore(t, func(base string) (containmenttest.Store, error) {
		c, stop, err := start(filepath.Split(base))
		s := c.store()
		s.Close = stop
		return s, err
	}, opts...)
}

func startAlice(t *testing.T, entries ...string) (alice client, dir string) {
	dir = containmenttest.Tree(t, entries...)
	alice, stop, err := start(dir, "alice")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, stop()) })
	return alice, dir
}

func (c client) as(user string) client { return client{c.server, user} }

func (c client) expect(t *testing.T, want int, method, name, body string, headers ...string) string {
	t.Helper()
	status, reply, err := c.do(method, name, body, headers...)
	require.NoError(t, err)
	assert.Equal(t, want, status, "%s: %s /%s: %s", c.user, method, name, reply)
	return reply
}

func TestTildeIsAnOrdinaryName(t *testing.T) {
	alice, dir := startAlice(t)
	alice.expect(t, 409, "PUT", "~/doc", "text")
	alice.expect(t, 201, "MKCOL", "~/", "")
	alice.expect(t, 201, "PUT", "~/doc", "text")
	assert.FileExists(t, filepath.Join(dir, "alice/~/doc"))
	alice.expect(t, 201, "COPY", "~/", "", "Destination", alice.url("copy/"))
	alice.expect(t, 201, "MOVE", "copy/doc", "", "Destination", alice.url("~/moved"))
	assert.Equal(t, "text", alice.expect(t, 200, "GET", "~/moved", ""))
	assert.Contains(t, alice.expect(t, 207, "PROPFIND", "", ""), "<D:href>/~/doc</D:href>")

	alice.expect(t, 204, "COPY", "~/moved", "", "Destination", alice.url("copy/"))
	assert.FileExists(t, filepath.Join(dir, "alice/copy"))

	alice.expect(t, 405, "DELETE", "", "")
	alice.expect(t, 204, "DELETE", "~/", "")
	alice.expect(t, 404, "GET", "~/doc", "")
}

func TestUsersAreKeptApart(t *testing.T) {
	alice, dir := startAlice(t, "alice/f", "bob/f", "alice/latest -> /f", "alice/bob -> ../bob", "mallory -> bob")
	for _, name := range []string{"alice/bob/f", "alice/../bob/f", "mallory/f"} {
		data, err := os.ReadFile(dir + "/" + name)
		require.NoError(t, err)
		require.Equal(t, "bob/f", string(data), "an unguarded read gets Bob's file")
	}
	assert.Equal(t, "bob/f", alice.as("bob").expect(t, 200, "GET", "f", ""))
	assert.Equal(t, "alice/f", alice.expect(t, 200, "GET", "latest", ""))
	alice.expect(t, 404, "GET", "bob/f", "")
	alice.expect(t, 404, "GET", "../bob/f", "")
	for user, status := range map[string]int{"": 401, "mallory": 403, "..": 400, "alice/../bob": 400, ".": 400} {
		alice.as(user).expect(t, status, "GET", "f", "")
	}
}

func TestLocksBelongToOneUser(t *testing.T) {
	const lock = `<lockinfo xmlns="DAV:"><lockscope><exclusive/></lockscope><locktype><write/></locktype></lockinfo>`
	alice, _ := startAlice(t, "alice/f")
	alice.expect(t, 200, "LOCK", "f", lock)
	alice.expect(t, 423, "PUT", "f", "text")
	alice.as("bob").expect(t, 201, "PUT", "f", "text")
}
