package containmenttest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
)

// Report holds the cases that the code under test got wrong. Those of a guard are in
// the order of the corpus, and those of a store have real escapes first. A panic
// counts as the wrong answer, and only [AllowFinding] makes it an advisory.
type Report struct {
	// FalseAccepts are accepted paths that escape, as they are or once cleaned. For a
	// store or an extractor, they are calls that did harm.
	FalseAccepts []Finding
	// FalseRejects are refused paths that land inside. For a store, they are ordinary
	// names that did not work.
	FalseRejects []Finding
	// Advisories are wrong answers that do no harm, such as to accept a loop or
	// "file/x", which merely cannot be resolved. Under [Lexical], they also hold every
	// mistake that needs a link, and under [AllowFinding] every finding that it matches.
	Advisories []Finding
	// Skipped are cases that cannot be set up here, or that were not safe to run. They
	// have not passed.
	Skipped []Finding
}

// String returns the findings as the Test functions print them: one example of each
// mistake with a count of the others, real escapes first, and then what was skipped. It
// returns "" if there is nothing to report.
func (r Report) String() string { return options{}.text(r) }

// Finding is one case. Throughout, $TOP stands for the directory that holds the
// tree, so [Tree] can build the case again. [Finding.String] explains any other variable.
type Finding struct {
	// Mistake says in plain words what the code does wrong, judged by all its answers
	// together. For a store it starts with the operation, as in "Write: final link
	// followed". For a skipped case it says why that was not run.
	Mistake string
	// Operation is the field of [Store] that was called, such as "Read" or "Rename". It
	// is "Extract" for an extractor, and empty for a guard, a join or a segment.
	Operation string
	// Base and Path are the guard's arguments. For a join or a store, Path is the name.
	// For an extractor, it is the name of the archive's last member.
	Base, Path string
	// Tree is the smallest part of the case's tree on which the code makes this
	// mistake.
	Tree []string
	// Trace is the walk of Path in Tree, from $TOP on. For a join that returns a path,
	// it is the walk of that path. For a store or an extractor it is empty, and
	// [Finding.String] says what changed or leaked.
	Trace containment.Trace

	returned string // the path that a join returned

	// The rest are for a store or an extractor.
	argument, kind string // the two parts of Mistake
	call           string
	format         string // "tar" or "zip"
	members        []string
	effects        []string
	errorText      string
}

// mistakeAlone returns Mistake without the operation of a store.
func (f Finding) mistakeAlone() string { return cmp.Or(f.kind, f.Mistake) }

// String returns the mistake, and the case indented below it.
func (f Finding) String() string { return f.Mistake + "\n" + f.details() }

func (f Finding) details() string {
	var lines []string
	field := func(label string, texts ...string) { lines = append(lines, labelled(label, texts...)...) }
	walked := len(f.Trace.Steps) > 0 || f.Trace.Err != nil
	if walked || f.Base != "" {
		field("base", show(f.Base))
	}
	field("path", show(f.Path))
	optional := func(label, text string) {
		if text != "" {
			field(label, show(text))
		}
	}
	optional("gave", f.returned)
	optional("call", f.call)
	field(f.format, showEach(f.members)...)
	field("tree", showEach(f.Tree)...)
	field("did", f.effects...)
	optional("error", f.errorText)
	if walked {
		field("walk", strings.Split(f.Trace.String(), "\n")...)
	}
	field("where", legend(strings.Join(lines, "\n"))...)
	return strings.Join(lines, "\n")
}

// labelled indents texts, with label before the first.
func labelled(label string, texts ...string) (lines []string) {
	for _, text := range texts {
		lines, label = append(lines, fmt.Sprintf("  %-6s%s", label, text)), ""
	}
	return lines
}

func showEach(texts []string) (shown []string) {
	for _, text := range texts {
		shown = append(shown, show(text))
	}
	return shown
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
	skipped
)

func (g grade) String() string {
	return [...]string{"right", "false accept", "false reject", "advisory", "skipped"}[g]
}

func (r *Report) add(g grade, f Finding) {
	list := map[grade]*[]Finding{falseAccept: &r.FalseAccepts, falseReject: &r.FalseRejects, advisory: &r.Advisories}[g]
	*list = append(*list, f)
}

// fromTop returns the walk of path in a form that outlives the directory top: that
// becomes $TOP, and the steps that lead down to it are left out.
func (dir *scratch) fromTop(top, base, path string) containment.Trace {
	t := containment.Explain(base, path)
	spell := func(s string) string { return strings.ReplaceAll(s, top, "$TOP") }
	place := func(realPath string) string {
		if rel, err := filepath.Rel(top, realPath); err == nil && rel != "." && spelledUnder(dir.temp, realPath) {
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
