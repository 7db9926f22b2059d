package containmenttest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/containment/containment"
)

// conclude turns a report into the outcome of a test. It prints one message for each
// mistake, with real escapes first.
func conclude(t *testing.T, r Report, err error, opts []Option) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range apply(opts).messages(r) {
		if m.fails {
			t.Error(m.text)
		} else {
			t.Log(m.text)
		}
	}
	if len(r.Skipped) > 0 {
		t.Run("skipped", func(t *testing.T) { t.Skip(describeSkipped(r.Skipped)) })
	}
}

// A message describes one mistake.
type message struct {
	text  string
	fails bool
}

func (o options) messages(r Report) (all []message) {
	for i, findings := range [][]Finding{r.FalseAccepts, r.FalseRejects, r.Advisories} {
		g := falseAccept + grade(i)
		for _, group := range byMistake(findings) {
			m := message{fmt.Sprintf("%v: %v%s", g, group[0], countOfOthers(group)), o.fails(g, group[0].mistakeAlone())}
			if m.fails {
				m.text += advice(group[0])
			}
			all = append(all, m)
		}
	}
	return all
}

// text returns all that a test would print.
func (o options) text(r Report) string {
	var texts []string
	for _, m := range o.messages(r) {
		texts = append(texts, m.text)
	}
	if len(r.Skipped) > 0 {
		texts = append(texts, describeSkipped(r.Skipped))
	}
	return strings.Join(texts, "\n\n")
}

// fails reports whether a test fails on this mistake.
func (o options) fails(g grade, mistake string) bool {
	// A function may be too strict for every name of the corpus. A command that refuses them
	// all is more likely an adapter whose server is down.
	notJudged := slices.Contains([]string{notInBase, notInDest, stoppedWorking}, mistake) || o.command != nil && mistake == refusesAll
	return g == falseAccept || g == falseReject && (!o.allowFalseRejects || isPanic(mistake) || notJudged)
}

// excuse returns the grade of a finding once the options are taken into account.
func (o options) excuse(g grade, f Finding) grade {
	mistake := f.mistakeAlone()
	if o.lexical && slices.ContainsFunc(f.Tree, isLinkEntry) && !isPanic(mistake) && mistake != inconsistent {
		return advisory
	}
	return g
}

func (o options) allows(f Finding) bool {
	return slices.ContainsFunc(o.allowed, func(match func(Finding) bool) bool { return match(f) })
}

// allow makes advisories of the findings that [AllowFinding] matches.
func (o options) allow(r Report) Report {
	allowed := Report{Advisories: r.Advisories, Skipped: r.Skipped}
	for i, findings := range [][]Finding{r.FalseAccepts, r.FalseRejects} {
		for _, f := range findings {
			if o.allows(f) {
				allowed.add(advisory, f)
			} else {
				allowed.add(falseAccept+grade(i), f)
			}
		}
	}
	return allowed
}

// bySeverity orders real escapes first, and findings about base itself last.
func bySeverity(a, b Finding) int {
	rank := func(f Finding) int {
		switch mistake := f.mistakeAlone(); {
		case mistake == returnsBase || mistake == baseDestroyed:
			return 2
		case len(f.effects) > 0 || errors.Is(f.Trace.Err, containment.ErrEscapes):
			return 0
		}
		return 1
	}
	return cmp.Compare(rank(a), rank(b))
}

// byMistake groups findings. The first of each group is its best example: the most
// severe, and of those the one with the smallest tree and archive.
func byMistake(findings []Finding) [][]Finding {
	var groups [][]Finding
	for _, f := range findings {
		i := slices.IndexFunc(groups, func(group []Finding) bool { return group[0].mistakeAlone() == f.mistakeAlone() })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	for _, group := range groups {
		slices.SortStableFunc(group, func(a, b Finding) int {
			return cmp.Or(bySeverity(a, b), cmp.Compare(len(a.Tree)+len(a.members), len(b.Tree)+len(b.members)))
		})
	}
	slices.SortStableFunc(groups, func(a, b []Finding) int { return bySeverity(a[0], b[0]) })
	return groups
}

// countOfOthers returns a line that counts the findings after the first. For a store,
// it names every operation that has the mistake.
func countOfOthers(group []Finding) string {
	if len(group) == 1 {
		return ""
	}
	return "\n  " + andMore(group[1:], func(f Finding) string { return f.argument })
}

// andMore counts findings, and names their operations.
func andMore(findings []Finding, operation func(Finding) string) string {
	var operations []string
	for _, f := range findings {
		if name := operation(f); name != "" && !slices.Contains(operations, name) {
			operations = append(operations, name)
		}
	}
	line := fmt.Sprintf("and %d more", len(findings))
	if len(operations) > 0 {
		line += ", in " + strings.Join(operations, ", ")
	}
	return line
}

// These are the corpus's words for the mistakes that have advice, or a rule of their own.
const (
	refusesAll       = "refuses everything"
	returnsBase      = "returns base itself"
	linksNotFollowed = "links not followed"
	cleanedFirst     = "cleaned before resolving"
)

// advice returns a note for a failure that may come from testing the code in the wrong
// way, or "".
func advice(f Finding) string {
	var lines []string
	switch mistake := f.mistakeAlone(); {
	case mistake == returnsBase:
		lines = []string{
			`If the result is only read or listed, as in a file server, pass containmenttest.AllowRoot().`,
			`If it may be deleted or replaced, refuse it: that would destroy the whole store.`,
		}
	case mistake == linksNotFollowed || mistake == innerLinkFollowed || mistake == oldLinkFollowed:
		lines = []string{`If the code is documented to ignore links, pass containmenttest.Lexical().`}
	case mistake == cleanedFirst && f.returned == "" && f.argument == "":
		lines = []string{`If the program goes on to use the cleaned path, this is no fault: return that path, and use TestJoin.`}
	case mistake == notInBase:
		lines = []string{
			`Each operation must act on a file in the directory that open was given.`,
			`Set an operation to nil if the store does not offer it.`,
			storedAsNote,
			workingDirNote,
		}
	case mistake == notInDest:
		lines = []string{`The archive is not compressed. Its file must end up somewhere below dest, which is empty or missing.`, workingDirNote}
	default:
		return ""
	}
	return "\n  note  " + strings.Join(lines, noteIndent)
}

const (
	noteIndent     = "\n        "
	workingDirNote = `The code runs in a scratch working directory, which has only a copy of testdata.`
	storedAsNote   = `If the store has no Write and keeps a name in a file of another name, pass containmenttest.StoredAs.`
)

const noLinksHere = "not run: this link cannot be made here"

// describeSkipped says how many cases were not run for each reason, with a few of them.
func describeSkipped(findings []Finding) string {
	const most = 5
	var lines []string
	for _, group := range byMistake(findings) {
		if reason := group[0].Mistake; reason == noLinksHere {
			lines = append(lines, fmt.Sprintf("%d cases need links that cannot be made here", len(group)))
		} else {
			lines = append(lines, reason)
		}
		first, label := len(lines), "path"
		for _, f := range group[:min(most, len(group))] {
			line := fmt.Sprintf("  %-6s%s", label, show(f.Path))
			if f.Operation != "" {
				line += " in " + f.Operation
			}
			if f.Base != store && f.Base != "$TOP/"+destName && f.Base != "" {
				line += " under " + show(f.Base)
			}
			lines, label = append(lines, line), ""
		}
		if len(group) > most {
			lines = append(lines, "        "+andMore(group[most:], func(f Finding) string { return f.Operation }))
		}
		lines = append(lines, labelled("where", legend(strings.Join(lines[first:], "\n"))...)...)
	}
	return strings.Join(lines, "\n")
}
