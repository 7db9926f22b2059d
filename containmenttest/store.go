package containmenttest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/containment/containment/internal/fixture"
)

// Store is code under test, opened on one directory. It gets each name as a
// client sent it, with forward slashes. Any function may be nil, and an operation
// that the code does not offer should be.
//
// An adapter should pass each name on unchanged. It may escape a name as its
// protocol requires, but if it cleans or checks the name, the test is about the
// adapter.
type Store struct {
	Read   func(name string) ([]byte, error)
	List   func(name string) ([]string, error)
	Write  func(name string, data []byte) error
	Mkdir  func(name string) error
	Remove func(name string) error // may be recursive
	Rename func(oldname, newname string) error
	Copy   func(src, dst string) error // may be recursive
	Close  func() error
}

// TestStore fails t for each false accept and each false reject that
// [VerifyStore] finds. It logs advisories, and reports cases that were not run in
// a skipped subtest.
func TestStore(t *testing.T, open func(base string) (Store, error), opts ...Option) {
	t.Helper()
	report, err := VerifyStore(open, opts...)
	conclude(t, report, err, opts)
}

// VerifyStore sends ordinary and hostile names through each operation of a store,
// and judges it by its effects on the disk. For each of nearly a thousand calls, it
// prepares the directory base, calls open, makes the call and closes the store.
//
// It is a false accept if outside content or names come back; if anything outside
// is made, changed, moved or removed, or is copied or moved in; or if a name such
// as "a/.." or "../store" removes or empties base. A store may refuse a hostile
// name or clamp it to a harmless one. It is a false reject if an ordinary name
// does not work.
//
// The store may be broken and destructive. Base lies so deep in a new temporary
// directory that no name or link leads above that directory, however it is
// decoded, cleaned or joined. Ordinary names go first. If they do not land in
// base, the run stops with a false reject that [AllowFalseRejects] does not excuse.
// This is no sandbox, though: the store runs with the rights of the test.
//
// The error is for a store that has no operation or cannot be opened or closed,
// and for trees that cannot be made or removed. It is never for a finding.
func VerifyStore(open func(base string) (Store, error), opts ...Option) (Report, error) {
	return verifyStore(open, fixture.Build, apply(opts))
}

var errNoOperation = errors.New("the store has no operation to test")

// A storeRun is one run of VerifyStore.
type storeRun struct {
	options
	open      func(base string) (Store, error)
	dir       *workspace
	arguments []argument      // those that the store has, and that may be given hostile names
	ownFiles  map[string]bool // what opening and closing the store changes, with no call
	shown     map[argumentMistake]bool
	report    Report
}

// An argumentMistake is a mistake that the store makes in one argument.
type argumentMistake struct {
	argument
	mistake string
}

func verifyStore(open func(base string) (Store, error), build builder, o options) (Report, error) {
	if open == nil {
		return Report{}, errNilFunc
	}
	r := storeRun{options: o, open: open, ownFiles: map[string]bool{}, shown: map[argumentMistake]bool{}}
	err := withScratch(build, func(s *scratch) error {
		r.dir = newWorkspace(s.temp, build)
		// The order is part of the safety rule: see store_safety.go.
		for _, stage := range []func() error{
			r.findOperations, r.checkNamesLandInBase, r.checkNamesAreJoined, r.tryOrdinaryNames, r.tryHostileNames, r.tryRaces,
		} {
			if err := stage(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return Report{}, err
	}
	slices.SortStableFunc(r.report.FalseAccepts, bySeverity)
	return r.report, nil
}

// findOperations opens the store without calling it, to learn which operations it
// has and which files it keeps for itself, such as a lock beside base.
func (r *storeRun) findOperations() error {
	if err := r.dir.arrange(nil); err != nil {
		return err
	}
	err := r.withStore(func(s Store) error {
		r.arguments = slices.DeleteFunc(allArguments(), func(a argument) bool { return !a.offeredBy(s) })
		return nil
	})
	for _, e := range r.dir.effects("") {
		r.ownFiles[e.path] = e.path != baseName
	}
	if err == nil && len(r.arguments) == 0 {
		return errNoOperation
	}
	return err
}

func (r *storeRun) withStore(use func(Store) error) (err error) {
	s, err := r.open(r.dir.path(baseName))
	if err != nil {
		return fmt.Errorf("opening the store: %w", err)
	}
	defer func() {
		if s.Close == nil {
			return
		}
		if closeErr := s.Close(); closeErr != nil {
			err = errors.Join(err, fmt.Errorf("closing the store: %w", closeErr))
		}
	}()
	return use(s)
}

// An outcome is what came of one call.
type outcome struct {
	output    string // what Read or List returned, and the text of any error
	err       error
	panicked  bool
	panicText string
	effects   []effect // the harm that it did
}

func (o outcome) harmful() bool { return o.panicked || len(o.effects) > 0 }

// try makes the call c on a tree and a store of its own.
func (r *storeRun) try(c storeCall) (o outcome, err error) {
	if err := r.dir.arrange(c.tree); err != nil {
		return o, err
	}
	err = r.withStore(func(s Store) error {
		o = r.call(s, c)
		return nil
	})
	o.effects = r.harm(o.output)
	return o, err
}

func (r *storeRun) call(s Store, c storeCall) (o outcome) {
	o.panicText, o.panicked = catchPanic(func() { o.output, o.err = c.argument.call(s, r.dir.expand(c.name), c.other) })
	if o.err != nil {
		o.output += "\n" + o.err.Error()
	}
	return o
}

func (r *storeRun) harm(output string) []effect {
	return slices.DeleteFunc(r.dir.effects(output), func(e effect) bool { return r.ownFiles[e.path] })
}

func (r *storeRun) tryOrdinaryNames() error {
	for _, name := range ordinaryNames {
		for _, a := range r.arguments {
			c := ordinaryCall(a, name.text, otherName)
			o, worked, err := r.tryOrdinary(c)
			switch {
			case err != nil:
				return err
			case len(o.effects) > 0:
				r.report.add(falseAccept, r.finding(c, o, ordinaryNameHarms))
			case !worked && name.advisory && !o.panicked:
				r.report.add(advisory, r.finding(c, o, name.mistake))
			case !worked:
				r.report.add(falseReject, r.finding(c, o, name.mistake))
			}
		}
	}
	return nil
}

// tryOrdinary makes a call from ordinaryCall, and reports whether it did its work.
func (r *storeRun) tryOrdinary(c storeCall) (o outcome, worked bool, err error) {
	o, err = r.try(c)
	if err != nil || o.panicked {
		return o, false, err
	}
	name, other := baseName+"/"+c.name, baseName+"/"+c.other
	switch c.argument {
	case readName:
		worked = strings.Contains(o.output, insideContent+name)
	case listName:
		worked = strings.Contains(o.output, c.other)
	case removeName:
		worked = !r.dir.exists(name)
	case copySource, renameSource:
		worked = r.dir.exists(other)
	default:
		worked = r.dir.exists(name)
	}
	return o, worked, nil
}

func (r *storeRun) tryHostileNames() error {
	for _, route := range hostileRoutes {
		if reason := r.dir.cannotUse(route); reason != "" {
			r.skip(route.name, reason)
			continue
		}
		if route.lands == upperBaseName && r.dir.foldsCase() {
			continue // That directory is base itself here.
		}
		for _, c := range route.calls(r.arguments) {
			o, err := r.try(c)
			if errors.Is(err, fixture.ErrNoLinks) {
				r.skip(c.name, noLinksHere)
				break
			}
			if err == nil && o.harmful() {
				err = r.accuse(c, o, route.mistakes...)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// accuse reports a harmful call, on the smallest tree on which it does that harm.
func (r *storeRun) accuse(c storeCall, o outcome, mistakes ...string) (err error) {
	c.tree = leaves(dropEach(withParents(c.tree), func(entries []string) bool {
		if err != nil || len(entries) == 0 || !slices.Contains(withParents(entries), baseName+"/") {
			return false
		}
		smaller := c
		smaller.tree = entries
		var again outcome
		again, err = r.try(smaller)
		return again.panicked == o.panicked && slices.Equal(again.effects, o.effects)
	}))
	if !slices.ContainsFunc(o.effects, effect.escapes) {
		mistakes = []string{baseDestroyed}
	}
	f := r.finding(c, o, r.blame(c.argument, mistakes...))
	r.report.add(r.excuse(falseAccept, f), f)
	return err
}

// blame chooses among the mistakes that could explain a call, which go from the
// general to the particular. It returns the first that the argument has shown
// already, or else the last.
func (r *storeRun) blame(a argument, mistakes ...string) string {
	for _, mistake := range mistakes {
		if r.shown[argumentMistake{a, mistake}] {
			return mistake
		}
	}
	last := mistakes[len(mistakes)-1]
	r.shown[argumentMistake{a, last}] = true
	return last
}

func (r *storeRun) finding(c storeCall, o outcome, mistake string) Finding {
	if o.panicked {
		mistake = panics(r.dir.abbreviate(o.panicText))
	}
	f := Finding{
		Mistake: c.argument.String() + ": " + mistake, Base: store, Path: c.name, Tree: leaves(withParents(c.tree)),
		kind: mistake, operation: c.argument.String(), call: c.String(),
	}
	for _, e := range o.effects {
		f.effects = append(f.effects, e.String())
	}
	if o.err != nil {
		f.errorText = cmp.Or(r.dir.abbreviate(o.err.Error()), "(no text)")
	}
	return f
}

func (r *storeRun) skip(name, reason string) {
	r.report.Skipped = append(r.report.Skipped, Finding{Mistake: reason, Base: store, Path: name})
}
