// Agenttools is an MCP server, over standard input and output, with file tools
// that a jail confines: read, list, search, write, move and roots.
//
//	agenttools PROJECT
//
// The project's .git is read-only, and .env* and *.pem are denied, except for
// .env.example. The path lists in AGENTTOOLS_WRITABLE and AGENTTOOLS_READ_ONLY add
// roots.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/containment/containment/jail"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: agenttools PROJECT")
		os.Exit(2)
	}
	if err := serve(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "agenttools:", err)
		os.Exit(1)
	}
}

func serve(project string) error {
	j, err := jail.New(jail.Config{
		Root:       project,
		ReadOnly:   []string{".git"},
		Deny:       []string{".env*", "*.pem"},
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
