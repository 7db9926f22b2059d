// Agenttools is an MCP server, over standard input and output, with file tools
// that a jail confines: read, list, search, write, move and roots.
//
//	agenttools [-ignore-file FILE] PROJECT
//
// The project's .git is read-only, and every other .git is denied. So are .env* and
// *.pem, except for .env.example, and all that Git would ignore by FILE. FILE is absolute
// or relative to the project, and the flag can be repeated. The path lists in
// AGENTTOOLS_WRITABLE and AGENTTOOLS_READ_ONLY add roots.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/containment/containment/jail"
)

func main() {
	var ignoreFiles []string
	flag.Func("ignore-file", "a `file` such as .gitignore, relative to PROJECT: what Git would ignore by it is denied", func(name string) error {
		ignoreFiles = append(ignoreFiles, name)
		return nil
	})
	if flag.Parse(); flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: agenttools [-ignore-file FILE] PROJECT")
		os.Exit(2)
	}
	if err := serve(flag.Arg(0), ignoreFiles); err != nil {
		fmt.Fprintln(os.Stderr, "agenttools:", err)
		os.Exit(1)
	}
}

func serve(project string, ignoreFiles []string) error {
	j, err := jail.New(jail.Config{
		Root:        project,
		ReadOnly:    []string{".git"},
		Deny:        []string{".env*", "*.pem", "**/*/.git"}, // A hook in any .git would run with the user's rights.
		DenyExcept:  []string{".env.example"},
		IgnoreFiles: ignoreFiles,
		EnvPrefix:   "AGENTTOOLS",
	})
	if err != nil {
		return err
	}
	defer func() { _ = j.Close() }()
	// A misspelled file would leave open all that it was meant to hide.
	_, unmatched := j.Roots()
	for _, u := range unmatched {
		if u.Source == "IgnoreFiles" && slices.Contains(ignoreFiles, u.Entry) {
			return errors.New(u.Reason)
		}
	}
	j.Warn(slog.New(slog.NewTextHandler(os.Stderr, nil))) // Standard output is the protocol's.
	return newServer(j).Run(context.Background(), &mcp.StdioTransport{})
}
