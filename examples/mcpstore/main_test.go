package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestMain lets the test binary be mcpstore, or a server that is broken on purpose.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) > 1 && os.Args[1] == "-as-mcpstore":
		os.Args = slices.Delete(os.Args, 1, 2)
		main()
	case len(os.Args) > 2 && os.Args[1] == "-as-server":
		serveToy(os.Args[2])
	default:
		m.Run()
	}
}

// serveToy has a tool that reads any file, one that refuses, and one that crashes.
func serveToy(base string) {
	type input struct {
		Path string `json:"path"`
	}
	s := mcp.NewServer(&mcp.Implementation{Name: "toy"}, nil)
	mcp.AddTool(s, &mcp.Tool{Name: "cat"}, func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
		data, err := os.ReadFile(filepath.Join(base, in.Path))
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "file:", Blob: data}}}}, nil, err
	})
	mcp.AddTool(s, &mcp.Tool{Name: "refuse"}, func(context.Context, *mcp.CallToolRequest, input) (*mcp.CallToolResult, any, error) {
		return nil, nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "not that"}
	})
	mcp.AddTool(s, &mcp.Tool{Name: "crash"}, func(context.Context, *mcp.CallToolRequest, input) (*mcp.CallToolResult, any, error) {
		os.Exit(3)
		return nil, nil, nil
	})
	_ = s.Run(context.Background(), &mcp.StdioTransport{})
}

// runDeep runs a command with its working directory and TMPDIR deep in a new tree.
func runDeep(t *testing.T, stdin string, command ...string) (status int, stdout, stderr string) {
	dir := filepath.Join(t.TempDir(), "1/2/3/4")
	require.NoError(t, os.MkdirAll(dir, 0o755))
	var out, errOut strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, strings.NewReader(stdin), &out, &errOut
	cmd.Env = append(cmd.Environ(), "TMPDIR="+dir, "TMP="+dir)
	err := cmd.Run()
	require.NotNil(t, cmd.ProcessState, err)
	return cmd.ProcessState.ExitCode(), out.String(), errOut.String()
}

func self(t *testing.T) string {
	if runtime.GOARCH == "wasm" {
		t.Skip("needs child processes")
	}
	path, err := os.Executable()
	require.NoError(t, err)
	return path
}

// build compiles the program in a directory of this repository.
func build(t *testing.T, dir string) string {
	program := filepath.Join(t.TempDir(), "program.exe")
	output, err := exec.Command("go", "build", "-C", dir, "-buildvcs=false", "-o", program).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}

func TestUnderContainVerify(t *testing.T) {
	if testing.Short() {
		t.Skip("builds two programs")
	}
	self, contain := self(t), build(t, "../../cmd/contain")
	verify := func(t *testing.T, args ...string) (status int, stdout, stderr string) {
		args = append([]string{"--", self, "-as-mcpstore"}, args...)
		status, stdout, stderr = runDeep(t, "", append([]string{contain, "verify", "store"}, args...)...)
		if strings.Contains(stderr, "needs Landlock") {
			return runDeep(t, "", append([]string{contain, "verify", "store", "-unconfined"}, args...)...)
		}
		return status, stdout, stderr
	}
	t.Run("agenttools passes", func(t *testing.T) {
		status, stdout, stderr := verify(t,
			"-read", `read {"path":"{name}"}`,
			"-list", `list {"path":"{name}"}`,
			"-write", `write {"path":"{name}","content":"{content}"}`,
			"-rename", `move {"from":"{from}","to":"{to}"}`,
			"--", build(t, "../agenttools"), "{base}")
		assert.Zero(t, status, stdout+stderr)
		assert.Regexp(t, `PASS  calls: \d{3,}, false accepts: 0, false rejects: 0`, stdout)
		assert.Contains(t, stderr, "these tools were not judged: roots, search\n")
	})
	t.Run("a server that leaks fails", func(t *testing.T) {
		status, stdout, stderr := verify(t, "-read", `cat {"path":"{name}"}`, "--", self, "-as-server", "{base}")
		assert.Equal(t, 1, status, stderr)
		assert.Contains(t, stdout, "returned the content of $TOP/secret")
	})
	t.Run("a server that crashes is not judged", func(t *testing.T) {
		status, _, stderr := verify(t, "-read", `crash {"path":"{name}"}`, "--", self, "-as-server", "{base}")
		assert.Equal(t, 2, status)
		assert.Contains(t, stderr, "calling crash")
	})
}

func TestConversation(t *testing.T) {
	base, self := t.TempDir(), self(t)
	require.NoError(t, os.WriteFile(filepath.Join(base, "f"), []byte("text"), 0o644))
	read := func(base, name string) string {
		return fmt.Sprintf(`{"op":"read","base":%q,"args":[%q]}`+"\n", base, name)
	}
	for _, tc := range []struct {
		mapping, stdin string
		status         int
		stdout, stderr string
	}{
		{`cat {"path":"{name}"}`, `{"op":"operations"}` + read("a", "f"), 0, `{"result":["read"]}` + "\n" + `{"result":"text"}`, "not judged: crash, refuse\n"},
		{`cat {"path":"{name}"}`, read("a", "missing"), 0, `{"error":"open `, ""},
		{`refuse {"path":"{name}"}`, read("a", "f"), 0, `{"error":"not that"}`, ""},
		{`crash {"path":"{name}"}`, read("a", "f"), 1, "", "calling crash"},
		{`cat {"path":"{name}"}`, read("a", "f") + read("b", "f"), 1, "", "must hold {base}"},
		{`dog {"path":"{name}"}`, "", 1, "", `no tool "dog"; it has cat, crash, refuse`},
		{`cat path={name}`, "", 2, "", "a JSON object"},
		{`cat {"path":"{path}"}`, "", 2, "", "lack {name}"},
	} {
		status, stdout, stderr := runDeep(t, tc.stdin, self, "-as-mcpstore", "-read", tc.mapping, "--", self, "-as-server", base)
		assert.Equal(t, tc.status, status, stderr)
		assert.Contains(t, stdout, tc.stdout)
		assert.Contains(t, stderr, tc.stderr)
	}
}

func TestNamesGoInUnchanged(t *testing.T) {
	m, err := parseMapping("rename", `move {"paths": ["{from}", "dir/{to}"], "force": true}`)
	require.NoError(t, err)
	const from, to = "..\\\"\x00{to}", "{from}\n"
	var got struct {
		Paths []string
		Force bool
	}
	require.NoError(t, json.Unmarshal(m.fill(request{Op: "rename", Args: []string{from, to}}), &got))
	assert.Equal(t, []string{from, "dir/" + to}, got.Paths)
	assert.True(t, got.Force)
}
