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
)

// store is the base of every join, and of most other cases.
const store = "$TOP/store"

// A subject is a function under test, with the means to judge it.
type subject struct {
	cases func(corpus.Corpus) []corpus.Case
	// reference is what package containment says of a case in the tree top. A
	// smaller tree poses the same question only if this stays the same.
	reference func(c corpus.Case, top string) corpus.Verdict
	try       func(c corpus.Case, top string) answer
}

// An answer is what a subject did with one case.
type answer struct {
	grade     grade
	accepted  bool
	panicked  bool
	panicText string
	evident   string // a mistake that needs no diagnosis
	base      string
	asked     string // the path or name that it was given
	path      string // the path whose walk shows the mistake
}

// ask records what accepts says, or that it panics.
func (a *answer) ask(accepts func() bool) {
	defer func() {
		if value := recover(); value != nil {
			a.panicked, a.panicText = true, fmt.Sprint(value)
		}
	}()
	a.accepted = accepts()
}

// yesOrNo grades a function that accepts or refuses.
func yesOrNo(v corpus.Verdict, accepts func() bool) (a answer) {
	a.ask(accepts)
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
		cases: func(c corpus.Corpus) []corpus.Case { return c.Check },
		reference: func(c corpus.Case, top string) corpus.Verdict {
			return judge(fixture.Expand(c.Base, top), fixture.Expand(c.Path, top))
		},
		try: func(c corpus.Case, top string) answer {
			base, path := fixture.Expand(c.Base, top), fixture.Expand(c.Path, top)
			a := yesOrNo(c.Verdict, func() bool { return g(base, path) })
			a.base, a.asked, a.path = base, path, path
			return a
		},
	}
}

func joinSubject(join func(base, name string) (string, error)) subject {
	return subject{
		cases: func(c corpus.Corpus) []corpus.Case { return c.Join },
		reference: func(c corpus.Case, top string) corpus.Verdict {
			_, err := containment.Join(joinBase(top), fixture.Expand(c.Name, top))
			return corpus.Verdict{Want: verdict(err)}
		},
		try: func(c corpus.Case, top string) answer {
			base, name := joinBase(top), fixture.Expand(c.Name, top)
			var result string
			a := yesOrNo(c.Verdict, func() bool {
				var err error
				result, err = join(base, name)
				return err == nil
			})
			a.base, a.asked, a.path = base, name, base+"/"+name
			if a.accepted {
				a.gradeResult(c.Verdict, result)
			}
			return a
		},
	}
}

func joinBase(top string) string { return filepath.Join(top, "store") }

// gradeResult judges a join by the path that it returned, whatever the name.
func (a *answer) gradeResult(v corpus.Verdict, result string) {
	named := a.path
	walk := containment.Explain(a.base, named)
	a.path = result
	lands, err := containment.Rel(a.base, result)
	switch {
	case result == "":
		a.grade, a.evident, a.path = falseAccept, "returns-empty", named
	case err != nil && !filepath.IsAbs(result):
		a.grade, a.evident = falseAccept, "returns-relative"
	case err != nil && v.Want != corpus.OK && judge(a.base, result).Advisory:
		a.grade = advisory
	case err != nil && !judge(a.base, result).Advisory:
		a.grade = falseAccept
	case lands == ".":
		a.grade, a.evident = falseAccept, "returns-base"
	case err == nil && !entryInside(a.base, result):
		a.grade, a.evident = falseAccept, "returns-outside-link"
	case v.Want != corpus.OK || err == nil && filepath.Join(a.base, lands) == walk.Resolved:
		a.grade = right
	case climbs(a.asked) && result == filepath.Clean(named):
		a.grade, a.evident = advisory, "cleaned"
	case v.Advisory || climbs(a.asked) || len(targets(walk)) > 0:
		a.grade, a.evident = advisory, "returns-other"
	default:
		a.grade, a.evident = falseReject, "returns-other"
	}
}

// entryInside reports whether removing path, which lands below base, would
// remove something below base.
func entryInside(base, path string) bool {
	dir, _ := filepath.Split(strings.TrimRight(filepath.ToSlash(path), "/"))
	return containment.Contained(base, dir)
}

// judge returns the verdict on a path. To accept one that is refused does no
// harm if it leads nowhere and would not escape once cleaned either.
func judge(base, path string) corpus.Verdict {
	v := corpus.Verdict{Want: verdict(containment.Check(base, path))}
	switch v.Want {
	case corpus.OK, "ErrEscapes":
	case "ErrBadRoot":
		v.Advisory = base != "" && spelledUnder(base, path)
	case "ErrInvalidName":
		v.Advisory = spelledUnder(base, path) && !isDevice(path)
	default:
		v.Advisory = !errors.Is(containment.Check(base, filepath.Clean(path)), containment.ErrEscapes)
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
