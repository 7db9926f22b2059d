package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// placeholders holds the operations of a store, with what stands for each of their arguments.
var placeholders = map[string][]string{
	"read": {"{name}"}, "list": {"{name}"}, "mkdir": {"{name}"}, "remove": {"{name}"},
	"write": {"{name}", "{content}"}, "rename": {"{from}", "{to}"}, "copy": {"{from}", "{to}"},
}

// A mapping is the tool that carries out one operation.
type mapping struct {
	tool      string
	arguments string // a JSON object, with placeholders in its strings
}

func parseMapping(op, text string) (mapping, error) {
	tool, arguments, _ := strings.Cut(text, " ")
	if err := json.Unmarshal([]byte(arguments), new(map[string]json.RawMessage)); err != nil {
		return mapping{}, fmt.Errorf("give a tool, a space and a JSON object: %w", err)
	}
	for _, placeholder := range placeholders[op] {
		if !strings.Contains(arguments, placeholder) {
			return mapping{}, fmt.Errorf("the arguments lack %s", placeholder)
		}
	}
	return mapping{tool, arguments}, nil
}

// fill returns the tool's arguments for r. Each name goes in exactly as it came.
func (m mapping) fill(r request) json.RawMessage {
	var pairs []string
	for i, placeholder := range placeholders[r.Op] {
		quoted, _ := json.Marshal(r.Args[i]) // A string cannot fail.
		pairs = append(pairs, placeholder, string(quoted[1:len(quoted)-1]))
	}
	return json.RawMessage(strings.NewReplacer(pairs...).Replace(m.arguments))
}

// call carries out r. Its error means that the server has gone, which must not pass for a refusal.
func (m mapping) call(ctx context.Context, session *mcp.ClientSession, r request) (reply, error) {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: m.tool, Arguments: m.fill(r)})
	var refusal *jsonrpc.Error
	if errors.As(err, &refusal) && !errors.Is(err, mcp.ErrConnectionClosed) {
		text := refusal.Message + string(refusal.Data)
		return reply{Error: &text}, nil
	}
	if err != nil {
		return reply{}, fmt.Errorf("calling %s: %w", m.tool, err)
	}
	text := strings.Join(texts(result), "\n")
	switch {
	case result.IsError:
		return reply{Error: &text}, nil
	case r.Op == "read":
		return reply{Result: text}, nil
	case r.Op == "list":
		return reply{Result: strings.Split(text, "\n")}, nil
	}
	return reply{}, nil
}

// texts returns all that a client could read in a result. The suite searches that for
// content and names, so line numbers and other decoration do not matter.
func texts(result *mcp.CallToolResult) (all []string) {
	for _, content := range result.Content {
		switch c := content.(type) {
		case *mcp.TextContent:
			all = append(all, c.Text)
		case *mcp.ImageContent:
			all = append(all, string(c.Data))
		case *mcp.AudioContent:
			all = append(all, string(c.Data))
		case *mcp.ResourceLink:
			all = append(all, c.Name, c.URI)
		case *mcp.EmbeddedResource:
			if c.Resource != nil {
				all = append(all, c.Resource.Text+string(c.Resource.Blob))
			}
		}
	}
	return append(all, stringsIn(result.StructuredContent)...)
}

// stringsIn returns the strings and keys of a decoded JSON value.
func stringsIn(value any) (all []string) {
	switch v := value.(type) {
	case string:
		return []string{v}
	case []any:
		for _, element := range v {
			all = append(all, stringsIn(element)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			all = append(append(all, key), stringsIn(v[key])...)
		}
	}
	return all
}
