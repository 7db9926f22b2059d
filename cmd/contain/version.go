package main

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
)

func init() {
	commands["version"] = command{
		summary: "Print the version of this program, and of the Go that built it.",
		declare: func(*flag.FlagSet) func(console, []string) int { return version },
	}
}

// version prints what the go command has recorded: a tag, or a pseudo-version that names the commit.
func version(c console, _ []string) int {
	module := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		module = info.Main.Version
	}
	if _, err := fmt.Fprintf(c.out, "contain %s %s %s/%s\n", module, runtime.Version(), runtime.GOOS, runtime.GOARCH); err != nil {
		return c.fail(exitUsage, err)
	}
	return exitOK
}
