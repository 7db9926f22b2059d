package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/containment/containment"
	_ "github.com/containment/containment/containmenttest" // It sets the functions of package oracle.
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/oracle"
)

func init() {
	commands["verify"] = command{
		args: "MODE -- COMMAND",
		summary: "Test whether a program keeps untrusted paths in a directory.\n" +
			"With the modes tar and zip, COMMAND runs once for each archive, with {archive} and\n" +
			"{dest} replaced in its arguments:\n\n" +
			"  contain verify tar -- tar -xf {archive} -C {dest}\n\n" +
			"With guard, join and store, it is started once, and answers one line of JSON for\n" +
			"each that it reads, as docs/verify.md describes. The exit status is 0 if it passes,\n" +
			"1 for findings, and 2 if it could not be judged.",
		min: 2, max: -1, hasMode: true,
		declare: func(flags *flag.FlagSet) func(console, []string) int {
			var v verifier
			flags.BoolVar(&v.config.Lexical, "lexical", false, "excuse mistakes that need a link, for code that is documented to ignore links")
			flags.BoolVar(&v.config.Races, "races", false, "store: also swap entries for links during the calls")
			flags.BoolVar(&v.config.AllowRoot, "allow-root", false, "join: let it return base itself")
			flags.BoolVar(&v.config.AllowFalseRejects, "allow-false-rejects", false, "guard, join, store: pass code that refuses harmless names")
			flags.DurationVar(&v.timeout, "timeout", 10*time.Second, "the longest that one call may take, including the start of COMMAND")
			flags.BoolVar(&v.unconfined, "unconfined", false, "run COMMAND without Landlock, so that it can write wherever you can")
			flags.BoolVar(&v.asJSON, "json", false, "print one JSON object for each finding")
			return func(c console, args []string) int {
				v.mode, v.command, v.progress = args[0], args[1:], progress{console: c}
				if err := v.checkUsage(flags); err != nil {
					return c.fail(exitUsage, err)
				}
				return v.run(c)
			}
		},
	}
}

// A verifier is one run of a suite of package containmenttest on another program.
type verifier struct {
	mode               string
	command            []string
	config             oracle.Config
	timeout            time.Duration
	unconfined, asJSON bool

	// abort cancels ctx, which kills the command and ends the suite. What the call in
	// progress returns is then ignored.
	ctx      context.Context
	abort    context.CancelCauseFunc
	places   oracle.Places
	progress progress
	calls    int

	process *process // the one that was started last
	conversation
}

// modesOfFlag holds the flags that only some modes can use.
var modesOfFlag = map[string][]string{
	"races":               {"store"},
	"allow-root":          {"join"},
	"allow-false-rejects": {"guard", "join", "store"},
}

func (v *verifier) checkUsage(flags *flag.FlagSet) (err error) {
	switch v.mode {
	case "guard", "join", "store":
	case "tar", "zip":
		if !v.mentions("{archive}") || !v.mentions("{dest}") {
			return errors.New("the arguments of an extractor must hold {archive} and {dest}")
		}
	default:
		return fmt.Errorf("unknown mode %q; the modes are tar, zip, guard, join and store", v.mode)
	}
	if v.mode != "store" && v.mentions("{base}") {
		return fmt.Errorf("the mode %s cannot use {base}, which is for store", v.mode)
	}
	if v.timeout <= 0 {
		return errors.New("-timeout must be more than zero")
	}
	flags.Visit(func(f *flag.Flag) {
		if modes := modesOfFlag[f.Name]; modes != nil && !slices.Contains(modes, v.mode) {
			err = fmt.Errorf("the mode %s cannot use -%s, which is for %s", v.mode, f.Name, strings.Join(modes, ", "))
		}
	})
	return err
}

func (v *verifier) mentions(placeholder string) bool {
	return slices.ContainsFunc(v.command, func(arg string) bool { return strings.Contains(arg, placeholder) })
}

func (v *verifier) run(c console) int {
	v.ctx, v.abort = context.WithCancelCause(context.Background())
	signalled, stop := cancelOnSignals()
	defer stop()
	context.AfterFunc(signalled, func() { v.abort(errors.New("interrupted")) })

	result, err := v.inScratchTree(c)
	v.progress.clear()
	if err != nil {
		for line := range strings.SplitSeq("not judged: "+err.Error(), "\n") {
			c.warn(line)
		}
		if v.request != nil {
			c.warn("last request: " + strings.TrimSpace(string(v.request)))
		}
		v.showStderr(c)
		return exitUsage
	}
	if err := v.print(c, result); err != nil {
		return c.fail(exitUsage, err)
	}
	if v.replies != nil {
		v.showStderr(c) // It may have closing words, such as what it has left untested.
	}
	if result.Failed {
		return exitRefused
	}
	return exitOK
}

func (v *verifier) showStderr(c console) {
	if v.process != nil {
		for _, line := range v.process.stderr.take(20) {
			c.warn("stderr: " + fault.Quote(strings.ReplaceAll(line, "\t", "    ")))
		}
	}
}

// inScratchTree runs the suite in a new directory, and removes that.
func (v *verifier) inScratchTree(c console) (result oracle.Result, err error) {
	if v.command, err = anchored(c, v.command); err != nil {
		return result, err
	}
	if _, err := exec.LookPath(v.command[0]); err != nil {
		return result, fmt.Errorf("the command did not start: %w", err)
	}
	scratch, err := os.MkdirTemp("", "contain")
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	if v.config.Dir, err = containment.Resolve(scratch); err != nil {
		return result, err
	}
	if !utf8.ValidString(v.config.Dir) {
		return result, errors.New("the path of the temporary directory is not UTF-8; set TMPDIR to another")
	}
	v.config.Progress = func(stage string, calls int) {
		v.calls = calls + 1
		v.progress.update(func() string { return fmt.Sprintf("call %d: %s", v.calls, stage) })
	}
	result, err = v.runSuite(v.config)
	return result, cmp.Or(err, context.Cause(v.ctx))
}

func (v *verifier) runSuite(c oracle.Config) (oracle.Result, error) {
	c.Start, c.Stop = v.converse, v.hangUp
	switch v.mode {
	case "guard":
		return oracle.Guard(v.ctx, c, v.guard)
	case "join":
		return oracle.Join(v.ctx, c, v.join)
	case "store":
		c.FixedBase = v.mentions("{base}")
		return oracle.Store(v.ctx, c, v.openStore)
	}
	c.Stop, c.Start = nil, func(places oracle.Places) error {
		v.places = places
		return nil
	}
	if v.mode == "zip" {
		return oracle.Zip(v.ctx, c, v.extract)
	}
	return oracle.Tar(v.ctx, c, v.extract)
}

// judgment is one line of -json.
type judgment struct {
	oracle.Finding
	PathBytes []byte `json:"path_base64,omitempty"` // set if Path is not UTF-8, which JSON cannot hold
}

func (judgment) isRecord() {}

func (v *verifier) print(c console, result oracle.Result) error {
	count := map[string]int{}
	for _, f := range result.Findings {
		if count[f.Grade]++; !v.asJSON {
			continue
		}
		if err := writeJSON(c.out, judgment{f, unlessUTF8(f.Path)}); err != nil {
			return err
		}
	}
	if v.asJSON {
		return nil
	}
	verdict := "PASS"
	if result.Failed {
		verdict = "FAIL"
	}
	if result.Text != "" {
		verdict = result.Text + "\n\n" + verdict
	}
	_, err := fmt.Fprintf(c.out, "%s  calls: %d, false accepts: %d, false rejects: %d, advisories: %d, skipped: %d\n",
		verdict, v.calls, count["false accept"], count["false reject"], count["advisory"], count["skipped"])
	return err
}
