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
	wrong   []miss
	skipped []Finding
}

// A miss is a case that was answered wrongly.
type miss struct {
	corpus.Case
	grade grade
}

func verify(s subject, build builder) (Report, error) {
	var report Report
	err := inLab(build, func(l *lab) error {
		sv, err := l.survey(s)
		if err != nil {
			return err
		}
		report.Skipped = sv.skipped
		for _, m := range sv.wrong {
			f, err := l.investigate(s, sv.profile, m, sv.tree)
			if err != nil {
				return err
			}
			report.add(m.grade, f)
		}
		return nil
	})
	if err != nil {
		return Report{}, err
	}
	return report, nil
}

func (l *lab) survey(s subject) (survey, error) {
	folds, err := l.foldsCase()
	if err != nil {
		return survey{}, err
	}
	all, err := corpus.For(runtime.GOOS, folds)
	if err != nil {
		return survey{}, err
	}
	tree, lacking, err := l.possible(all.Tree)
	if err != nil {
		return survey{}, err
	}
	top, err := l.tree(tree)
	if err != nil {
		return survey{}, err
	}
	before, err := fixture.Snapshot(top)
	if err != nil {
		return survey{}, err
	}
	sv, err := l.pass(s, all, tree, lacking)
	if after, _ := fixture.Snapshot(top); err == nil && !maps.Equal(before, after) {
		l.stopReuse() // One case has changed the meaning of the next.
		return l.pass(s, all, tree, lacking)
	}
	return sv, err
}

func (l *lab) pass(s subject, all corpus.Corpus, tree, lacking []string) (survey, error) {
	sv := survey{profile: newProfile(all), tree: tree}
	for _, c := range s.cases(all) {
		typed := components(c.Base + "/" + c.Path + "/" + c.Name)
		if i := slices.IndexFunc(lacking, func(link string) bool { return slices.Contains(typed, path.Base(entryName(link))) }); i >= 0 {
			f := newFinding(c, "not run: this link cannot be made here")
			f.Tree = []string{lacking[i]}
			sv.skipped = append(sv.skipped, f)
			continue
		}
		top, err := l.tree(tree)
		if err != nil {
			return survey{}, err
		}
		a := s.try(c, top)
		if sv.note(c, a); a.grade != right {
			sv.wrong = append(sv.wrong, miss{c, a.grade})
		}
	}
	return sv, nil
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
	hasBase   bool // without it, the walk would show nothing
}

// investigate names the mistake behind a miss on tree, and finds the smallest
// tree that shows it.
func (l *lab) investigate(s subject, p profile, m miss, tree []string) (Finding, error) {
	c := m.Case
	var err error
	try := func(entries []string, reference *corpus.Verdict) (t trial) {
		if err != nil {
			return t
		}
		if t.top, err = l.tree(entries); err != nil {
			return t
		}
		if t.reference = s.reference(c, t.top); reference == nil || t.reference == *reference {
			t.answer = s.try(c, t.top)
		}
		if t.grade != right {
			t.mistake, t.hasBase = p.diagnose(c, t.answer, t.top), containment.Contained(t.base, t.base)
		}
		return t
	}
	first := try(tree, nil)
	if first.grade != m.grade {
		f := newFinding(c, "answers differently when asked again")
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
	f.Tree = smallest
	f.Trace = l.fromTop(last.top, last.base, last.path)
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
		answers[i] = yesOrNo(c.Verdict, func() bool { return safe(c.Name) })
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
