package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

func init() {
	commands["audit"] = command{
		args: "DIR",
		summary: "List the links in DIR that lead out, loop or dangle.\n" +
			"With -rule, also list names that break a rule. What cannot be read is listed\n" +
			"too. Paths are relative to DIR, in no fixed order. Nothing is changed.",
		min: 1, max: 1,
		declare: func(flags *flag.FlagSet) func(console, []string) int {
			var a auditor
			flags.BoolVar(&a.asJSON, "json", false, "print one JSON object a line")
			flags.Func("rule", "check each name against a `rule`: "+ruleList+"; may be repeated", a.addRules)
			return func(c console, args []string) int { return a.run(c, args[0]) }
		},
	}
}

const ruleList = "portable, identifier, plain or plain-or-hidden"

var rulesByName = map[string]containment.Rule{
	"portable":      containment.Portable,
	"identifier":    containment.Identifier,
	"plain":         containment.Plain,
	"plainorhidden": containment.PlainOrHidden,
}

// finding is one line of output. A field of bytes is set if the text before it
// is not UTF-8, which JSON cannot hold.
type finding struct {
	Path        string `json:"path"`
	PathBytes   []byte `json:"path_base64,omitempty"`
	Kind        string `json:"kind"`
	Target      string `json:"target,omitempty"`
	TargetBytes []byte `json:"target_base64,omitempty"`
	Reason      string `json:"reason"`
}

func (finding) isRecord() {}

func newFinding(e listEntry, kind string, why error) finding {
	f := finding{Path: cmp.Or(string(e.path), "."), Kind: kind, Target: e.target, Reason: fault.StripPath(why).Error()}
	f.PathBytes, f.TargetBytes = unlessUTF8(f.Path), unlessUTF8(f.Target)
	return f
}

func (f finding) String() string {
	link := ""
	if f.Target != "" {
		link = " -> " + fault.Quote(f.Target)
	}
	return fmt.Sprintf("%-10s  %s%s: %s", f.Kind, fault.Quote(f.Path), link, fault.Quote(f.Reason))
}

type auditor struct {
	asJSON bool
	rules  containment.Rule
}

// addRules takes rules as the flag or as package containment spells them.
func (a *auditor) addRules(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		rule, ok := rulesByName[strings.ToLower(strings.ReplaceAll(name, "-", ""))]
		if !ok {
			return errors.New("the rules are " + ruleList)
		}
		a.rules |= rule
	}
	return nil
}

func (a *auditor) run(c console, dir string) int {
	root, err := containment.OpenRoot(dir)
	if err != nil {
		return c.fail(exitUsage, err)
	}
	defer func() { _ = root.Close() }()
	top, err := root.With(containment.NoSymlinks())
	if err != nil {
		return c.fail(exitUsage, err)
	}
	tree := startListing(top)
	defer tree.stop()

	p := progress{console: c}
	var entries, found, failed int64
	counts := func() string { return fmt.Sprintf("entries: %d, findings: %d", entries, found) }
	for e := range tree.all {
		if e.name != "" {
			entries++
		}
		findings, err := a.inspect(root, e)
		if err != nil {
			failed++
			p.clear()
			c.warn(fmt.Sprintf("%s was not audited: %v", fault.Quote(cmp.Or(string(e.path), ".")), fault.StripPath(err)))
		}
		for _, f := range findings {
			found++
			p.clear()
			if a.asJSON {
				err = writeJSON(c.out, f)
			} else {
				_, err = fmt.Fprintln(c.out, f)
			}
			if err != nil {
				return c.fail(exitUsage, err)
			}
		}
		p.update(func() string { return counts() + ", at " + string(e.path) })
	}
	if p.clear(); c.terminal {
		_, _ = fmt.Fprintln(c.err, counts())
	}
	switch {
	case failed > 0:
		return exitUsage
	case found > 0:
		return exitRefused
	}
	return exitOK
}

// inspect returns what is wrong with one entry. Its error is a fault of this
// process or machine, which says nothing about the entry.
func (a *auditor) inspect(root *containment.Root, e listEntry) (found []finding, err error) {
	if a.rules != 0 && e.name != "" {
		if err := containment.CheckSegment(e.name, a.rules); err != nil {
			found = append(found, newFinding(e, "invalid", err))
		}
	}
	kind, err := "unreadable", e.err
	if err == nil && e.target != "" {
		// The verdict is a Root's own, so that the list is what the store will refuse.
		_, err = root.Stat(string(e.path))
		kind = linkKind(err)
	}
	if err == nil || !isVerdict(err) {
		return found, err
	}
	return append(found, newFinding(e, kind, err)), nil
}

// linkKind names the reason why a link could not be followed.
func linkKind(err error) string {
	switch {
	case errors.Is(err, containment.ErrEscapes), errors.Is(err, sys.ErrMagicLink):
		return "escapes"
	case errors.Is(err, syscall.ELOOP):
		return "loop"
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return "dangling"
	}
	return "unreadable"
}
