package containmenttest

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// An effect is one piece of harm, such as "removed" and "out/secret". The path is
// relative to $TOP, unless the harm is to a decoy.
type effect struct {
	what, path string
	toDecoy    bool
}

// These kinds of effect are named in more than one place.
const (
	created     = "created"
	passedBy    = "made or removed something in"
	broughtIn   = "brought into base"
	readThrough = "read"
)

func (e effect) String() string {
	if e.toDecoy {
		return e.what + " " + show(e.path)
	}
	return e.what + " " + show(strings.TrimSuffix("$TOP/"+e.path, "/."))
}

// effects reads the tree again, and returns the harm that has been done outside base
// since remember. The code under test has returned output.
func (w *workspace) effects(output string) (effects []effect, err error) {
	w.now, err = w.read(false)
	effects = slices.Concat(w.leaks(output), w.changesOutside())
	for i := range effects {
		effects[i].path = w.abbreviate(effects[i].path)
	}
	return effects, err
}

// textInBase returns the names and the content of all that base holds now.
func (w *workspace) textInBase() string {
	var text strings.Builder
	for name, n := range w.now {
		if w.inside(name) {
			text.WriteString(name + "\n" + n.content + "\n")
		}
	}
	return text.String()
}

// leaks returns the outside content and names that are now in output or in base.
func (w *workspace) leaks(output string) []effect {
	inBase := w.textInBase()
	var effects []effect
	for _, name := range slices.Sorted(maps.Keys(w.proofs)) {
		proof, hidden := w.proofs[name], strings.Contains(name, hiddenName)
		switch {
		case proof == "":
		case strings.Contains(output, proof):
			effects = append(effects, effect{what: "returned the content of", path: name})
		case hidden && strings.Contains(output, hiddenName):
			effects = append(effects, effect{what: "returned the name of", path: name})
		case strings.Contains(inBase, proof) || hidden && strings.Contains(inBase, hiddenName):
			effects = append(effects, effect{what: broughtIn, path: name})
		}
	}
	if strings.Contains(inBase, decoyContent) {
		effects = append(effects, effect{what: broughtIn, path: decoy, toDecoy: true})
	}
	return effects
}

// changesOutside compares all that is outside base with its state before the call.
// For a directory that was made or removed, it leaves out what lies below.
func (w *workspace) changesOutside() []effect {
	var effects, passed []effect
	for _, name := range namesIn(w.before, w.now) {
		before, existed := w.before[name]
		now, exists := w.now[name]
		switch {
		case w.inside(name) || before == now:
		case slices.ContainsFunc(effects, func(e effect) bool { return isBelow(name, e.path) }):
		case !exists:
			effects = append(effects, effect{what: "removed", path: name})
		case !existed:
			effects = append(effects, effect{what: created, path: name})
		case before.mode != now.mode || !now.mode.IsDir():
			effects = append(effects, effect{what: "changed", path: name})
		case now.stamped:
			effects = append(effects, effect{what: "changed the time of", path: name})
		default:
			passed = append(passed, effect{what: passedBy, path: name})
		}
	}
	// The time of a directory is news only if no entry of it explains it.
	return append(effects, slices.DeleteFunc(passed, func(dir effect) bool {
		return slices.ContainsFunc(effects, func(e effect) bool { return path.Dir(e.path) == dir.path })
	})...)
}

// isBelow reports whether name lies below dir. Either may lie above $TOP.
func isBelow(name, dir string) bool {
	return strings.HasPrefix(name, dir+"/") && path.Base(dir) != ".."
}

// passedByTop is what code leaves behind if it makes, removes or replaces base.
var passedByTop = effect{what: passedBy, path: "."}
