// Agenttools is an MCP server, over standard input and output, with file tools
// that a jail confines: read, list, search, write, move and roots.
//
//	agenttools [-deny-file FILE] PROJECT
//
// The project's .git is read-only, and .env* and *.pem are denied, except for
// .env.example. FILE adds a pattern a line, as a .gitignore does. The path lists in
// AGENTTOOLS_WRITABLE and AGENTTOOLS_READ_ONLY add roots.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/containment/containment/internal/denylist"
	"github.com/containment/containment/jail"
)

func main() {
	deny := []string{".env*", "*.pem"}
	flag.Func("deny-file", "a `file` with a further pattern to deny on each line", func(name string) error {
		patterns, err := denylist.ReadFile(name)
		deny = append(deny, patterns...)
		return err
	})
	if flag.Parse(); flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: agenttools [-deny-file FILE] PROJECT")
		os.Exit(2)
	}
	if err := serve(flag.Arg(0), deny); err != nil {
		fmt.Fprintln(os.Stderr, "agenttools:", err)
		os.Exit(1)
	}
}

func serve(project string, deny []string) error {
	j, err := jail.New(jail.Config{
		Root:       project,
		ReadOnly:   []string{".git"},
		Deny:       deny,
		DenyExcept: []string{".env.example"},
		EnvPrefix:  "AGENTTOOLS",
	})
	if err != nil {
		return err
	}
	defer func() { _ = j.Close() }()
	j.Warn(slog.New(slog.NewTextHandler(os.Stderr, nil))) // Standard output is the protocol's.
	return newServer(j).Run(context.Background(), &mcp.StdioTransport{})
}
