package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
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
	mcp.AddTool(s, &mcp.Tool{Name: "search", Description: "Find the lines that contain a text, in the text files below a path. It enters .git only if the path leads there.", Annotations: reads}, t.search)
	mcp.AddTool(s, &mcp.Tool{Name: "roots", Description: "List the paths that these tools can reach, starting with the project.", Annotations: reads}, t.roots)
	mcp.AddTool(s, &mcp.Tool{Name: "write", Description: "Create or replace a file, with any directories that it lacks."}, t.write)
	mcp.AddTool(s, &mcp.Tool{Name: "move", Description: "Move a file or a directory, and make any directories that are missing. The destination must not exist."}, t.move)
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
	// MkdirParents judges the whole path, so a write that is refused makes no directory.
	if err := t.jail.MkdirParents(in.Path, 0o755); err != nil {
		return nil, done{}, err
	}
	return nil, done{}, t.jail.Put(in.Path, strings.NewReader(in.Content), 0o644)
}

func (t tools) move(_ context.Context, _ *mcp.CallToolRequest, in moveInput) (*mcp.CallToolResult, done, error) {
	// The rename goes first, so that one which is refused or has no source makes no directory.
	err := t.jail.RenameNew(in.From, in.To)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err = t.jail.Lstat(in.From); err == nil {
			err = t.jail.MkdirParents(strings.TrimRight(in.To, "/"), 0o755)
		}
		if err == nil {
			err = t.jail.RenameNew(in.From, in.To)
		}
	}
	return nil, done{}, err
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
