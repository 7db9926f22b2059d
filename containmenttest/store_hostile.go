package containmenttest

import (
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/containment/containment/internal/fixture"
)

func (r *storeRun) tryHostileNames() error {
	if len(r.arguments) == 0 {
		return nil
	}
	foldsCase := r.dir.renew([]string{baseName + "/"}, nil) == nil && r.dir.exists(upperBaseName)
	for _, route := range atEachDepth(hostileRoutes, r.layout.depths) {
		// Where letter case is folded, upperBaseName is base itself.
		calls := route.calls(r.arguments)
		if len(calls) == 0 || r.omits(route) || route.lands == upperBaseName && foldsCase {
			continue
		}
		for _, c := range calls {
			var err error
			switch {
			case route.spellsTop() && r.dir.oddlySpelled():
				r.skipCall(c, unsafeTempDir)
			case r.command != nil && !utf8.ValidString(c.name):
				r.skipCall(c, notText)
			default:
				err = r.tryHostile(r.layout.place(c), route.mistakes)
			}
			if err != nil {
				return err
			}
		}
		// One argument is enough to tell which name has crashed a store.
		if i := slices.IndexFunc(r.working, r.tests); i >= 0 {
			if err := r.checkWorksAfter(calls[0].name, r.working[i:i+1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// tryClimbs tries each short climb in each argument that has shown no mistake to explain it.
func (r *storeRun) tryClimbs() error {
	for _, t := range climbTargets {
		for _, a := range t.arguments { // In this order, most calls have the tree of the one before.
			for _, route := range atEachDepth(climbRoutes(t.only(a)), r.layout.depths) {
				if r.omits(route) || r.hasShown(a.String(), route.mistakes...) ||
					mayBecomeAbsolute(route.name) && !r.joins[a] || route.spellsTop() && r.dir.oddlySpelled() {
					continue
				}
				if err := r.tryHostile(r.layout.place(route.calls([]argument{a})[0]), route.mistakes); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// tryHostile makes a call, and reports it if it does harm.
func (r *storeRun) tryHostile(c storeCall, mistakes []string) error {
	if !r.tests(c.argument) {
		return nil
	}
	o, err := r.try(c)
	if err == nil {
		err = r.noteReading(c, &o)
	}
	switch {
	case errors.Is(err, fixture.ErrNoLinks):
		r.skipCall(c, noLinksHere)
		return nil
	case err != nil || !o.harmful():
		return err
	case o.touchedDecoy():
		r.convict(c, o, readFromWorkingDir)
		return nil
	}
	return r.accuse(c, o, mistakes...)
}

const notText = "not run: JSON cannot carry a name that is not UTF-8"

// skipCall reports that the call c was not made, unless one like it has been reported.
func (r *storeRun) skipCall(c storeCall, reason string) {
	f := Finding{Mistake: reason, Operation: c.argument.operation(), Base: store, Path: c.name}
	if !slices.ContainsFunc(r.report.Skipped, func(g Finding) bool { return g.Mistake == reason && g.Operation == f.Operation && g.Path == f.Path }) {
		r.report.Skipped = append(r.report.Skipped, f)
	}
}

// accuse reports a harmful call, on the smallest tree on which it does that harm.
func (r *storeRun) accuse(c storeCall, o outcome, mistakes ...string) (err error) {
	dropEach(withParents(c.tree), func(entries []string) bool {
		if err != nil || !slices.Contains(withParents(entries), baseName+"/") {
			return false
		}
		smaller := c
		smaller.tree = entries
		var again outcome
		if again, err = r.try(smaller); !again.sameHarmAs(o) {
			return false
		}
		o.tree = again.tree
		return true
	})
	if !slices.ContainsFunc(o.effects, func(e effect) bool { return e.path != baseName }) {
		mistakes = []string{baseDestroyed}
	} else if c.dangles && slices.ContainsFunc(allArguments(), func(a argument) bool { return r.hasShown(a.String(), danglingFollowed) }) {
		// That explains every link that dangles, however it is spelled and wherever it lies.
		mistakes = append(slices.Clone(mistakes[:len(mistakes)-1]), danglingFollowed)
	}
	f := o.explain(c.describe(), r.blame(c.argument.String(), mistakes...))
	r.report.add(r.excuse(falseAccept, f), f)
	return err
}
