// Mcpstore puts an MCP file server under "contain verify store".
//
//	contain verify store -- mcpstore \
//	    -read 'read_file {"path":"{name}"}' \
//	    -write 'write_file {"path":"{name}","content":"{content}"}' \
//	    -rename 'move_file {"source":"{from}","destination":"{to}"}' \
//	    -- SERVER {base}
//
// Each flag maps an operation to a tool and its arguments, which are JSON. The operations
// are read, list, write, mkdir, remove, rename and copy. If the server takes only absolute
// paths, write "{base}/{name}".
//
// The server is started once, and speaks MCP on standard input and output. It must be told
// to serve {base}, which contain replaces.
//
// When its input ends, mcpstore lists the tools that no flag names, since those have not
// been judged. So this shows all the tools of a server:
//
//	mcpstore -- SERVER DIR </dev/null
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	mappings := map[string]mapping{}
	for op, names := range placeholders {
		flag.Func(op, "the `TOOL JSON` for "+op+", with "+strings.Join(names, " and ")+" in the JSON", func(text string) (err error) {
			mappings[op], err = parseMapping(op, text)
			return err
		})
	}
	if flag.Parse(); flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: mcpstore [flags] -- SERVER...")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := run(context.Background(), mappings, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "mcpstore:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, mappings map[string]mapping, command []string) error {
	server := exec.Command(command[0], command[1:]...)
	server.Stderr = os.Stderr
	client := mcp.NewClient(&mcp.Implementation{Name: "mcpstore", Version: "0.1.0"}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: server}, nil)
	if err != nil {
		return fmt.Errorf("starting the server: %w", err)
	}
	defer func() { _ = session.Close() }()
	others, err := unmappedTools(ctx, session, mappings)
	if err != nil {
		return err
	}
	if err := serve(ctx, session, mappings); err != nil {
		return err
	}
	if len(others) > 0 {
		fmt.Fprintln(os.Stderr, "mcpstore: these tools were not judged:", strings.Join(others, ", "))
	}
	return nil
}

// unmappedTools returns the server's tools that no mapping names. It fails if a mapping
// names one that the server lacks.
func unmappedTools(ctx context.Context, session *mcp.ClientSession, mappings map[string]mapping) ([]string, error) {
	var all []string
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, fmt.Errorf("listing the tools: %w", err)
		}
		all = append(all, tool.Name)
	}
	slices.Sort(all)
	others := slices.Clone(all)
	for op, m := range mappings {
		if !slices.Contains(all, m.tool) {
			return nil, fmt.Errorf("-%s: the server has no tool %q; it has %s", op, m.tool, strings.Join(all, ", "))
		}
		others = slices.DeleteFunc(others, func(tool string) bool { return tool == m.tool })
	}
	return others, nil
}

// A request is one line from contain verify.
type request struct {
	Op, Base string
	Args     []string
}

// A reply is one line for contain verify.
type reply struct {
	Result any     `json:"result,omitzero"` // a string or a list of them
	Error  *string `json:"error,omitempty"`
}

// serve answers requests until its input ends.
func serve(ctx context.Context, session *mcp.ClientSession, mappings map[string]mapping) error {
	requests, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	firstBase := ""
	for {
		var r request
		if err := requests.Decode(&r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if firstBase == "" {
			firstBase = r.Base
		}
		var answer reply
		var err error
		switch m, mapped := mappings[r.Op]; {
		case r.Op == "operations":
			answer.Result = slices.AppendSeq([]string{}, maps.Keys(mappings))
		case !mapped || len(r.Args) != len(placeholders[r.Op]):
			err = fmt.Errorf("no flag maps %q with %d arguments", r.Op, len(r.Args))
		case r.Base != firstBase:
			err = errors.New("the server is started once, so its arguments must hold {base}")
		default:
			answer, err = m.call(ctx, session, r)
		}
		if err == nil {
			err = replies.Encode(answer)
		}
		if err != nil {
			return err
		}
	}
}
