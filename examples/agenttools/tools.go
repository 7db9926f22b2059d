package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/containment/containment/jail"
)

// maxRead is the size of the largest file that read returns.
const maxRead = 1 << 20

// tools hands each path to the jail as the model typed it, and each refusal back
// to the model, since a refusal says what would be allowed.
type tools struct{ jail *jail.Jail }

func newServer(j *jail.Jail) *mcp.Server {
	t := tools{j}
	reads := &mcp.ToolAnnotations{ReadOnlyHint: true}
	s := mcp.NewServer(&mcp.Implementation{Name: "agenttools", Version: "0.1.0"}, nil)
	mcp.AddTool(s, &mcp.Tool{Name: "read", Description: "Read a text file of up to 1 MiB.", Annotations: reads}, t.read)
	mcp.AddTool(s, &mcp.Tool{Name: "list", Description: "List a directory.", Annotations: reads}, t.list)
	mcp.AddTool(s, &mcp.Tool{Name: "search", Description: "Find the lines that contain a text, in the text files below a path.", Annotations: reads}, t.search)
	mcp.AddTool(s, &mcp.Tool{Name: "roots", Description: "List the paths that these tools can reach, starting with the project.", Annotations: reads}, t.roots)
	mcp.AddTool(s, &mcp.Tool{Name: "write", Description: "Create or replace a file, with any directories that it lacks."}, t.write)
	mcp.AddTool(s, &mcp.Tool{Name: "move", Description: "Move a file or a directory. The destination must not exist."}, t.move)
	return s
}

type pathInput struct {
	Path string `json:"path" jsonschema:"absolute, or relative to the project"`
}

type writeInput struct {
	Path    string `json:"path" jsonschema:"absolute, or relative to the project"`
	Content string `json:"content"`
}

type moveInput struct {
	From string `json:"from" jsonschema:"absolute, or relative to the project"`
	To   string `json:"to" jsonschema:"absolute, or relative to the project"`
}

type text struct {
	Content string `json:"content"`
}

type listing struct {
	Entries []string `json:"entries" jsonschema:"names; a directory's ends in a slash"`
}

type done struct{}

func (t tools) read(_ context.Context, _ *mcp.CallToolRequest, in pathInput) (*mcp.CallToolResult, text, error) {
	content, err := t.readText(in.Path)
	return nil, text{content}, err
}

var (
	errTooLarge = errors.New("the file is larger than 1 MiB")
	errNotText  = errors.New("the file is not UTF-8 text")
)

func (t tools) readText(path string) (string, error) {
	f, err := t.jail.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxRead+1))
	switch {
	case err != nil:
		return "", errors.Unwrap(err) // The file's own error holds a host path.
	case len(data) > maxRead:
		return "", errTooLarge
	case !utf8.Valid(data):
		return "", errNotText
	}
	return string(data), nil
}

func (t tools) list(_ context.Context, _ *mcp.CallToolRequest, in pathInput) (*mcp.CallToolResult, listing, error) {
	entries, err := t.jail.ReadDir(in.Path)
	names := make([]string, len(entries))
	for i, e := range entries {
		if names[i] = e.Name(); e.IsDir() {
			names[i] += "/"
		}
	}
	return nil, listing{names}, err
}

func (t tools) write(_ context.Context, _ *mcp.CallToolRequest, in writeInput) (*mcp.CallToolResult, done, error) {
	put := func() error { return t.jail.Put(in.Path, strings.NewReader(in.Content), 0o644) }
	// Put goes first, so that a write which is refused makes no directory.
	err := put()
	// Split, unlike Dir, does not clean "link/.." away.
	if dir, name := filepath.Split(in.Path); errors.Is(err, fs.ErrNotExist) && dir != "" && name != "" {
		if err = t.jail.MkdirAll(dir, 0o755); err == nil {
			err = put()
		}
	}
	return nil, done{}, err
}

func (t tools) move(_ context.Context, _ *mcp.CallToolRequest, in moveInput) (*mcp.CallToolResult, done, error) {
	return nil, done{}, t.jail.RenameNew(in.From, in.To)
}

type root struct {
	Path   string `json:"path"`
	Access string `json:"access" jsonschema:"read or write; where roots nest, the most specific one applies"`
}

type rootList struct {
	Roots []root `json:"roots"`
}

func (t tools) roots(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, rootList, error) {
	var out rootList
	roots, _ := t.jail.Roots()
	for _, r := range roots {
		out.Roots = append(out.Roots, root{r.Path, r.Access.String()})
	}
	return nil, out, nil
}
