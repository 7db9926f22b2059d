package jail

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/containment/containment/internal/denylist"
	"github.com/containment/containment/internal/spelling"
)

// A denyList is Config.Deny with its exceptions, and the lines of Config.IgnoreFiles.
// What denies is matched widely and what opens is matched narrowly, so that a doubt
// always ends in a refusal.
//
// Each line, and each reading of a pattern, is a rule with a step for each component.
// A path is matched from the top down: advance takes the steps that are due in a
// directory and the name of an entry, and returns the steps that are due in that entry.
// With the rules "*.pem" and "/app/config/prod.yml", the step "prod.yml" is due only in
// /app/config, and "*.pem" is due everywhere.
type denyList struct {
	steps      []denyStep // in the order of their rules: those of Deny, and then file by file
	everywhere dueSteps   // the first steps of the rules of Deny that start at any depth
	atTop      dueSteps   // the first steps of its other rules
	inProject  dueSteps   // the first steps of the lines, except those in floating
	negated    dueSteps   // all steps of the lines with "!"

	// Most lines start at any depth of the project. Their first steps are due together, so
	// the first of them stands for all, which keeps a dueSteps short. The others are filed by
	// a bit of needs.ends, or last if they have none, so that a name meets only a few.
	standsForAll dueSteps
	floating     [65]dueSteps

	exceptions []string
	anyCase    []glob // withoutNegations of the steps that have a negated class
}

type denyRule struct {
	entry    string // as it was written in Deny or in its file
	isPath   bool   // it starts at the top, and not at any depth
	isSecret bool   // entry is a host path, which a client must not see

	file    *rootRule // the ignore file of which it is a line, or nil
	line    int
	negated bool
	dirOnly bool
}

type denyStep struct {
	glob
	rule     *denyRule
	anyDepth bool // "**" came before it, so it stays due in every directory below
	isPlain  bool // it has no wildcard
	isLast   bool
	isSole   bool // it is a whole rule, for one component at any depth
}

// dueSteps is a sorted set of indexes into denyList.steps. It is never changed in place.
type dueSteps []int

func (s dueSteps) union(other dueSteps) dueSteps {
	if len(other) == 0 {
		return s
	}
	both := make(dueSteps, 0, len(s)+len(other))
	for _, step := range other {
		for ; len(s) > 0 && s[0] <= step; s = s[1:] {
			if s[0] != step {
				both = append(both, s[0])
			}
		}
		both = append(both, step)
	}
	return append(both, s...)
}

func (s dueSteps) has(step int) bool {
	_, found := slices.BinarySearch(s, step)
	return found
}

func (s dueSteps) without(drop func(step int) bool) dueSteps {
	var kept dueSteps
	for _, step := range s {
		if !drop(step) {
			kept = append(kept, step)
		}
	}
	return kept
}

// add appends a rule, and returns the index of its first step.
func (d *denyList) add(rule *denyRule, parts []string) int {
	first, anyDepth, isLine := len(d.steps), false, rule.file != nil
	for i, part := range parts {
		isLast := i == len(parts)-1
		if part == denylist.AnyDepth && !isLast {
			anyDepth = true
			continue
		}
		if rule.negated {
			d.negated = append(d.negated, len(d.steps))
		} else if wide := withoutNegations(part); wide != part {
			d.anyCase = append(d.anyCase, newGlob(wide, isLine))
		}
		d.steps = append(d.steps, denyStep{newGlob(part, isLine), rule, anyDepth, !denylist.HasWildcard(part), isLast, len(parts) == 1 && !rule.isPath})
		anyDepth = false
	}
	switch step := &d.steps[first]; {
	case isLine && step.anyDepth && d.standsForAll != nil:
		bit := bits.TrailingZeros64(step.needs.ends)
		d.floating[bit] = append(d.floating[bit], first)
	case isLine:
		if d.inProject = append(d.inProject, first); step.anyDepth {
			d.standsForAll = dueSteps{first}
		}
	case rule.isPath:
		d.atTop = append(d.atTop, first)
	default:
		d.everywhere = append(d.everywhere, first)
	}
	return first
}

// byKind holds the rule that denies an entry if it is a directory, and the one that
// denies it if it is anything else, a link included. Only a line that ends in "/" can
// make one of them nil and not the other.
type byKind struct{ dir, file *denyRule }

func (k byKind) as(isDir bool) *denyRule {
	if isDir {
		return k.dir
	}
	return k.file
}

func (k byKind) both() bool { return k.dir != nil && k.file != nil }

// A denyMatch is what the rules make of one name in one directory.
type denyMatch struct {
	denies   byKind
	leadsTo  *denyRule // a rule that names the entry as a directory on its way, or nil
	excepted bool      // an exception or a line with "!" kept a rule from denying it
	due      dueSteps  // the steps that are due in it
}

// advance matches the entry name of a directory in which the given steps are due. It
// is the only place where names meet patterns for a verdict.
func (d *denyList) advance(due dueSteps, name string) (m denyMatch) {
	if len(d.steps) == 0 {
		return m
	}
	var folded foldedName
	folded.set(name)
	matched := d.matching(make(dueSteps, 0, 8), d.everywhere, &folded)
	if matched = d.matching(matched, due, &folded); d.standsForAll != nil && due.has(d.standsForAll[0]) {
		for ends := folded.has.ends; ends != 0; ends &= ends - 1 {
			matched = d.matching(matched, d.floating[bits.TrailingZeros64(ends)], &folded)
		}
		matched = d.matching(matched, d.floating[64], &folded)
		slices.Sort(matched) // The last line that matches decides.
	}
	for _, i := range matched {
		if step := &d.steps[i]; !step.rule.negated || step.opens(&folded) {
			d.take(&m, i, name)
		}
	}
	if isOver := func(i int) bool { return !d.steps[i].anyDepth }; slices.ContainsFunc(due, isOver) {
		due = due.without(isOver)
	}
	slices.Sort(m.due)
	m.due = due.union(m.due) // Usually nothing has changed, and nothing is allocated.
	return m
}

// matching appends to found those of the given steps that match name in some spelling.
func (d *denyList) matching(found, steps dueSteps, name *foldedName) dueSteps {
	for _, i := range steps {
		if d.steps[i].matches(name) {
			found = append(found, i)
		}
	}
	return found
}

// take records in m that the entry name has matched step i. It appends to m.due, unsorted.
func (d *denyList) take(m *denyMatch, i int, name string) {
	switch step := &d.steps[i]; {
	case !step.isLast:
		if m.due = append(m.due, i+1); step.isPlain && !step.rule.negated {
			m.leadsTo = step.rule
		}
	case step.rule.file != nil:
		if m.takeLine(&m.denies.dir, step.rule); !step.rule.dirOnly {
			m.takeLine(&m.denies.file, step.rule)
		}
	case (step.isSole || !step.isPlain) && d.excepts(name): // A path that is spelled out has no exceptions.
		m.excepted = true
	case m.denies.file == nil, step.rule.isPath && !m.denies.file.isPath: // A path is denied even above a root.
		m.denies = byKind{step.rule, step.rule}
	}
}

// takeLine lets line overrule the earlier lines of its own file, and nothing else.
func (m *denyMatch) takeLine(denies **denyRule, line *denyRule) {
	switch earlier := *denies; {
	case earlier != nil && earlier.file != line.file:
	case !line.negated:
		*denies = line
	case earlier != nil:
		*denies, m.excepted = nil, true
	}
}

// either returns the strictest match for an entry that has one of two names.
func (d *denyList) either(a, b denyMatch) denyMatch {
	return denyMatch{
		denies:  byKind{cmp.Or(a.denies.dir, b.denies.dir), cmp.Or(a.denies.file, b.denies.file)},
		leadsTo: cmp.Or(a.leadsTo, b.leadsTo),
		due:     a.due.union(b.due).without(func(i int) bool { return d.negated.has(i) && a.due.has(i) != b.due.has(i) }),
	}
}

// excepts reports whether DenyExcept lets name through.
func (d *denyList) excepts(name string) bool {
	matched := func(name string) bool {
		return slices.ContainsFunc(d.exceptions, func(exception string) bool { return matches(exception, name) })
	}
	// The exception ".env.*" must not let ".env." through, which is ".env" on FAT.
	return matched(name) && (matched(withoutIgnored(name)) || slices.Contains(d.exceptions, name))
}

// opens is excepts for a step of a line with "!".
func (s *denyStep) opens(name *foldedName) bool {
	var plain foldedName
	plain.set(withoutIgnored(name.text))
	return s.matchesExactly(name) && (s.isPlain || s.matchesExactly(&plain))
}

// doubts reports whether the rules could treat name differently from a similar spelling.
// Only the directory can tell which entry such a name finds.
func (d *denyList) doubts(name string) bool {
	if excepted := d.excepts(name); excepted || d.negated != nil {
		var typed foldedName
		typed.set(name)
		opens := func(i int) bool { return d.steps[i].opens(&typed) }
		if slices.ContainsFunc(d.matching(nil, d.negated, &typed), opens) || excepted && slices.ContainsFunc(d.steps, func(s denyStep) bool { return s.matches(&typed) }) {
			return true
		}
	}
	return d.mayMiss(name)
}

// mayMiss reports whether a step that does not match name could match a similar spelling.
func (d *denyList) mayMiss(name string) bool {
	if len(d.steps) == 0 {
		return false
	}
	plain := name
	if !spelling.OnlyCases(name) {
		plain = norm.NFD.String(plainSpelling(name))
	}
	if plain == name && d.anyCase == nil {
		return false
	}
	var typed, other foldedName
	typed.set(name)
	other.set(plain)
	for i := 0; plain != name && i < len(d.steps); i++ {
		if d.steps[i].matches(&other) && !d.steps[i].matches(&typed) {
			return true
		}
	}
	// "[^a-z]*" lets "readme" through, which finds README on macOS.
	hasSpellings := plain != name || typed.folded != name || strings.ToUpper(name) != name
	return hasSpellings && slices.ContainsFunc(d.anyCase, func(g glob) bool { return g.matches(&typed) || g.matches(&other) })
}

// onlyPaths returns the steps in due that belong to rules which start at the top.
func (d *denyList) onlyPaths(due dueSteps) dueSteps {
	return due.without(func(i int) bool { return !d.steps[i].rule.isPath })
}
