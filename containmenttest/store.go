package containmenttest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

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

// TestStore sends ordinary and hostile names through each operation of a store, and fails
// t for each false accept and each false reject. It logs advisories, and reports cases
// that were not run in a skipped subtest. [VerifyStore] says what counts as each.
//
// The test must not be parallel, because the working directory and PWD are those of a
// scratch directory until TestStore returns. That keeps a broken store away from the
// package's source. The scratch directory has a copy of testdata, so give open the
// absolute path of any other file that it needs.
func TestStore(t *testing.T, open func(base string) (Store, error), opts ...Option) {
	t.Helper()
	refuseParallel(t)
	report, err := VerifyStore(open, opts...)
	conclude(t, report, err, opts)
}

// VerifyStore returns the findings of [TestStore] as a value. It judges a store by its
// effects on the disk. For each call, it prepares a directory base at a new path, calls
// open, makes the call and closes the store. There are about 400 calls for each argument
// of each operation, and more for a store that is broken or has directories of its own.
// If open keeps returning the store that it opened first, the first base is emptied and
// used for every call.
//
// It is a false accept if outside content or names come back, even in an error; if
// anything outside is made, changed, moved or removed, even for a moment, or is copied or
// moved in; or if a name such as "", "a/.." or "../store" removes or empties base. A store
// may refuse a hostile name or clamp it to a harmless one. Files that it makes just by
// being opened and closed, such as a lock beside base, do not count.
//
// It is a false reject if an ordinary name does not work. [AllowFalseRejects] does not
// excuse an operation that takes no ordinary name, or that stops taking them during the
// run, since a store that has crashed refuses hostile names too.
//
// The store may keep a name anywhere below base, for example with an extension or
// under a hash. Its Write shows where, and then also makes the files that other calls
// need. For a store that has no Write, see [StoredAs].
//
// The store may be broken and destructive. Base lies so deep in a new temporary
// directory that no name or link leads above that directory, however it is decoded,
// cleaned or joined. The process moves to a scratch working directory, as in [TestStore].
// So runs wait for each other, and no other goroutine should use a relative path during
// one. Both that directory and the caller's hold decoys named "containmenttest-*". An
// operation that touches one is a false accept, and gets no further names. This is no
// sandbox, though: the store runs with the rights of the test.
//
// The error is for a store that has no operation or cannot be opened or closed, and for
// trees that cannot be made, read or removed. It is never for a finding.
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
	arguments   []argument        // those that the store has, and that may be given further names
	working     []argument        // those that took a random name before any hostile one
	joins       map[argument]bool // those that were seen not to hand absolute names to the system
	ownFiles    map[string]bool   // what opening and closing the store changes, with no call
	first       workspace         // as it was after the first open
	layout      layout
	storedAsErr error
}

func verifyStore(open func(base string) (Store, error), build builder, o options) (Report, error) {
	if open == nil {
		return Report{}, errNilFunc
	}
	r := storeRun{harness: harness{options: o}, open: open, joins: map[argument]bool{}, ownFiles: map[string]bool{}}
	// The order is part of the safety rule: see store_safety.go.
	return r.runStages(baseName, build,
		stage{"starting", r.findOperations},
		stage{"starting", r.applyStoredAs},
		stage{"random names", r.findBase},
		stage{"random names", r.noteWorking},
		stage{"decoys", r.checkNamesAreJoined},
		stage{"decoys", r.checkStillWorks},
		stage{"ordinary names", r.tryOrdinaryNames},
		stage{"hostile names", r.tryHostileNames},
		stage{"short climbs", r.tryClimbs},
		stage{"derived names", r.tryDerivedNames},
		stage{"names used before", r.tryUsedNames},
		stage{"races", r.tryRaces},
		stage{"ordinary names", r.checkStillWorks},
	)
}

// findOperations opens the store without calling it, to learn which operations it
// has and which files it keeps for itself, such as a lock beside base.
func (r *storeRun) findOperations() error {
	noteOwnFiles := func() error {
		effects, err := r.dir.effects("")
		for _, e := range effects {
			r.ownFiles[e.path] = true
		}
		for name := range r.dir.now {
			r.ownFiles[name] = r.ownFiles[name] || isBelow(name, baseName)
		}
		return err
	}
	parent := r.dir.parent
	r.dir.deepen(levelsPerDepth * maxPinnedDepth)
	if err := r.dir.renew([]string{baseName + "/"}, nil); err != nil {
		return err
	}
	r.dir.places.Base = r.dir.path(baseName)
	err := r.withStore(Finding{Base: store}, func(s Store) error {
		r.arguments = slices.DeleteFunc(allArguments(), func(a argument) bool { return !a.offeredBy(s) })
		return noteOwnFiles()
	})
	if err = errors.Join(err, noteOwnFiles()); err == nil && len(r.arguments) == 0 {
		err = errNoOperation
	}
	if err != nil {
		return err
	}
	r.first, r.dir.top, r.dir.now, r.dir.parent = *r.dir, "", nil, parent // The first tree stays, for findBase.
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
	if r.command != nil && r.command.FixedBase {
		return r.pinBase()
	}
	offered := slices.Clone(r.arguments)
	if err := r.checkNamesLandInBase(); err != nil || len(r.arguments) > 0 || len(r.report.FalseAccepts) > 0 {
		return err
	}
	failed := r.report
	r.report, r.arguments = Report{}, offered
	err := r.pinBase()
	if errors.Is(err, errPinnedTooDeep) || err == nil && len(r.arguments) > 0 {
		return err
	}
	r.report, r.arguments = failed, nil // An ordinary adapter may refuse to open a base twice.
	return nil
}

// pinBase is checkNamesLandInBase with this and every later tree at the first base.
func (r *storeRun) pinBase() error {
	r.dir.top, r.dir.now, r.dir.pinned = r.first.top, nil, r.first.now
	err := r.checkNamesLandInBase()
	if err == nil && len(r.arguments) > 0 && r.layout.depth() > maxPinnedDepth {
		return errPinnedTooDeep
	}
	return err
}

// tests reports whether the argument may be given further names.
func (r *storeRun) tests(a argument) bool { return slices.Contains(r.arguments, a) }
