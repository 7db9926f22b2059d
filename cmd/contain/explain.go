package main

import (
	"flag"
	"fmt"

	"github.com/containment/containment"
)

func init() {
	commands["explain"] = command{
		args: "BASE PATH",
		summary: "Show the walk of PATH step by step.\n" +
			"Each line has the side of BASE that it is on, the component, and its real path.",
		min: 2, max: 2,
		declare: func(*flag.FlagSet) func(console, []string) int { return explain },
	}
}

func explain(c console, args []string) int {
	trace := containment.Explain(args[0], args[1])
	if !isVerdict(trace.Err) {
		return c.fail(exitUsage, trace.Err)
	}
	if _, err := fmt.Fprintln(c.out, trace); err != nil {
		return c.fail(exitUsage, err)
	}
	if trace.Err != nil {
		return exitRefused
	}
	return exitOK
}
