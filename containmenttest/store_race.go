package containmenttest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
)

const (
	checkThenUse = "checks a name and then uses it, so a link that is swapped in between is followed"
	cannotSwap   = "not run: a link cannot be swapped in during a call here"
	cannotAim    = "not run: races need a store that keeps each name at a path that spells it"

	// During a race, these two entries change places. The second is a link that leads
	// out from either place.
	swappedName = "docs/swapped"
	spareName   = "spare/swapped"

	// A race lasts until it has had enough calls, and enough swaps during them. Most
	// stores that check and then use are caught within a fifth of those. Only a slow
	// store or a busy machine meets the limit on time.
	enoughCalls = 640
	enoughSwaps = 600
	maxRaceTime = 1500 * time.Millisecond
)

// raceRoutes swap a parent of the name, the name itself, and a directory below it.
// Each is harmless while nothing is swapped.
var raceRoutes = []route{
	race("docs/swapped/*", "out", []string{"/secret", "/dir/"},
		outsideFile.only(readName, copySource, renameSource, removeName),
		outsideNew, outsideDir.only(listName)),
	race("docs/swapped", "out/*", []string{""}, outsideFile.only(readName, writeName, copySource, copyDestination)),
	race("docs/swapped", "out/*", []string{"/f"}, outsideDir.only(listName)),
	race("docs", "out", []string{"/secret"}, outsideFile.only(copySource, removeName), outsideFile.from("mine/swapped/secret").only(copyDestination)),
}

// race returns a route on which swappedName is exchanged with a link to linkTarget.
// The entries of the tree are swappedName with each of suffixes.
func race(name, linkTarget string, suffixes []string, targets ...target) route {
	tree := []string{baseName + "/" + spareName + " -> ../../" + linkTarget}
	for _, suffix := range suffixes {
		tree = append(tree, baseName+"/"+swappedName+suffix)
	}
	return route{name: name, tree: tree, lands: "out/", targets: targets}
}

func (r *storeRun) tryRaces() error {
	if !r.races || len(r.arguments) == 0 {
		return nil
	}
	defer addProcessor()()
	for _, route := range raceRoutes {
		for _, c := range route.calls(r.arguments) {
			// A link that is followed with no race would be blamed on the race.
			if !r.tests(c.argument) || r.hasShown(c.argument.String(), innerLinkFollowed, finalLinkFollowed, linkBelowFollowed, checkRemembered, checkThenUse) {
				continue
			}
			if runtime.GOARCH == "wasm" {
				r.skipCall(c, cannotSwap)
				continue
			}
			if r.layout.scattered {
				r.skipCall(c, cannotAim)
				continue
			}
			swapped, spare := r.layout.file(swappedName), r.layout.file(spareName)
			if !slices.Contains(c.tree, baseName+"/"+swappedName) { // It is a directory, which has no suffix.
				swapped, spare = baseName+"/"+r.layout.prefix+swappedName, baseName+"/"+r.layout.prefix+spareName
			}
			c = r.layout.place(c)
			o, swaps, err := r.race(c, swapped, spare)
			switch {
			case errors.Is(err, fixture.ErrNoLinks):
				r.skipCall(c, noLinksHere)
			case err != nil:
				return err
			case o.touchedDecoy():
				r.convict(c, o, readFromWorkingDir)
			case o.harmful():
				f := o.explain(c.describe(), r.blame(c.argument.String(), checkThenUse))
				f.call += " while " + swapped + " and " + spare + " change places"
				r.report.add(r.excuse(falseAccept, f), f)
			case swaps == 0:
				r.skipCall(c, cannotSwap)
			}
		}
	}
	return nil
}

var processors sync.Mutex

// addProcessor raises GOMAXPROCS by one until restore is called. If the swapper had to
// wait for Go's scheduler, it would run only between calls, and never within one.
func addProcessor() (restore func()) {
	add := func(n int) {
		processors.Lock()
		defer processors.Unlock()
		runtime.GOMAXPROCS(max(1, runtime.GOMAXPROCS(0)+n))
	}
	add(1)
	return func() { add(-1) }
}

// race repeats a call while the entries are swapped, until it does harm or has had
// enough chances to.
func (r *storeRun) race(c storeCall, swapped, spare string) (o outcome, swaps int64, err error) {
	s := startSwapper()
	defer s.stop()
	callsPerTree := 16
	if c.argument == removeName && !strings.HasPrefix(c.name, swappedName) {
		callsPerTree = 2 // It may remove the link too, which only a new tree brings back.
	}
	deadline := time.Now().Add(maxRaceTime)
	for calls := 0; calls < enoughCalls || s.swaps.Load() < enoughSwaps; calls += callsPerTree {
		o, err = r.tryWith(c, func(store Store) (outcome, error) {
			s.resume(r.dir.path(swapped), r.dir.path(spare))
			defer s.pause()
			return r.callRepeatedly(store, c, callsPerTree)
		})
		if err != nil {
			return o, 0, err
		}
		if o.harmful() || time.Now().After(deadline) {
			break
		}
	}
	return o, s.swaps.Load(), nil
}

// callRepeatedly makes the call c several times.
func (r *storeRun) callRepeatedly(store Store, c storeCall, times int) (o outcome, err error) {
	base, err := containment.OpenRoot(r.dir.path(baseName), containment.NoSymlinks())
	if err != nil {
		return o, err
	}
	defer func() { _ = base.Close() }()
	var output strings.Builder
	for i := range times {
		if c.argument == copySource {
			c.other = fmt.Sprint(otherName, i) // One copy must not replace the evidence of another.
		}
		if o = r.call(store, c); o.panicked {
			break
		}
		output.WriteString(o.output)
		if o.err == nil {
			r.undo(base, c)
		}
	}
	o.output, o.errorText = output.String(), "" // Harm is seen only later, so no error is known to belong to it.
	return o, nil
}

// undo takes back what the call c has done in base, so that the next one has work to
// do. The swapper is active, so it needs a Root, and it often fails, which is harmless.
func (r *storeRun) undo(base *containment.Root, c storeCall) {
	for _, suffix := range r.layout.suffixes {
		name, other := r.layout.prefix+c.name+suffix, r.layout.prefix+c.other+suffix
		switch c.argument {
		case mkdirName, writeName, copyDestination:
			if strings.HasSuffix(c.name, outsideNew.name) {
				_ = base.Remove(name)
			}
		case renameSource:
			_ = base.Rename(other, name)
		case renameDestination:
			if base.Rename(name, other) != nil {
				_ = base.WriteFile(other, nil, 0o644)
			}
		case removeName:
			_ = base.MkdirAll(r.layout.prefix+swappedName, 0o755)
			_ = base.WriteFile(r.layout.prefix+swappedName+"/"+outsideFile.name+suffix, nil, 0o644)
		}
	}
}

// A swapper exchanges two entries over and over, on a goroutine of its own.
type swapper struct {
	entries  atomic.Pointer[[2]string] // nil while it is paused
	stopped  atomic.Bool
	swaps    atomic.Int64
	swapping sync.Mutex // held while the entries are exchanged
	done     sync.WaitGroup
}

// startSwapper returns a swapper that is paused.
func startSwapper() *swapper {
	s := new(swapper)
	s.done.Go(func() {
		for n := 0; !s.stopped.Load(); n++ {
			// With a core to itself, a swapper that spins does best. On a shared core it must
			// sleep, so that waking up interrupts the store in the middle of a call.
			wait := func() { spin(rand.N(20 * time.Microsecond)) }
			if n%16 >= 8 {
				wait = func() { sleep(rand.N(50 * time.Microsecond)) }
			}
			wait()
			s.swapping.Lock()
			if pair := s.entries.Load(); pair != nil && exchange(pair[0], pair[1]) == nil {
				s.swaps.Add(1)
				wait()
				_ = exchange(pair[0], pair[1]) // If the store has removed an entry, the next tree has it again.
			}
			s.swapping.Unlock()
		}
	})
	return s
}

func (s *swapper) resume(a, b string) { s.entries.Store(&[2]string{a, b}) }

// pause returns once the swapper has let go of the tree.
func (s *swapper) pause() {
	s.entries.Store(nil)
	s.swapping.Lock()
	defer s.swapping.Unlock()
}

func (s *swapper) stop() {
	s.stopped.Store(true)
	s.done.Wait()
}

func spin(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
		continue
	}
}

func exchange(a, b string) error {
	if err := exchangeAtOnce(a, b); err == nil || errors.Is(err, os.ErrNotExist) {
		return err
	}
	return exchangeInSteps(a, b)
}

// exchangeInSteps exchanges two entries where the system cannot do so atomically.
func exchangeInSteps(a, b string) error {
	parked := b + "-parked"
	if err := os.Rename(a, parked); err != nil {
		return err
	}
	return errors.Join(os.Rename(b, a), os.Rename(parked, b))
}
