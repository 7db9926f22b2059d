package main

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxMatches = 100 // A search stops after this many matches, and names as many skipped files.
	maxContext = 200 // A match shows this many bytes of its line on either side.
)

type searchInput struct {
	Path string `json:"path" jsonschema:"a directory or a file; absolute, or relative to the project"`
	Text string `json:"text" jsonschema:"the exact text to find within one line"`
}

type match struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

type searchResult struct {
	Matches   []match  `json:"matches"`
	Skipped   []string `json:"skipped,omitempty" jsonschema:"the first 100 entries that could not be searched, each with the reason"`
	Truncated bool     `json:"truncated,omitempty" jsonschema:"there are more matches"`
}

// search needs no rules of access. WalkDir leaves denied entries out and enters
// no link, and each path that it gives goes back to the jail as it is.
func (t tools) search(ctx context.Context, _ *mcp.CallToolRequest, in searchInput) (*mcp.CallToolResult, searchResult, error) {
	result := searchResult{Matches: []match{}}
	if in.Text == "" {
		return nil, result, errors.New("the text is empty")
	}
	top, err := t.jail.Lstat(in.Path)
	if err != nil {
		return nil, result, err
	}
	if top.Mode()&fs.ModeSymlink != 0 {
		if target, err := t.jail.Stat(in.Path); err != nil {
			return nil, result, err
		} else if target.IsDir() {
			in.Path += "/" // The slash has WalkDir follow the link.
		}
	}
	err = t.jail.WalkDir(in.Path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" && path != in.Path {
			return fs.SkipDir // Its logs and samples would crowd out the project's own lines.
		}
		var content string
		if err == nil && (entry.Type().IsRegular() || path == in.Path && !entry.IsDir()) {
			content, err = t.readText(path)
		}
		if err != nil && len(result.Skipped) < maxMatches {
			result.Skipped = append(result.Skipped, path+": "+err.Error())
		}
		if result.addMatches(path, content, in.Text); result.Truncated {
			return fs.SkipAll
		}
		return ctx.Err()
	})
	return nil, result, err
}

func (r *searchResult) addMatches(path, content, text string) {
	number := 0
	for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
		number++
		line = strings.TrimRight(line, "\r\n")
		at := strings.Index(line, text)
		if at < 0 {
			continue
		}
		if r.Truncated = len(r.Matches) == maxMatches; r.Truncated {
			return
		}
		shown := line[max(0, at-maxContext):min(len(line), at+len(text)+maxContext)]
		r.Matches = append(r.Matches, match{path, number, strings.ToValidUTF8(shown, "")})
	}
}
