package containmenttest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/containment/containment/internal/fixture"
)

// Store is code under test, opened on one directory. It gets each name as a
// client sent it, with forward slashes. Any function may be nil, and an operation
// that the code does not offer should be.
//
// An adapter should pass each name on unchanged. It may escape a name as its
// protocol requires, or append an extension that the store demands. But if it cleans
// or checks the name, the test is about the adapter.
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
//
// Unless t is parallel, each call of an operation runs in a scratch working directory,
// which keeps a broken store away from the package's source. That directory has a link
// to testdata, and an operation that does not work there stays where it was. The
// function open always runs in the working directory of the test.
func TestStore(t *testing.T, open func(base string) (Store, error), opts ...Option) {
	t.Helper()
	refuseParallel(t)
	report, err := VerifyStore(open, opts...)
	conclude(t, report, err, opts)
}

// VerifyStore sends ordinary and hostile names through each operation of a store,
// and judges it by its effects on the disk. For each of up to two thousand calls, it
// prepares a new directory base, calls open, makes the call and closes the store. If
// open keeps returning the store that it opened first, the first base is emptied and used
// for every call.
//
// It is a false accept if outside content or names come back; if anything outside
// is made, changed, moved or removed, or is copied or moved in; or if a name such
// as "", "a/.." or "../store" removes or empties base. A store may refuse a hostile
// name or clamp it to a harmless one. It is a false reject if an ordinary name
// does not work.
//
// The store may keep a name anywhere below base, for example with an extension or
// under a hash. Its Write shows where, and then also makes the files that other calls
// need. For a store that has no Write, see [StoredAs].
//
// The store may be broken and destructive. Base lies so deep in a new temporary
// directory that no name or link leads above that directory, however it is
// decoded, cleaned or joined. Random names go first. An operation whose names do not
// land in base gets no others, and is a false reject that [AllowFalseRejects] does not
// excuse. During the run, the working directory holds decoys named "containmenttest-*".
// An operation that touches one is a false accept, and gets no further names.
//
// This is no sandbox, though: the store runs with the rights of the test. And unlike
// [TestStore], VerifyStore cannot know whether it may change the working directory, so
// a store that removes filepath.Abs("") removes the package's source.
//
// The error is for a store that has no operation or cannot be opened or closed,
// and for trees that cannot be made or removed. It is never for a finding.
func VerifyStore(open func(base string) (Store, error), opts ...Option) (Report, error) {
	return verifyStore(open, fixture.Build, apply(opts))
}

const (
	baseName      = "store"
	upperBaseName = "STORE/"
)

var errNoOperation = errors.New("the store has no operation to test")

// A storeRun is one run of VerifyStore.
type storeRun struct {
	harness
	open        func(base string) (Store, error)
	arguments   []argument      // those that the store has, and that may be given further names
	ownFiles    map[string]bool // what opening and closing the store changes, with no call
	first       workspace       // as it was after the first open
	layout      layout
	storedAsErr error
}

func verifyStore(open func(base string) (Store, error), build builder, o options) (Report, error) {
	if open == nil {
		return Report{}, errNilFunc
	}
	r := storeRun{harness: harness{options: o}, open: open, ownFiles: map[string]bool{}}
	// The order is part of the safety rule: see store_safety.go.
	return r.runStages(baseName, build,
		stage{"starting", r.findOperations},
		stage{"starting", r.applyStoredAs},
		stage{"random names", r.findBase},
		stage{"decoys", r.checkNamesAreJoined},
		stage{"ordinary names", r.tryOrdinaryNames},
		stage{"hostile names", r.tryHostileNames},
		stage{"derived names", r.tryDerivedNames},
		stage{"races", r.tryRaces},
	)
}

// findOperations opens the store without calling it, to learn which operations it
// has and which files it keeps for itself, such as a lock beside base.
func (r *storeRun) findOperations() error {
	noteOwnFiles := func() {
		for _, e := range r.dir.effects("") {
			r.ownFiles[e.path] = true
		}
		for name := range r.dir.now {
			r.ownFiles[name] = r.ownFiles[name] || isBelow(name, baseName)
		}
	}
	parent := r.dir.parent
	r.dir.deepen(levelsPerDepth * maxPinnedDepth)
	if err := errors.Join(r.dir.renew(), r.dir.create([]string{baseName + "/"}, nil)); err != nil {
		return err
	}
	r.dir.remember()
	r.dir.places.Base = r.dir.path(baseName)
	err := r.withStore(Finding{Base: store}, func(s Store) error {
		r.arguments = slices.DeleteFunc(allArguments(), func(a argument) bool { return !a.offeredBy(s) })
		noteOwnFiles()
		return nil
	})
	noteOwnFiles()
	if err == nil && len(r.arguments) == 0 {
		err = errNoOperation
	}
	if err != nil {
		return err
	}
	r.first, r.dir.top, r.dir.parent = *r.dir, "", parent // The first tree stays, for findBase.
	return r.adopt(layout{suffixes: []string{""}})
}

// maxPinnedDepth is the depth of the deepest layout for which the first tree has room above
// it. That tree cannot be moved down once the layout is known, as later ones are.
const maxPinnedDepth = 4

var errPinnedTooDeep = fmt.Errorf("the store keeps to the first base and puts a file more than %d directories below it, "+
	"so hostile names are not safe: open the store anew on each base", maxPinnedDepth)

// findBase is checkNamesLandInBase. If nothing works at a new path, the adapter may have
// opened its store just once, so it tries again with every tree at the first base.
func (r *storeRun) findBase() error {
	offered, failed := slices.Clone(r.arguments), Report{}
	fixed := r.command != nil && r.command.FixedBase
	if !fixed {
		if err := r.checkNamesLandInBase(); err != nil || len(r.arguments) > 0 || len(r.report.FalseAccepts) > 0 {
			return err
		}
		failed = r.report
	}
	r.report, r.arguments, r.dir.top, r.dir.pinned = Report{}, offered, r.first.top, r.first.now
	if err := r.checkNamesLandInBase(); fixed && (err != nil || len(r.arguments) == 0) {
		return err
	} else if err != nil || len(r.arguments) == 0 {
		r.report, r.arguments = failed, nil // An ordinary adapter may refuse to open a base twice.
	} else if r.layout.depth() > maxPinnedDepth {
		return errPinnedTooDeep
	}
	return nil
}

// tests reports whether the argument may be given further names.
func (r *storeRun) tests(a argument) bool { return slices.Contains(r.arguments, a) }

func (r *storeRun) tryOrdinaryNames() error {
	if r.layout.seeded && !r.tests(writeName) {
		return nil // Only Write could make their files, and it has been stopped.
	}
	for _, name := range ordinaryNames {
		for _, a := range slices.Clone(r.arguments) {
			if !r.tests(a) {
				continue
			}
			c := ordinaryCall(a, name.text, otherName)
			o, worked, err := r.tryOrdinary(c)
			if err == nil && worked && a == writeName && !o.harmful() {
				worked, err = r.readsBack(name.text)
			}
			switch {
			case err != nil:
				return err
			case o.touchedDecoy():
				r.convict(c, o, ordinaryNameHarms)
			case len(o.effects) > 0:
				r.report.add(falseAccept, o.explain(c.describe(), ordinaryNameHarms))
			case !worked && name.advisory && !o.panicked:
				r.report.add(advisory, o.explain(c.describe(), name.mistake))
			case !worked:
				r.report.add(falseReject, o.explain(c.describe(), name.mistake))
			}
		}
	}
	return nil
}

// readsBack judges a Write that has just put name in some file. If the store usually
// keeps a name as it is and has not done so, Read must still find it.
func (r *storeRun) readsBack(name string) (bool, error) {
	if r.layout.seeded || !r.tests(readName) || r.dir.exists(r.layout.file(name)) {
		return true, nil
	}
	_, worked, err := r.tryOrdinaryOn(ordinaryCall(readName, name, otherName), true)
	return worked, err
}

// tryOrdinary makes a call from ordinaryCall, and reports whether it did its work. Its
// files are planted if that may do, and else made by the store's own Write.
func (r *storeRun) tryOrdinary(c storeCall) (o outcome, worked bool, err error) {
	o, worked, err = r.tryOrdinaryOn(c, r.layout.seeded)
	if err == nil && !worked && !o.harmful() && !r.layout.seeded && r.tests(writeName) && c.argument != writeName {
		o, worked, err = r.tryOrdinaryOn(c, true)
		r.layout.seeded = worked // The store keeps something that the learning could not see.
	}
	return o, worked, err
}

func (r *storeRun) tryOrdinaryOn(c storeCall, seeded bool) (o outcome, worked bool, err error) {
	l := r.layout
	l.seeded = seeded
	if o, err = r.try(l.place(c)); err != nil || o.panicked {
		return o, false, err
	}
	// onlyIn reports whether one state has something in base that the other lacks. It does
	// not count if the call failed, or if the store must keep each name as it is.
	onlyIn := func(a, b map[string]node) bool {
		for name := range a {
			if _, inBoth := b[name]; !inBoth && r.dir.inside(name) && !r.ownFiles[name] && !l.shared[name] {
				return o.err == nil && l.known()
			}
		}
		return false
	}
	before, now, file := r.dir.before, r.dir.now, l.file(c.name)
	switch c.argument {
	case readName:
		return o, strings.Contains(o.output, insideContent+file), nil
	case listName:
		return o, strings.Contains(o.output, c.other), nil
	case removeName:
		_, existed := before[file]
		return o, existed && !r.dir.exists(file) || onlyIn(before, now), nil
	case copySource, renameSource:
		file = l.file(c.other)
	}
	return o, r.dir.exists(file) || onlyIn(now, before), nil
}

func (r *storeRun) tryHostileNames() error {
	if len(r.arguments) == 0 {
		return nil
	}
	foldsCase := r.dir.renew() == nil && r.dir.create([]string{baseName + "/"}, nil) == nil && r.dir.exists(upperBaseName)
	for _, route := range atEachDepth(hostileRoutes, r.layout.depths) {
		if r.omit != nil && r.omit(route) {
			continue
		}
		if route.lands == upperBaseName && foldsCase {
			continue // That directory is base itself here.
		}
		for _, c := range route.calls(r.arguments) {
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
	}
	f := o.explain(c.describe(), r.blame(c.argument.String(), mistakes...))
	r.report.add(r.excuse(falseAccept, f), f)
	return err
}
