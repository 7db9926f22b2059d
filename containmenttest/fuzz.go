package containmenttest

import (
	"errors"
	"testing"

	"github.com/containment/containment/internal/corpus"
	"github.com/containment/containment/internal/fixture"
)

const (
	fuzzSeeds = 64
	fuzzPaths = 16 // for each tree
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
	for n := range fuzzSeeds {
		f.Add(fixture.Seed(n))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		report, err := fuzz(guardSubject(g), data, apply(opts))
		if errors.Is(err, fixture.ErrNoLinks) {
			t.Skip(err)
		}
		conclude(t, report, err, opts)
	})
}

// fuzz reports the first wrong answer that fails a test, on the tree that data
// describes.
func fuzz(s subject, data []byte, o options) (Report, error) {
	var report Report
	err := inLab(fixture.Build, func(l *lab) (err error) {
		if l.dir, err = fixture.Pad(l.temp); err != nil {
			return err
		}
		gen := fixture.NewGen(data)
		tree := gen.Tree()
		top, err := l.plant(tree)
		if err != nil {
			return err
		}
		for range fuzzPaths {
			c := corpus.Case{Base: store, Path: store + "/" + gen.Name()}
			c.Verdict = s.reference(c, top)
			a := s.try(c, top)
			if !a.panicked && !o.fails(a.grade, "") {
				continue
			}
			sv, err := l.survey(s)
			if err != nil {
				return err
			}
			f, err := l.investigate(s, sv.profile, miss{c, a.grade}, tree)
			report.add(a.grade, f)
			return err
		}
		return nil
	})
	return report, err
}
