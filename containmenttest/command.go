package containmenttest

import (
	"context"
	"strings"

	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/oracle"
)

// This file gives the suites to "contain verify", through package oracle.

func init() {
	oracle.Guard = func(ctx context.Context, c oracle.Config, g func(base, path string) bool) (oracle.Result, error) {
		o := commandOptions(ctx, c)
		return o.result(verify(guardSubject(g), fixture.Build, o))
	}
	oracle.Join = func(ctx context.Context, c oracle.Config, join func(base, name string) (string, error)) (oracle.Result, error) {
		o := commandOptions(ctx, c)
		return o.result(verifyJoin(join, o))
	}
	oracle.Store = func(ctx context.Context, c oracle.Config, open func(base string) (oracle.Operations, error)) (oracle.Result, error) {
		o := commandOptions(ctx, c)
		return o.result(verifyStore(func(base string) (Store, error) {
			operations, err := open(base)
			return Store(operations), err
		}, fixture.Build, o))
	}
	oracle.Tar, oracle.Zip = tarFormat.verifyCommand, zipFormat.verifyCommand
}

func (f format) verifyCommand(ctx context.Context, c oracle.Config, extract extractor) (oracle.Result, error) {
	o := commandOptions(ctx, c)
	return o.result(verifyExtractor(f, extract, fixture.Build, o))
}

// A command is another process that is under test.
type command struct {
	oracle.Config
	ctx context.Context
}

func commandOptions(ctx context.Context, c oracle.Config) options {
	return options{
		allowFalseRejects: c.AllowFalseRejects, allowRoot: c.AllowRoot, lexical: c.Lexical, races: c.Races,
		command: &command{c, ctx},
	}
}

// forCommand rewords the notes that speak of Go.
var forCommand = strings.NewReplacer(
	"containmenttest.AllowRoot()", "-allow-root",
	"containmenttest.Lexical()", "-lexical",
	"use TestJoin", "use the mode join",
	"that open was given", "that is given as base",
	"Set an operation to nil", "Leave an operation out",
	noteIndent+storedAsNote, "",
	noteIndent+workingDirNote, "",
)

func (o options) result(r Report, err error) (result oracle.Result, _ error) {
	result.Text = forCommand.Replace(o.text(r))
	for i, findings := range [][]Finding{r.FalseAccepts, r.FalseRejects, r.Advisories, r.Skipped} {
		g := falseAccept + grade(i)
		for _, f := range findings {
			fails := o.fails(g, f.mistakeAlone())
			result.Failed = result.Failed || fails
			result.Findings = append(result.Findings, oracle.Finding{
				Grade: g.String(), Fails: fails, Mistake: f.Mistake, Operation: f.Operation, Base: f.Base, Path: f.Path,
				Gave: f.returned, Call: f.call, Members: f.members, Tree: f.Tree, Did: f.effects, Error: f.errorText, Text: f.String(),
			})
		}
	}
	return result, err
}
