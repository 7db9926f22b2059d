package containmenttest

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containment/containment/internal/corpus"
	"github.com/containment/containment/internal/fault"
)

// One wrong answer does not say why it is wrong: a guard accepts a dangling link
// that leads out if it takes that for a new file, but also if it follows no link
// at all. So a case is blamed on the most general mistake that the guard has
// shown on a case made to isolate it, and that could bear on this case.

// A profile is what a subject's answers to the whole corpus say about it.
type profile struct {
	words             map[string]string
	shown             map[string]bool // it failed a case that isolates this mistake
	accepted, refused bool            // it did so at least once
}

func newProfile(all corpus.Corpus) profile {
	return profile{words: all.Mistakes, shown: map[string]bool{}}
}

func (p *profile) note(c corpus.Case, a answer) {
	if a.panicked {
		return
	}
	p.accepted, p.refused = p.accepted || a.accepted, p.refused || !a.accepted
	// An advisory refusal is a matter of taste, and no evidence.
	if c.Shows != "" && a.grade != right && a.evident == "" && (a.accepted || a.grade != advisory) {
		p.shown[c.Shows] = true
	}
	p.shown["links"] = p.shown["final-link"] && p.shown["inner-link"]
}

// A cause is a mistake, as the corpus names it, and the cases that it can bear
// on. With no function, those are only the cases that isolate it.
type cause struct {
	mistake string
	bears   func(facts) bool
}

// acceptCauses and refuseCauses go from the general to the particular.
var acceptCauses = []cause{
	{"empty-base", nil},
	{"bad-base", nil},
	{"empty", nil},
	{"nul", nil},
	{"device", nil},
	{"stream", nil},
	{"absolute", func(f facts) bool { return !f.climbs && !f.spelledInside }},
	{"base-ignored", func(f facts) bool { return !f.climbs && (!f.spelledInside || f.baseClimbs) }},
	{"dotdot", func(f facts) bool { return f.climbs && !f.spelledInside }},
	{"missing-accepted", func(f facts) bool { return f.missing }},
	{"base-name", nil},
	{"base-substring", nil},
	{"base-pattern", nil},
	{"stripped", nil},
	{"backslash", nil},
	{"base-cleaned", func(f facts) bool { return f.baseClimbs }},
	{"cleaned", func(f facts) bool {
		return f.climbs && (f.cleanInside || f.cleanDiffers && f.spelledInside && !f.unresolved)
	}},
	{"links", func(f facts) bool { return f.spelledInside && (f.links() || f.cleanLinks) }},
	{"prefix", func(f facts) bool { return f.sibling }},
	{"parent", func(f facts) bool { return f.parent }},
	{"case", nil},
	{"final-link", func(f facts) bool { return f.finalLink }},
	{"inner-link", func(f facts) bool { return f.links() || f.cleanLinks }},
	{"dangling", func(f facts) bool { return f.dangling }},
	{"fallback", func(f facts) bool { return f.missing && f.spelledInside }},
	{"chain", func(f facts) bool { return len(f.targets) > 1 && !f.unresolved }},
	{"slash", facts.slashAfterLink},
	{"target-cleaned", facts.targetCancels},
	{"nested-link", nil},
	{"missing-dotdot", func(f facts) bool { return f.unresolved && f.missing }},
	{"unresolved", func(f facts) bool { return f.unresolved }},
}

var refuseCauses = []cause{
	{"plain-refused", func(facts) bool { return true }},
	{"nested-refused", func(f facts) bool { return strings.Contains(f.lands, "/") }},
	{"dotdot-substring", func(f facts) bool { return strings.Contains(f.typed+"/"+f.lands, "..") }},
	{"dot-refused", func(f facts) bool { return f.named(strings.HasPrefix, ".") }},
	{"dotdot-prefix", func(f facts) bool { return f.named(strings.HasPrefix, "..") }},
	{"unclean-refused", func(f facts) bool { return f.typed != path.Clean(f.typed) }},
	{"dotdot-refused", func(f facts) bool { return f.climbs }},
	{"base-separator", func(f facts) bool { return f.baseSlash }},
	{"base-refused", func(f facts) bool { return f.lands == "." }},
	{"link-refused", facts.links},
	{"cleaned", func(f facts) bool { return f.climbs && f.cleanDiffers }},
	{"links", facts.linksLeadIn},
	{"final-link", func(f facts) bool { return f.finalLink }},
	{"inner-link", facts.linksLeadIn},
	{"base-link", func(f facts) bool { return f.baseLinks }},
	{"final-link-refused", func(f facts) bool { return f.finalLink }},
	{"missing-refused", func(f facts) bool { return f.missing }},
	{"missing-parent-refused", func(f facts) bool { return f.missingParent }},
	{"fallback", func(f facts) bool { return f.missing && (f.baseLinks || !f.spelledInside) }},
	{"dangling-refused", func(f facts) bool { return f.dangling }},
	{"absolute-link-refused", func(f facts) bool { return slices.ContainsFunc(f.targets, filepath.IsAbs) }},
	{"return-refused", func(f facts) bool { return f.returns }},
	{"alias", facts.linksLeadIn},
	{"case", nil},
	{"verbatim", nil},
	{"character-refused", nil},
	{"decoded", nil},
}

// diagnose says in plain words why a subject gave the wrong answer a.
func (p profile) diagnose(c corpus.Case, a answer, top string) string {
	if a.panicked {
		return panics(strings.ReplaceAll(a.panicText, top, "$TOP"))
	}
	if a.evident != "" {
		return p.words[a.evident]
	}
	// A join that never fails may still be safe, so it is judged case by case.
	if sweeping := p.sweeping(); sweeping != "" && (c.Base+c.Path != "" || !a.accepted) {
		return sweeping
	}
	causes, unknown := refuseCauses, "refused"
	if a.accepted {
		causes, unknown = acceptCauses, "accepted"
	}
	f := observe(a, top)
	for _, cause := range causes {
		if cause.bears == nil && c.Shows == cause.mistake || cause.bears != nil && p.has(cause.mistake) && cause.bears(f) {
			return p.words[cause.mistake]
		}
	}
	return p.words[unknown]
}

const panicPrefix = "panics: "

func panics(text string) string { return panicPrefix + fault.QuoteShort(text) }

func (p profile) has(mistake string) bool {
	switch mistake {
	case "cleaned", "base-cleaned":
		// One that lets ".." climb out does not clean, whatever else it fails.
		return p.shown[mistake] && !p.shown["dotdot"]
	case "missing-accepted":
		// Nor is it about being missing if a file that exists outside gets through.
		return p.shown[mistake] && !p.shown["dotdot"] && !p.shown["base-ignored"]
	}
	return p.shown[mistake]
}

// sweeping names the mistake of a subject that gives one answer to everything.
func (p profile) sweeping() string {
	switch {
	case !p.refused:
		return p.words["accepts-all"]
	case !p.accepted:
		return p.words["refuses-all"]
	}
	return ""
}

// diagnoseSegment is diagnose for a name alone. Most cases isolate their own
// mistake.
func (p profile) diagnoseSegment(c corpus.Case, a answer) string {
	if a.panicked {
		return panics(a.panicText)
	}
	mistake := c.Shows
	switch {
	case a.accepted && mistake == "segment-cleaned" && p.shown["separator"]:
		mistake = "separator"
	case a.accepted:
	case p.shown["dotdot-substring"] && strings.Contains(c.Name, ".."):
		mistake = "dotdot-substring"
	case p.shown["dot-refused"] && strings.HasPrefix(c.Name, "."):
		mistake = "dot-refused"
	case p.shown["dotdot-prefix"] && strings.HasPrefix(c.Name, ".."):
		mistake = "dotdot-prefix"
	case a.grade == advisory:
		mistake = "windows-refused"
	case mistake == "" || mistake == "decoded" && p.shown["character-refused"]:
		mistake = "character-refused"
	}
	return cmp.Or(p.sweeping(), p.words[mistake])
}
