package main

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestMain lets the test binary stand in for the server.
func TestMain(m *testing.M) {
	if os.Getenv("AGENTTOOLS_TEST_SERVE") != "" {
		main()
		return
	}
	m.Run()
}

// tree makes a directory with the given entries: "dir/", "link -> target", or a file that
// holds its own name.
func tree(t *testing.T, entries ...string) string {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		dir, file := filepath.Split(top + "/" + name)
		require.NoError(t, os.MkdirAll(dir, 0o755))
		switch {
		case isLink:
			if err := os.Symlink(target, dir+file); err != nil {
				t.Skip("needs links:", err)
			}
		case file != "":
			require.NoError(t, os.WriteFile(dir+file, []byte(name), 0o644))
		}
	}
	return top
}

// snapshot returns every path below top, with the content of each file.
func snapshot(t *testing.T, top string) map[string]string {
	t.Helper()
	state := map[string]string{}
	require.NoError(t, filepath.WalkDir(top, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		state[path] = string(data)
		return err
	}))
	return state
}

func server(t *testing.T, top string, env ...string) (*exec.Cmd, *strings.Builder) {
	t.Helper()
	if runtime.GOARCH == "wasm" {
		t.Skip("needs a child process")
	}
	self, err := os.Executable()
	require.NoError(t, err)
	cmd, stderr := exec.Command(self, filepath.Join(top, "proj")), new(strings.Builder)
	cmd.Env = append(os.Environ(), "AGENTTOOLS_TEST_SERVE=1", "AGENTTOOLS_WRITABLE=", "AGENTTOOLS_READ_ONLY=", "TOP="+top)
	cmd.Env, cmd.Stderr = append(cmd.Env, env...), stderr
	return cmd, stderr
}

type args map[string]string

type client struct {
	*mcp.ClientSession
	t *testing.T
}

func connect(t *testing.T, cmd *exec.Cmd) client {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return client{session, t}
}

// call returns the text of a result, which must be an error if refused is set.
func (c client) call(refused bool, tool string, a args) string {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: a})
	require.NoError(c.t, err)
	require.Len(c.t, result.Content, 1)
	text := result.Content[0].(*mcp.TextContent).Text
	assert.Equal(c.t, refused, result.IsError, "%s %v: %s", tool, a, text)
	return text
}

func TestTools(t *testing.T) {
	top := tree(t, "proj/.git/config", "proj/.env", "lib/f")
	cmd, stderr := server(t, top, "AGENTTOOLS_READ_ONLY=$TOP/lib")
	c := connect(t, cmd)
	listed, err := c.ListTools(t.Context(), nil)
	require.NoError(t, err)
	assert.Len(t, listed.Tools, 6)

	c.call(false, "write", args{"path": "src/new/a.txt", "content": "hello"})
	c.call(false, "move", args{"from": "src/new/a.txt", "to": "src/x/y/a.txt"})
	c.call(false, "move", args{"from": "src/x", "to": "src/z/x/"})
	c.call(false, "move", args{"from": "src/z/x/y/a.txt", "to": filepath.Join(top, "proj", "b.txt")})
	assert.JSONEq(t, `{"content": "hello"}`, c.call(false, "read", args{"path": "b.txt"}))
	assert.JSONEq(t, `{"content": "lib/f"}`, c.call(false, "read", args{"path": "../lib/f"}))
	assert.JSONEq(t, `{"entries": [".git/", "b.txt", "src/"]}`, c.call(false, "list", args{"path": "."}))
	assert.JSONEq(t, `{"entries": []}`, c.call(false, "list", args{"path": "src/new"}))
	var got rootList
	require.NoError(t, json.Unmarshal([]byte(c.call(false, "roots", args{})), &got))
	assert.Equal(t, []root{{filepath.Join(top, "proj"), "write"}, {filepath.Join(top, "proj", ".git"), "read"}, {filepath.Join(top, "lib"), "read"}}, got.Roots)

	require.NoError(t, c.Close())
	assert.Contains(t, stderr.String(), "source=AGENTTOOLS_READ_ONLY")
}

func TestSearch(t *testing.T) {
	top := tree(t, "proj/.git/config", "proj/.env", "proj/.env.example", "proj/d/key.pem", "out/f", "proj/d/out -> ../../out", "proj/link -> d")
	for name, content := range map[string]string{
		"d/crlf": "\ufeffone\r\ntwo proj\r\n", "d/binary": "proj\xff", "big": strings.Repeat("proj", maxRead), "many": strings.Repeat("x\n", maxMatches+1),
		"long": strings.Repeat("y", 1000) + "needle" + strings.Repeat("é", 1000),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(top, "proj", name), []byte(content), 0o644))
	}
	cmd, _ := server(t, top)
	c := connect(t, cmd)
	search := func(path, text string) (result searchResult) {
		require.NoError(t, json.Unmarshal([]byte(c.call(false, "search", args{"path": path, "text": text})), &result))
		return result
	}
	assert.Equal(t, searchResult{
		Matches: []match{{".env.example", 1, "proj/.env.example"}, {filepath.FromSlash("d/crlf"), 2, "two proj"}},
		Skipped: []string{"big: " + errTooLarge.Error(), filepath.FromSlash("d/binary: ") + errNotText.Error()},
	}, search(".", "proj"))
	assert.Len(t, search(".git", "proj").Matches, 1)
	assert.Empty(t, search(".", "out/f").Matches)
	assert.Equal(t, []match{{filepath.FromSlash("d/crlf"), 1, "one"}}, search(filepath.FromSlash("d/crlf"), "one").Matches)
	assert.Len(t, search("link", "two").Matches, 1)
	many := search("many", "x")
	assert.Len(t, many.Matches, maxMatches)
	assert.True(t, many.Truncated)
	long := search("long", "needle").Matches[0].Text
	assert.Contains(t, long, "needle")
	assert.Less(t, len(long), 500)
}

func TestRefusals(t *testing.T) {
	top := tree(t, "proj/.git/config", "proj/pkg/.git/config", "proj/.env", "proj/f", "out/f")
	require.NoError(t, os.WriteFile(filepath.Join(top, "proj", "big"), make([]byte, maxRead+1), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(top, "proj", "binary"), []byte{0xff}, 0o644))
	before := snapshot(t, top)
	cmd, stderr := server(t, top)
	c := connect(t, cmd)
	for _, r := range []struct {
		tool string
		args args
		says string
	}{
		{"read", args{"path": "../out/f"}, "AGENTTOOLS_READ_ONLY"},
		{"read", args{"path": ".env"}, "Deny"},
		{"read", args{"path": "~/f"}, "not expanded"},
		{"read", args{"path": "big"}, "1 MiB"},
		{"read", args{"path": "binary"}, "UTF-8"},
		{"list", args{"path": ".."}, "outside every root"},
		{"write", args{"path": "../out/f", "content": "x"}, "AGENTTOOLS_WRITABLE"},
		{"write", args{"path": ".git/hooks/pre-commit", "content": "x"}, "read-only"},
		{"write", args{"path": "new/key.pem", "content": "x"}, "Deny"},
		{"write", args{"path": "pkg/.git/config", "content": "x"}, "Deny"},
		{"write", args{"path": "new/d/.git/hooks/pre-commit", "content": "x"}, "Deny"},
		{"write", args{"path": "file:///src/f", "content": "x"}, "plain path"},
		{"move", args{"from": "missing", "to": "new/f"}, "missing"},
		{"move", args{"from": "f", "to": "new/.env"}, "Deny"},
		{"search", args{"path": "../out", "text": "f"}, "outside every root"},
		{"search", args{"path": ".", "text": ""}, "empty"},
		{"move", args{"from": "f", "to": "big"}, "exists"},
		{"move", args{"from": ".env", "to": "env"}, "Deny"},
		{"move", args{"from": "f", "to": ".git/config"}, "read-only"},
	} {
		text := c.call(true, r.tool, r.args)
		assert.Contains(t, text, r.says)
		assert.NotContains(t, text, top)
	}
	require.NoError(t, c.Close())
	assert.Equal(t, before, snapshot(t, top))
	assert.Empty(t, stderr.String())
}

func TestBadConfigurationStopsTheServer(t *testing.T) {
	cmd, stderr := server(t, tree(t, "proj/"), "AGENTTOOLS_WRITABLE=$AGENTTOOLS_UNSET/")
	assert.Error(t, cmd.Run())
	assert.Contains(t, stderr.String(), "unset or empty: $AGENTTOOLS_UNSET")
}

func TestIgnoreFile(t *testing.T) {
	top := tree(t, "proj/config/prod.yml", "proj/config/dev.yml", "proj/.env", "proj/.env.example")
	withFile := func() (*exec.Cmd, *strings.Builder) {
		cmd, stderr := server(t, top)
		cmd.Args = slices.Insert(cmd.Args, 1, "-ignore-file", ".agentignore")
		return cmd, stderr
	}
	cmd, stderr := withFile()
	assert.Error(t, cmd.Run(), "a missing file must not give a weaker jail")
	assert.Contains(t, stderr.String(), ".agentignore does not exist")

	lines := "\ufeffconfig/*\r\n!config/dev.yml\r\n\r\n# examples\r\n.env.example\r\n!.env\r\n*.{a,b}\r\n"
	require.NoError(t, os.WriteFile(filepath.Join(top, "proj", ".agentignore"), []byte(lines), 0o644))
	cmd, stderr = withFile()
	c := connect(t, cmd)
	assert.Contains(t, c.call(true, "read", args{"path": "config/prod.yml"}), "line 1")
	c.call(true, "read", args{"path": ".env"})
	c.call(true, "read", args{"path": ".env.example"})
	c.call(true, "move", args{"from": "config", "to": "open"})
	c.call(true, "write", args{"path": ".agentignore", "content": ""})
	c.call(true, "move", args{"from": ".agentignore", "to": "old"})
	assert.NotContains(t, c.call(false, "list", args{"path": "config"}), "prod")
	assert.Contains(t, c.call(false, "read", args{"path": "config/dev.yml"}), "proj/config/dev.yml")
	require.NoError(t, c.Close())
	assert.Contains(t, stderr.String(), ".agentignore:7")
}
