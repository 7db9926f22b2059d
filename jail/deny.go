package jail

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/containment/containment/internal/denylist"
	"github.com/containment/containment/internal/spelling"
)

// A denyList is Config.Deny with its exceptions. A pattern is matched widely and
// an exception narrowly, so that a doubt always ends in a refusal.
//
// Each reading of a pattern is a rule, with a step for each component. A path is
// matched from the top down: advance takes the steps that are due in a directory
// and the name of an entry, and returns the steps that are due in that entry. With
// the rules "*.pem" and "/app/config/prod.yml", the step "prod.yml" is due only in
// /app/config, and "*.pem" is due everywhere.
type denyList struct {
	steps      []denyStep // the steps of one rule follow each other
	everywhere dueSteps   // the first steps of the rules that start at any depth
	atTop      dueSteps   // the first steps of the other rules
	exceptions []string
	anyCase    []glob // withoutNegations of the steps that have a negated class
}

type denyRule struct {
	entry    string // as it was written in Deny
	isPath   bool   // it starts at the top, and not at any depth
	isSecret bool   // entry is a host path, which a client must not see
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

func (s dueSteps) union(other dueSteps) dueSteps { return slices.Concat(s, other).sorted() }

func (s dueSteps) has(step int) bool {
	_, found := slices.BinarySearch(s, step)
	return found
}

func (s dueSteps) sorted() dueSteps {
	slices.Sort(s)
	return slices.Compact(s)
}

// add appends a rule, and returns the index of its first step.
func (d *denyList) add(rule *denyRule, parts []string) int {
	first, anyDepth := len(d.steps), false
	for i, part := range parts {
		isLast := i == len(parts)-1
		if part == denylist.AnyDepth && !isLast {
			anyDepth = true
			continue
		}
		d.steps = append(d.steps, denyStep{newGlob(part), rule, anyDepth, !denylist.HasWildcard(part), isLast, len(parts) == 1 && !rule.isPath})
		if wide := withoutNegations(part); wide != part {
			d.anyCase = append(d.anyCase, newGlob(wide))
		}
		anyDepth = false
	}
	if rule.isPath {
		d.atTop = append(d.atTop, first)
	} else {
		d.everywhere = append(d.everywhere, first)
	}
	return first
}

// A denyMatch is what Deny makes of one entry.
type denyMatch struct {
	denies   *denyRule // the rule that denies the entry, or nil
	leadsTo  *denyRule // a rule that names the entry as a directory on its way, or nil
	excepted bool      // only an exception kept a rule from denying it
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
	steps, staying := d.steps, 0
	for _, i := range d.everywhere {
		if steps[i].matches(&folded) {
			d.take(&m, i, name)
		}
	}
	for _, i := range due {
		if steps[i].matches(&folded) {
			d.take(&m, i, name)
		}
		if steps[i].anyDepth {
			staying++
		}
	}
	if m.due == nil && staying == len(due) {
		m.due = due // This is the usual case, and needs no allocation.
		return m
	}
	for _, i := range due {
		if steps[i].anyDepth {
			m.due = append(m.due, i)
		}
	}
	m.due = m.due.sorted()
	return m
}

// take records in m that the entry name has matched step i. It appends to m.due, unsorted.
func (d *denyList) take(m *denyMatch, i int, name string) {
	switch step := &d.steps[i]; {
	case !step.isLast:
		if m.due = append(m.due, i+1); step.isPlain {
			m.leadsTo = step.rule
		}
	case (step.isSole || !step.isPlain) && d.excepts(name): // A path that is spelled out has no exceptions.
		m.excepted = true
	case m.denies == nil, step.rule.isPath && !m.denies.isPath: // A path is denied even above a root.
		m.denies = step.rule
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

// doubts reports whether Deny could treat name differently from a similar spelling.
// Only the directory can tell which entry such a name finds.
func (d *denyList) doubts(name string) bool {
	if len(d.steps) == 0 {
		return false
	}
	plain := name
	if !spelling.OnlyCases(name) {
		plain = norm.NFD.String(plainSpelling(name))
	}
	excepted := d.exceptions != nil && d.excepts(name)
	if plain == name && !excepted && d.anyCase == nil {
		return false
	}
	var typed, other foldedName
	typed.set(name)
	other.set(plain)
	for i := range d.steps {
		if matched := d.steps[i].matches(&typed); matched && excepted || !matched && plain != name && d.steps[i].matches(&other) {
			return true
		}
	}
	// "[^a-z]*" lets "readme" through, which finds README on macOS.
	hasSpellings := plain != name || typed.folded != name || strings.ToUpper(name) != name
	return hasSpellings && slices.ContainsFunc(d.anyCase, func(g glob) bool { return g.matches(&typed) || g.matches(&other) })
}

// onlyPaths returns the steps in due that belong to rules which start at the top.
func (d *denyList) onlyPaths(due dueSteps) dueSteps {
	return slices.DeleteFunc(slices.Clone(due), func(i int) bool { return !d.steps[i].rule.isPath })
}
