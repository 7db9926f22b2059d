package containmenttest

import (
	"errors"
	"slices"
	"testing"

	"github.com/containment/containment/internal/corpus"
	"github.com/containment/containment/internal/fixture"
)

const (
	fuzzSeeds = 64
	fuzzNames = 16 // for each tree, before those of Gen.Traps
)

// FuzzGuard compares g with containment.Contained on generated trees of
// directories, files and links. Plain "go test" runs a fixed set of them, and
// "go test -fuzz" goes on. It fails on what [TestGuard] fails on, and skips a
// tree that cannot be made here. No generated path or link reaches above the
// temporary directory made for it.
func FuzzGuard(f *testing.F, g Guard, opts ...Option) {
	f.Helper()
	if g == nil {
		f.Fatal(errNilFunc)
	}
	fuzzSubject(f, guardSubject(g), opts)
}

// FuzzJoin is [FuzzGuard] for a function that joins an untrusted name to base. It
// fails on what [TestJoin] fails on.
func FuzzJoin(f *testing.F, join func(base, name string) (string, error), opts ...Option) {
	f.Helper()
	if join == nil {
		f.Fatal(errNilFunc)
	}
	fuzzSubject(f, joinSubject(join, apply(opts)), opts)
}

func fuzzSubject(f *testing.F, s subject, opts []Option) {
	f.Helper()
	for n := range fuzzSeeds {
		f.Add(fixture.Seed(n))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		report, err := fuzz(s, data, apply(opts))
		if errors.Is(err, fixture.ErrNoLinks) {
			t.Skip(err)
		}
		conclude(t, report, err, opts)
	})
}

// fuzz reports the worst wrong answer that fails a test, on the tree that data
// describes. So a name that leads to base does not hide one that leads outside, and
// neither does a finding that is allowed.
func fuzz(s subject, data []byte, o options) (Report, error) {
	tree, names := generate(data)
	if o.lexical {
		tree = slices.DeleteFunc(tree, isLinkEntry)
	}
	var report Report
	err := withScratch(fixture.Build, nil, func(dir *scratch) (err error) {
		if dir.parent, err = fixture.Pad(dir.temp); err != nil {
			return err
		}
		failures, err := dir.failures(s, tree, names, o)
		if err != nil || len(failures) == 0 {
			return err
		}
		sv, err := dir.survey(s)
		if err != nil {
			return err
		}
		for _, failure := range failures {
			f, err := dir.investigate(s, sv.profile, failure, tree)
			if err != nil || !o.allows(f) {
				report.add(failure.grade, f)
				return err
			}
			report.add(advisory, f)
		}
		return nil
	})
	return report, err
}

func generate(data []byte) (tree, names []string) {
	gen := fixture.NewGen(data)
	tree = gen.Tree()
	for range fuzzNames {
		names = append(names, gen.Name())
	}
	trapEntries, trapNames := gen.Traps()
	return append(tree, trapEntries...), append(names, trapNames...)
}

// failures returns the names on which s fails a test, with real escapes first.
func (dir *scratch) failures(s subject, tree, names []string, o options) ([]wrongCase, error) {
	top, err := dir.newTree(tree)
	if err != nil {
		return nil, err
	}
	var escapes, others []wrongCase
	for _, name := range names {
		c := s.caseFor(name)
		c.Verdict = s.reference(c, top)
		switch a := s.try(&dir.caller, c, top); {
		case a.grade == falseAccept && a.plainMistake == "":
			escapes = append(escapes, wrongCase{c, a.grade})
		case a.panicked || o.fails(a.grade, ""):
			others = append(others, wrongCase{c, a.grade})
		}
	}
	return append(escapes, others...), nil
}

func guardCase(name string) corpus.Case { return corpus.Case{Base: store, Path: store + "/" + name} }
func joinCase(name string) corpus.Case  { return corpus.Case{Name: name} }
