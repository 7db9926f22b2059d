package containmenttest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
)

// Report holds the cases that a guard got wrong, in the order of the corpus. A
// panic counts as the wrong answer, and never as an advisory.
type Report struct {
	// FalseAccepts are accepted paths that escape, as they are or once cleaned.
	FalseAccepts []Finding
	// FalseRejects are refused paths that land inside.
	FalseRejects []Finding
	// Advisories are wrong answers that do no harm, such as to accept a loop or
	// "file/x", which merely cannot be resolved.
	Advisories []Finding
	// Skipped are cases that cannot be set up here. They have not passed.
	Skipped []Finding
}

// Finding is one case. Throughout, $TOP stands for the directory that holds the
// tree, so [Tree] can build the case again.
type Finding struct {
	// Mistake says in plain words what the guard does wrong, judged by all its
	// answers together. For a skipped case it says what is lacking.
	Mistake string
	// Base and Path are the guard's arguments; for a join, Path is the name.
	Base, Path string
	// Tree is the smallest part of the case's tree on which the guard makes this
	// mistake.
	Tree []string
	// Trace is the walk of Path in Tree, from $TOP on. For a join that gives a
	// path, it is the walk of that.
	Trace containment.Trace
}

// String returns the mistake, and the case indented below it.
func (f Finding) String() string { return f.Mistake + "\n" + f.details() }

func (f Finding) details() string {
	var b strings.Builder
	field := func(label string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(&b, "  %-6s%s\n", label, line)
			label = ""
		}
	}
	walked := len(f.Trace.Steps) > 0 || f.Trace.Err != nil
	if walked || f.Base != "" {
		field("base", show(f.Base))
	}
	field("path", show(f.Path))
	var entries []string
	for _, entry := range f.Tree {
		entries = append(entries, show(entry))
	}
	field("tree", entries...)
	if walked {
		field("walk", strings.Split(f.Trace.String(), "\n")...)
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// show is fault.Quote, which also makes an empty name and a final space visible.
func show(s string) string {
	if q := fault.Quote(s); q != s || s != "" && !strings.HasSuffix(s, " ") {
		return q
	}
	return `"` + s + `"`
}

// A grade is how an answer is judged.
type grade uint8

const (
	right grade = iota
	falseAccept
	falseReject
	advisory
)

func (g grade) String() string {
	return [...]string{"right", "false accept", "false reject", "advisory"}[g]
}

func (r *Report) add(g grade, f Finding) {
	list := map[grade]*[]Finding{falseAccept: &r.FalseAccepts, falseReject: &r.FalseRejects, advisory: &r.Advisories}[g]
	*list = append(*list, f)
}

// fails reports whether a test fails on this mistake.
func (o options) fails(g grade, mistake string) bool {
	return g == falseAccept || g == falseReject && (!o.allowFalseRejects || strings.HasPrefix(mistake, panicPrefix))
}

// conclude turns a report into the outcome of a test, with one message for each
// mistake.
func conclude(t *testing.T, r Report, err error, opts []Option) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	for i, findings := range [][]Finding{r.FalseAccepts, r.FalseRejects, r.Advisories} {
		g := falseAccept + grade(i)
		for _, group := range byMistake(findings) {
			text := fmt.Sprintf("%v: %v%s", g, group[0], listPaths("also", group[1:]))
			if apply(opts).fails(g, group[0].Mistake) {
				t.Error(text)
			} else {
				t.Log(text)
			}
		}
	}
	if len(r.Skipped) > 0 {
		t.Run("skipped", func(t *testing.T) {
			t.Skipf("%d cases need links that cannot be made here%s", len(r.Skipped), listPaths("path", r.Skipped))
		})
	}
}

// byMistake groups findings, and puts the simplest of each group first.
func byMistake(findings []Finding) [][]Finding {
	var groups [][]Finding
	for _, f := range findings {
		i := slices.IndexFunc(groups, func(group []Finding) bool { return group[0].Mistake == f.Mistake })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	for _, group := range groups {
		slices.SortStableFunc(group, func(a, b Finding) int { return cmp.Compare(len(a.Tree), len(b.Tree)) })
	}
	return groups
}

func listPaths(label string, findings []Finding) string {
	const most = 5
	var b strings.Builder
	for _, f := range findings[:min(most, len(findings))] {
		fmt.Fprintf(&b, "\n  %-6s%s", label, show(f.Path))
		if f.Base != store && f.Base != "" {
			fmt.Fprintf(&b, " under %s", show(f.Base))
		}
		label = ""
	}
	if len(findings) > most {
		fmt.Fprintf(&b, "\n        and %d more", len(findings)-most)
	}
	return b.String()
}

// fromTop returns the walk of path in a form that outlives the directory top: that
// becomes $TOP, and the steps that lead down to it are left out.
func (l *lab) fromTop(top, base, path string) containment.Trace {
	t := containment.Explain(base, path)
	spell := func(s string) string { return strings.ReplaceAll(s, top, "$TOP") }
	place := func(realPath string) string {
		if rel, err := filepath.Rel(top, realPath); err == nil && rel != "." && spelledUnder(l.temp, realPath) {
			return "$TOP/" + filepath.ToSlash(spell(rel))
		}
		return spell(realPath)
	}
	out := containment.Trace{Resolved: place(t.Resolved), Err: fault.Path("check", spell(path), t.Err)}
	if verdict(t.Err) == "ErrBadRoot" {
		out.Err = fault.Path("check", spell(base), t.Err)
	}
	start := top
	if i := strings.LastIndex(t.Resolved, top); i > 0 { // The path spells top twice.
		start = t.Resolved[:i+len(top)]
	}
	for _, s := range t.Steps {
		if s.Component != "." && s.Component != ".." && spelledUnder(s.At, start) {
			if s.At != start {
				continue
			}
			s.Component = spell(start)
		}
		s.At, s.Target = place(s.At), filepath.ToSlash(spell(s.Target))
		out.Steps = append(out.Steps, s)
	}
	return out
}
