package containmenttest

import (
	"cmp"
	"path"
	"strings"

	"github.com/containment/containment/internal/corpus"
	"github.com/containment/containment/internal/fault"
)

// One wrong answer does not say why it is wrong. A guard may accept a dangling link
// that leads out because it takes the link for a new file, or because it follows no
// link at all. So the corpus has cases that isolate each mistake, and a wrong answer
// is blamed on the most general mistake that the guard has shown on such a case and
// that could explain this one.

// A profile is what a subject's answers to the whole corpus say about it.
type profile struct {
	words             map[string]string
	shown             map[string]bool // it failed a case that isolates this mistake
	accepted, refused bool            // it accepted, and it refused, at least one case
}

func newProfile(all corpus.Corpus) profile {
	return profile{words: all.Mistakes, shown: map[string]bool{}}
}

func (p *profile) note(c corpus.Case, a answer) {
	if a.panicked {
		return
	}
	p.accepted, p.refused = p.accepted || a.accepted, p.refused || !a.accepted
	// A refusal that is only an advisory may be deliberate, so it is no evidence.
	if c.Shows != "" && a.grade != right && a.plainMistake == "" && (a.accepted || a.grade != advisory) {
		p.shown[c.Shows] = true
	}
	p.shown["links"] = p.shown["final-link"] && p.shown["inner-link"]
}

// A cause is a mistake, as the corpus names it, and a test for the cases that it
// could explain. With no test, those are only the cases that isolate it.
type cause struct {
	mistake   string
	appliesTo func(traits) bool
}

// acceptCauses and refuseCauses go from the general to the particular.
var acceptCauses = []cause{
	{"empty-base", nil},
	{"bad-base", nil},
	{"empty", nil},
	{"nul", nil},
	{"device", nil},
	{"stream", nil},
	{"absolute", func(f traits) bool { return (!f.hasDotDot || f.absoluteAsIs) && !f.spelledInside }},
	{"base-ignored", func(f traits) bool { return !f.hasDotDot && (!f.spelledInside || f.baseHasDotDot) }},
	{"dotdot", func(f traits) bool { return f.hasDotDot && !f.spelledInside }},
	{"slash-dotdot", nil},
	{"base-dotdot", nil},
	{"missing-accepted", func(f traits) bool { return f.missing }},
	{"nul-cut", func(f traits) bool { return strings.Contains(f.typed, "\x00") }},
	{"nul-removed", nil},
	{"base-name", nil},
	{"base-substring", nil},
	{"base-pattern", nil},
	{"stripped", nil},
	{"backslash", nil},
	{"base-cleaned", func(f traits) bool { return f.baseHasDotDot }},
	{"cleaned", func(f traits) bool {
		return f.hasDotDot && (f.cleanInside || f.cleanDiffers && f.spelledInside && !f.unresolved)
	}},
	{"links", func(f traits) bool { return f.spelledInside && (f.links() || f.cleanLinks) }},
	{"prefix", func(f traits) bool { return f.sibling }},
	{"parent", func(f traits) bool { return f.parent }},
	{"case", nil},
	{"decoded", nil},
	{"backslash-separator", nil},
	{"space-trimmed", nil},
	{"final-link", func(f traits) bool { return f.finalLink }},
	{"inner-link", func(f traits) bool { return f.links() || f.cleanLinks }},
	{"absolute-link", traits.absoluteLink},
	{"dangling", func(f traits) bool { return f.dangling }},
	{"fallback", func(f traits) bool { return f.missing && f.spelledInside }},
	{"dangling-tail", func(f traits) bool { return f.dangling }},
	{"absolute-dangling", func(f traits) bool { return f.dangling && f.absoluteLink() }},
	{"deep-dangling", nil},
	{"second-link", func(f traits) bool { return len(f.targets) > 1 || f.links() && f.hasDotDot }},
	{"chain", func(f traits) bool { return len(f.targets) > 1 && !f.unresolved }},
	{"slash", traits.slashAfterLink},
	{"nested-link", func(f traits) bool { return f.nestedLink }},
	{"target-links", func(f traits) bool { return len(f.targets) > 1 }},
	{"target-start", func(f traits) bool { return len(f.targets) > 1 }},
	{"target-cleaned", traits.targetCancels},
	{"link-limit", func(f traits) bool { return len(f.targets) > 2 }},
	{"hidden-link", nil},
	{"dot-counted", func(f traits) bool { return f.hasDotDot }},
	{"missing-dotdot", func(f traits) bool { return f.unresolved && f.missing }},
	{"unresolved", func(f traits) bool { return f.unresolved }},
}

var refuseCauses = []cause{
	{"plain-refused", func(traits) bool { return true }},
	{"nested-refused", func(f traits) bool { return strings.Contains(f.lands, "/") }},
	{"dotdot-substring", func(f traits) bool { return strings.Contains(f.typed+"/"+f.lands, "..") }},
	{"dot-refused", func(f traits) bool { return f.named(strings.HasPrefix, ".") }},
	{"dotdot-prefix", func(f traits) bool { return f.named(strings.HasPrefix, "..") }},
	{"unclean-refused", func(f traits) bool { return f.typed != path.Clean(f.typed) }},
	{"dotdot-refused", func(f traits) bool { return f.hasDotDot }},
	{"base-separator", func(f traits) bool { return f.baseSlash }},
	{"base-refused", func(f traits) bool { return f.lands == "." }},
	{"link-refused", traits.links},
	{"cleaned", func(f traits) bool { return f.hasDotDot && f.cleanDiffers }},
	{"links", traits.linksLeadIn},
	{"final-link", func(f traits) bool { return f.finalLink }},
	{"inner-link", traits.linksLeadIn},
	{"base-link", func(f traits) bool { return f.baseLinks }},
	{"final-link-refused", func(f traits) bool { return f.finalLink }},
	{"missing-refused", func(f traits) bool { return f.missing }},
	{"missing-parent-refused", func(f traits) bool { return f.missingParent }},
	{"fallback", func(f traits) bool { return f.missing && (f.baseLinks || !f.spelledInside) }},
	{"dangling-refused", func(f traits) bool { return f.dangling }},
	{"absolute-link-refused", traits.absoluteLink},
	{"return-refused", func(f traits) bool { return f.returns }},
	{"alias", traits.linksLeadIn},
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
	if a.plainMistake != "" {
		return p.words[a.plainMistake]
	}
	// A join that never fails may still be safe, so it is judged case by case.
	if constant := p.constantAnswer(); constant != "" && (c.Base+c.Path != "" || !a.accepted) {
		return constant
	}
	causes, unknown := refuseCauses, "refused"
	if a.accepted {
		causes, unknown = acceptCauses, "accepted"
	}
	f := traitsOf(a, top)
	for _, cause := range causes {
		if cause.appliesTo == nil && c.Shows == cause.mistake || cause.appliesTo != nil && p.has(cause.mistake) && cause.appliesTo(f) {
			return p.words[cause.mistake]
		}
	}
	return p.words[unknown]
}

const panicPrefix = "panics: "

func isPanic(mistake string) bool { return strings.HasPrefix(mistake, panicPrefix) }

func panics(text string) string { return panicPrefix + fault.QuoteShort(text) }

func (p profile) has(mistake string) bool {
	switch mistake {
	case "cleaned", "base-cleaned", "nul-cut", "dot-counted":
		// A function that lets any ".." climb out fails these cases for that reason alone.
		return p.shown[mistake] && !p.shown["dotdot"]
	case "missing-accepted":
		// If an outside file that exists gets through, it does not matter that another is missing.
		return p.shown[mistake] && !p.shown["dotdot"] && !p.shown["base-ignored"]
	}
	return p.shown[mistake]
}

// constantAnswer names the mistake of a subject that gives one answer to everything.
func (p profile) constantAnswer() string {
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
	return cmp.Or(p.constantAnswer(), p.words[mistake])
}
