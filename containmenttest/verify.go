package containmenttest

import (
	"maps"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/corpus"
	"github.com/containment/containment/internal/fixture"
)

// A survey is one pass of a subject over the corpus.
type survey struct {
	profile
	tree    []string
	wrong   []wrongCase
	skipped []Finding
	stopped []Finding // the case that was accepted at first, if it is not at the end
}

// A wrongCase is a case that was answered wrongly.
type wrongCase struct {
	corpus.Case
	grade grade
}

func verify(s subject, build builder, o options) (Report, error) {
	var report Report
	err := withScratch(build, o.command, func(dir *scratch) error {
		sv, err := dir.survey(s)
		if err != nil {
			return err
		}
		report.Skipped, report.FalseRejects = sv.skipped, sv.stopped
		for _, m := range sv.wrong {
			f, err := dir.investigate(s, sv.profile, m, sv.tree)
			if err != nil {
				return err
			}
			if o.lexical && m.Folded != "" && m.grade == falseReject {
				m.grade = advisory // The text of a path cannot tell whether letter case matters.
			}
			report.add(o.excuse(m.grade, f), f)
		}
		return nil
	})
	if err != nil {
		return Report{}, err
	}
	return o.allow(report), nil
}

func (dir *scratch) survey(s subject) (survey, error) {
	folds, err := dir.foldsCase()
	if err != nil {
		return survey{}, err
	}
	all, err := corpus.For(runtime.GOOS, folds)
	if err != nil {
		return survey{}, err
	}
	tree, lacking, err := dir.possible(all.Tree)
	if err != nil {
		return survey{}, err
	}
	top, err := dir.tree(tree)
	if err != nil {
		return survey{}, err
	}
	before, err := fixture.Snapshot(top)
	if err != nil {
		return survey{}, err
	}
	sv, err := dir.pass(s, all, tree, lacking)
	if after, _ := fixture.Snapshot(top); err == nil && !maps.Equal(before, after) {
		dir.stopReuse() // One case has changed the meaning of the next.
		return dir.pass(s, all, tree, lacking)
	}
	return sv, err
}

func (dir *scratch) pass(s subject, all corpus.Corpus, tree, lacking []string) (survey, error) {
	sv := survey{profile: newProfile(all), tree: tree}
	var ordinary *corpus.Case // the first that is rightly accepted
	for _, c := range s.cases(all) {
		typed := components(c.Base + "/" + c.Path + "/" + c.Name)
		if i := slices.IndexFunc(lacking, func(link string) bool { return slices.Contains(typed, path.Base(entryName(link))) }); i >= 0 {
			f := newFinding(c, noLinksHere)
			f.Tree = []string{lacking[i]}
			sv.skipped = append(sv.skipped, f)
			continue
		}
		top, err := dir.tree(tree)
		if err != nil {
			return survey{}, err
		}
		a := s.try(&dir.caller, c, top)
		if sv.note(c, a); a.grade != right {
			sv.wrong = append(sv.wrong, wrongCase{c, a.grade})
		} else if ordinary == nil && c.Want == corpus.OK {
			ordinary = &c
		}
	}
	top, err := dir.tree(tree)
	if err == nil && ordinary != nil && !s.try(&dir.caller, *ordinary, top).accepted {
		sv.stopped = []Finding{newFinding(*ordinary, stoppedWorking)}
	}
	return sv, err
}

func newFinding(c corpus.Case, mistake string) Finding {
	if c.Base == "" && c.Path == "" {
		return Finding{Mistake: mistake, Base: store, Path: c.Name}
	}
	return Finding{Mistake: mistake, Base: c.Base, Path: c.Path}
}

// A trial is one case tried on one tree.
type trial struct {
	answer
	top       string
	reference corpus.Verdict
	mistake   string
	hasBase   bool // base exists; a smaller tree must keep it, or the walk shows nothing
}

const inconsistent = "answers differently when asked again"

// investigate names the mistake behind a wrong answer on tree, and finds the smallest
// tree that shows it.
func (dir *scratch) investigate(s subject, p profile, m wrongCase, tree []string) (Finding, error) {
	c := m.Case
	var err error
	try := func(entries []string, reference *corpus.Verdict) (t trial) {
		if err != nil {
			return t
		}
		if t.top, err = dir.tree(entries); err != nil {
			return t
		}
		if t.reference = s.reference(c, t.top); reference == nil || t.reference == *reference {
			t.answer = s.try(&dir.caller, c, t.top)
		}
		if t.grade != right {
			t.mistake, t.hasBase = p.diagnose(c, t.answer, t.top), containment.Contained(t.base, t.base)
		}
		return t
	}
	first := try(tree, nil)
	if first.grade != m.grade {
		f := newFinding(c, inconsistent)
		f.Tree = tree
		return f, err
	}
	last := first
	smallest := shrink(tree, touched(first), func(entries []string) bool {
		t := try(entries, &first.reference)
		same := t.grade == first.grade && t.mistake == first.mistake && t.hasBase == first.hasBase
		if same {
			last = t
		}
		return same
	})
	f := newFinding(c, first.mistake)
	f.Tree, f.returned = smallest, strings.ReplaceAll(last.returned, last.top, "$TOP")
	f.Trace = dir.fromTop(last.top, last.base, last.path)
	return f, err
}

// touched returns the names that a guard is likely to have looked at in a trial.
func touched(t trial) []string {
	var names []string
	paths := []string{t.base, filepath.Clean(t.base), t.path, filepath.Clean(t.path)}
	if !filepath.IsAbs(t.asked) {
		paths = append(paths, t.base+"/"+t.asked)
	}
	for _, p := range slices.Compact(paths) {
		for _, step := range containment.Explain(t.top, p).Steps {
			if name, ok := strings.CutPrefix(step.At, t.top+string(filepath.Separator)); ok {
				names = append(names, filepath.ToSlash(name))
			}
		}
	}
	return names
}

// verifySegments needs no tree: each case is already as small as it can be.
func verifySegments(safe func(string) bool) (Report, error) {
	all, err := corpus.Host()
	if err != nil {
		return Report{}, err
	}
	p := newProfile(all)
	answers := make([]answer, len(all.Segment))
	for i, c := range all.Segment {
		answers[i] = new(caller).yesOrNo(c.Verdict, Finding{Path: c.Name}, func() bool { return safe(c.Name) })
		p.note(c, answers[i])
	}
	var report Report
	for i, c := range all.Segment {
		if a := answers[i]; a.grade != right {
			report.add(a.grade, Finding{Mistake: p.diagnoseSegment(c, a), Path: c.Name})
		}
	}
	return report, nil
}
