// Contain checks paths against a root directory, unpacks archives safely, and tests
// whether another program keeps untrusted paths inside a directory.
//
// Run "contain help" for its commands, and "contain COMMAND -h" for their flags.
// The exit status is 0 if all is well, 1 if something was refused or found, and
// 2 if there is no answer, as for wrong usage or an unusable root.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/containment/containment/internal/fault"
)

const (
	exitOK      = 0
	exitRefused = 1
	exitUsage   = 2
)

// console holds a command's standard streams.
type console struct {
	in       io.Reader
	out, err io.Writer
	terminal bool // err is a terminal, so progress may be shown on it
}

// warn prints one line of text.
func (c console) warn(text string) { _, _ = fmt.Fprintln(c.err, "contain:", fault.Quote(text)) }

// fail prints err and returns status.
func (c console) fail(status int, err error) int {
	c.warn(err.Error())
	return status
}

// A command declares its flags, and returns the function that runs it on the
// arguments after them.
type command struct {
	args     string // as the usage line shows them
	summary  string
	min, max int  // how many arguments; a negative max is no limit
	hasMode  bool // the first argument is a mode, which the flags follow
	declare  func(*flag.FlagSet) func(c console, args []string) int
}

// commands holds every command by its name. The file of each command adds it.
var commands = map[string]command{}

func main() {
	os.Exit(run(console{os.Stdin, os.Stdout, os.Stderr, isTerminal(os.Stderr)}, os.Args[1:]))
}

func run(c console, args []string) int {
	if len(args) == 0 {
		usage(c.err)
		return exitUsage
	}
	name := args[0]
	if slices.Contains([]string{"help", "-h", "-help", "--help"}, name) {
		usage(c.out)
		return exitOK
	}
	cmd, ok := commands[name]
	if !ok {
		defer usage(c.err)
		return c.fail(exitUsage, fmt.Errorf("unknown command %q", name))
	}

	flags := flag.NewFlagSet(name, flag.ContinueOnError)
	flags.SetOutput(io.Discard) // It would print a bad flag unquoted.
	action := cmd.declare(flags)
	help := func(w io.Writer) {
		synopsis := "[flags] " + cmd.args
		if cmd.hasMode {
			synopsis = strings.Replace(cmd.args, " ", " [flags] ", 1)
		}
		_, _ = fmt.Fprintf(w, "usage: contain %s %s\n\n%s\n", name, synopsis, cmd.summary)
		flags.SetOutput(w)
		flags.PrintDefaults()
	}
	err := flags.Parse(args[1:])
	args = flags.Args()
	if err == nil && cmd.hasMode && len(args) > 0 {
		err = flags.Parse(args[1:])
		args = append(args[:1:1], flags.Args()...)
	}
	if n := len(args); err == nil && (n < cmd.min || cmd.max >= 0 && n > cmd.max) {
		err = errors.New("wrong number of arguments; flags go before them")
	}
	switch {
	case errors.Is(err, flag.ErrHelp):
		help(c.out)
		return exitOK
	case err != nil:
		defer help(c.err)
		return c.fail(exitUsage, err)
	}
	return action(c, args)
}

func usage(w io.Writer) {
	text := "usage: contain COMMAND [flags] ARGUMENTS\n\n"
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		headline, _, _ := strings.Cut(commands[name].summary, "\n")
		text += fmt.Sprintf("  %-22s %s\n", name+" "+commands[name].args, headline)
	}
	_, _ = io.WriteString(w, text+"\nRun \"contain COMMAND -h\" for its flags.\n")
}
