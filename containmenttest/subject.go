package containmenttest

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/corpus"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/pathtext"
)

// store is the base of every join, and of most other cases.
const store = "$TOP/store"

// A subject is a guard or a join under test, with the functions that judge it.
type subject struct {
	cases func(corpus.Corpus) []corpus.Case
	// caseFor returns the case for a generated name, without its verdict.
	caseFor func(name string) corpus.Case
	// reference is what package containment says of a case in the tree top. A
	// smaller tree poses the same question only if this stays the same.
	reference func(c corpus.Case, top string) corpus.Verdict
	try       func(by *caller, c corpus.Case, top string) answer
}

// An answer is what a subject did with one case.
type answer struct {
	grade        grade
	accepted     bool
	panicked     bool
	panicText    string
	plainMistake string // a mistake that needs no diagnosis
	base         string
	asked        string // the path or name that it was given
	returned     string // the path that a join returned
	path         string // the path whose walk shows the mistake
}

// catchPanic calls the code under test, and returns the text of its panic, if any.
func catchPanic(call func()) (text string, panicked bool) {
	defer func() {
		if value := recover(); value != nil {
			text, panicked = fmt.Sprint(value), true
		}
	}()
	call()
	return "", false
}

// yesOrNo calls a function that accepts or refuses, and grades its answer against v.
// If it hangs, input says what it was given.
func (c *caller) yesOrNo(v corpus.Verdict, input Finding, accepts func() bool) (a answer) {
	c.call(func() Finding { return input }, nil, func() {
		a.panicText, a.panicked = catchPanic(func() { a.accepted = accepts() })
	})
	switch ok := v.Want == corpus.OK; {
	case !a.panicked && a.accepted == ok:
	case !a.panicked && v.Advisory:
		a.grade = advisory
	case ok:
		a.grade = falseReject
	default:
		a.grade = falseAccept
	}
	return a
}

func guardSubject(g Guard) subject {
	return subject{
		cases:   func(c corpus.Corpus) []corpus.Case { return c.Check },
		caseFor: guardCase,
		reference: func(c corpus.Case, top string) corpus.Verdict {
			return pathVerdict(fixture.Expand(c.Base, top), fixture.Expand(c.Path, top))
		},
		try: func(by *caller, c corpus.Case, top string) answer {
			base, path := fixture.Expand(c.Base, top), fixture.Expand(c.Path, top)
			a := by.yesOrNo(c.Verdict, newFinding(c, ""), func() bool { return g(base, path) })
			a.base, a.asked, a.path = base, path, path
			return a
		},
	}
}

func joinSubject(join func(base, name string) (string, error), o options) subject {
	return subject{
		cases:   func(c corpus.Corpus) []corpus.Case { return c.Join },
		caseFor: joinCase,
		reference: func(c corpus.Case, top string) corpus.Verdict {
			_, err := containment.Join(joinBase(top), fixture.Expand(c.Name, top))
			return corpus.Verdict{Want: verdict(err)}
		},
		try: func(by *caller, c corpus.Case, top string) answer {
			base, name := joinBase(top), fixture.Expand(c.Name, top)
			var result string
			a := by.yesOrNo(c.Verdict, newFinding(c, ""), func() bool {
				var err error
				result, err = join(base, name)
				return err == nil
			})
			a.base, a.asked, a.path = base, name, base+"/"+name
			switch {
			case a.accepted:
				a.gradeResult(c.Verdict, result, o)
			case a.grade == falseReject && !a.panicked && refusedOnceCleaned(base, name):
				a.grade, a.plainMistake = advisory, "cleaned"
			}
			return a
		},
	}
}

func joinBase(top string) string { return filepath.Join(top, "store") }

// refusedOnceCleaned reports whether a join that cleans name first is right to refuse it.
func refusedOnceCleaned(base, name string) bool {
	_, err := containment.Join(base, filepath.Clean(name))
	return err != nil
}

// gradeResult judges a join by the path that it returned, whatever the name.
func (a *answer) gradeResult(v corpus.Verdict, result string, o options) {
	named := a.path
	walk := containment.Explain(a.base, named)
	a.path, a.returned = result, result
	lands, err := containment.Rel(a.base, result)
	switch {
	case result == "":
		a.grade, a.plainMistake, a.path = falseAccept, "returns-empty", named
	case err != nil && !filepath.IsAbs(result):
		a.grade, a.plainMistake = falseAccept, "returns-relative"
	case err != nil && v.Want != corpus.OK && pathVerdict(a.base, result).Advisory:
		a.grade = advisory
	case err != nil && !pathVerdict(a.base, result).Advisory:
		a.grade = falseAccept
	case lands == "." && !o.allowRoot:
		a.grade, a.plainMistake = falseAccept, "returns-base"
	case err == nil && lands != "." && !entryInside(a.base, result):
		a.grade, a.plainMistake = falseAccept, "returns-outside-link"
	case v.Want != corpus.OK || err == nil && filepath.Join(a.base, lands) == walk.Resolved:
		a.grade = right
	case pathtext.HasDotDot(a.asked) && result == filepath.Clean(named):
		a.grade, a.plainMistake = advisory, "cleaned"
	case v.Advisory || pathtext.HasDotDot(a.asked) || len(targets(walk)) > 0:
		a.grade, a.plainMistake = advisory, "returns-other"
	default:
		a.grade, a.plainMistake = falseReject, "returns-other"
	}
}

// entryInside reports whether removing path, which lands below base, would
// remove something below base.
func entryInside(base, path string) bool {
	dir, _ := filepath.Split(strings.TrimRight(filepath.ToSlash(path), "/"))
	return containment.Contained(base, dir)
}

// pathVerdict returns the right answer for a path. If the path should be refused but
// leads nowhere, and would not escape once cleaned either, to accept it is an advisory.
func pathVerdict(base, path string) corpus.Verdict {
	err, cleanErr := containment.Check(base, path), containment.Check(base, filepath.Clean(path))
	v := corpus.Verdict{Want: verdict(err)}
	if fixture.IsFault(errors.Join(err, cleanErr)) {
		return v // A check that has failed cannot show that the path is harmless.
	}
	escapesOnceCleaned := errors.Is(cleanErr, containment.ErrEscapes)
	switch v.Want {
	case corpus.OK, "ErrEscapes":
	case "ErrBadRoot":
		v.Advisory = base != "" && spelledUnder(base, path)
	case "ErrInvalidName":
		v.Advisory = spelledUnder(base, path) && !escapesOnceCleaned && !isDevice(path)
	default:
		v.Advisory = !escapesOnceCleaned
	}
	return v
}

// isDevice reports whether Windows opens a device for path.
func isDevice(path string) bool {
	if runtime.GOOS != "windows" {
		return false
	}
	abs, _ := filepath.Abs(path)
	return strings.HasPrefix(abs, `\\.\`)
}

// verdict names err as the corpus does.
func verdict(err error) string {
	switch {
	case err == nil:
		return corpus.OK
	case errors.Is(err, containment.ErrBadRoot):
		return "ErrBadRoot"
	case errors.Is(err, containment.ErrEscapes):
		return "ErrEscapes"
	case errors.Is(err, containment.ErrIsRoot):
		return "ErrIsRoot"
	case errors.Is(err, containment.ErrInvalidName):
		return "ErrInvalidName"
	}
	return "ErrUnresolved"
}
