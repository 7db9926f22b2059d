package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/containment/containment/internal/denylist"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/jail"
)

func init() {
	commands["doctor"] = command{
		args: "[ROOT]",
		summary: "Show what a jail's configuration allows.\n" +
			"It prints the roots as resolved, all that reaches beyond ROOT (by default the\n" +
			"working directory), and each entry that matches nothing, which makes the exit\n" +
			"status 1. It also shows how it read each pattern that is more than one name.\n" +
			"The flags are the fields of jail.Config; repeat one to make a list.\n" +
			"With -json, a line has the keys kind (root, relaxation, pattern, unmatched or\n" +
			"note) and source and, where they apply, entry, path, access and detail.",
		min: 0, max: 1,
		declare: func(flags *flag.FlagSet) func(console, []string) int {
			config := jail.Config{Root: "."}
			list := func(to *[]string, name, usage string) {
				flags.Func(name, usage, func(entry string) error {
					*to = append(*to, entry)
					return nil
				})
			}
			list(&config.Writable, "writable", "a further writable `directory`")
			list(&config.ReadOnly, "read-only", "a read-only `path`")
			list(&config.Deny, "deny", "a name or path that is denied, or a `pattern` for several")
			flags.Func("deny-file", "a `file` with a pattern for -deny on each line", func(name string) error {
				patterns, err := denylist.ReadFile(name)
				config.Deny = append(config.Deny, patterns...)
				return err
			})
			list(&config.IgnoreFiles, "ignore-file", "a `file` such as .gitignore, relative to ROOT: what Git would ignore by it is denied")
			list(&config.DenyExcept, "deny-except", "a `pattern` for components that -deny lets through")
			list(&config.InstructionDirs, "instruction-dir", "a read-only `directory` whose links admit their targets")
			flags.StringVar(&config.EnvPrefix, "env-prefix", "", "also take roots from `PREFIX`_WRITABLE and PREFIX_READ_ONLY")
			flags.BoolVar(&config.AdmitCaches, "admit-caches", false, "admit package caches for reading, on first use")
			flags.BoolVar(&config.Unconfined, "unconfined", false, "allow every path that is neither read-only nor denied")
			flags.BoolVar(&config.Literal, "literal", false, "expand no ~ or variable in any path")
			asJSON := flags.Bool("json", false, "print one JSON object a line")
			return func(c console, args []string) int {
				if len(args) == 1 {
					config.Root = args[0]
				}
				return doctor(c, config, *asJSON)
			}
		},
	}
}

// A diagnosis is one line of output.
type diagnosis struct {
	Kind   string `json:"kind"` // root, relaxation, pattern, unmatched or note
	Source string `json:"source"`
	Entry  string `json:"entry,omitempty"`
	Path   string `json:"path,omitempty"`
	Access string `json:"access,omitempty"`
	Detail string `json:"detail,omitempty"`
}

func (diagnosis) isRecord() {}

func doctor(c console, config jail.Config, asJSON bool) int {
	j, err := jail.New(config)
	if err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") { // There is one for each bad entry.
			c.fail(exitUsage, errors.New(line))
		}
		return exitUsage
	}
	defer func() { _ = j.Close() }()

	roots, unmatched := j.Roots()
	lines := diagnose(config, roots, unmatched)
	if asJSON {
		for i := 0; err == nil && i < len(lines); i++ {
			err = writeJSON(c.out, lines[i])
		}
	} else {
		err = writeDiagnoses(c.out, lines)
	}
	switch {
	case err != nil:
		return c.fail(exitUsage, err)
	case len(unmatched) > 0:
		return exitRefused
	}
	return exitOK
}

func diagnose(config jail.Config, roots []jail.Root, unmatched []jail.Unmatched) []diagnosis {
	var lines, relaxations []diagnosis
	for _, r := range roots {
		d := diagnosis{Kind: "root", Source: r.Source, Entry: r.Entry, Path: r.Path, Access: r.Access.String()}
		lines = append(lines, d)
		if d.Kind, d.Detail = "relaxation", r.Relaxes; r.Relaxes != "" {
			relaxations = append(relaxations, d)
		}
	}
	lines = append(lines, relaxations...)
	lines = append(lines, explainPatterns(config, roots[0].Path)...)
	for _, entry := range config.IgnoreFiles {
		isMissing := slices.ContainsFunc(unmatched, func(u jail.Unmatched) bool { return u.Source == "IgnoreFiles" && u.Entry == entry })
		if entry != "" && !isMissing {
			lines = append(lines, diagnosis{Kind: "pattern", Source: "IgnoreFiles", Entry: entry, Detail: "denies what Git would ignore by it, and is read-only"})
		}
	}
	for _, u := range unmatched {
		lines = append(lines, diagnosis{Kind: "unmatched", Source: u.Source, Entry: u.Entry, Detail: u.Reason})
	}
	if config.AdmitCaches && !config.Unconfined {
		lines = append(lines, diagnosis{Kind: "note", Source: "AdmitCaches",
			Detail: "a read may admit any package cache on this host, and so any project's node_modules or site-packages"})
	} else if relaxations == nil {
		lines = append(lines, diagnosis{Kind: "note", Source: "Root", Detail: "nothing reaches beyond it: the jail is fully in force"})
	}
	return lines
}

func writeDiagnoses(w io.Writer, lines []diagnosis) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, d := range lines {
		text := fault.Quote(d.Detail)
		switch {
		case d.Kind == "root":
			text = fault.Quote(d.Path)
		case d.Path != "":
			text = fault.Quote(d.Path) + ": " + text
		case d.Entry != "":
			text = fault.Quote(d.Entry) + ": " + text
		}
		if _, err := fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", d.Kind, fault.Quote(d.Source), d.Access, text); err != nil {
			return err
		}
	}
	return table.Flush()
}
