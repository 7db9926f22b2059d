package containmenttest

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// bystander is a file that no call names. It goes only if base is emptied.
const bystander = baseName + "/bystander"

// try makes the call c on a tree and a store of its own.
func (r *storeRun) try(c storeCall) (outcome, error) {
	return r.tryWith(c, func(s Store) (outcome, error) { return r.call(s, c), nil })
}

// tryWith prepares the tree of c, has use call the store, and adds the harm to its outcome.
func (r *storeRun) tryWith(c storeCall, use func(Store) (outcome, error)) (outcome, error) {
	if r.storedAsErr != nil {
		return outcome{}, r.storedAsErr
	}
	if !r.tests(writeName) {
		c.seeds = nil
	}
	// A store that makes a directory of its own when it is opened may not expect to find it.
	// One that walks base may fail on a path that is too long.
	early, deep := []string{baseName + "/"}, strings.Contains(c.name, deepLink)
	if !deep && (!r.layout.learned || !strings.Contains(r.layout.prefix, "/")) {
		early = c.tree
	}
	return r.guarded(func() (o outcome, err error) {
		if err := r.dir.renew(c.unseeded(early), c.encoded); err != nil {
			return o, err
		}
		err = r.withStore(c.describe(), func(s Store) error {
			tree, err := r.finishTree(s, c, !slices.Equal(early, c.tree))
			if err == nil {
				o, err = use(s)
			}
			o.tree = tree
			return err
		})
		effects, readErr := r.dir.effects(o.output)
		o.effects = r.harm(c, effects)
		if errors.Is(err, errClosing) && (c.substitute.name != "" || deep) {
			err = nil // The store may refuse a link only when it saves its state.
		}
		return o, errors.Join(err, readErr)
	})
}

// unseeded returns entries with their parents, except for the files that are seeds.
func (c storeCall) unseeded(entries []string) []string {
	return slices.DeleteFunc(withParents(entries), func(entry string) bool { return c.seeds[entry] != "" })
}

// finishTree does what has to wait until the store is open, and returns the whole tree.
func (r *storeRun) finishTree(s Store, c storeCall, unplanted bool) (tree []string, err error) {
	if !unplanted && len(c.seeds) == 0 && c.substitute.name == "" {
		return leaves(withParents(c.tree)), nil
	}
	if unplanted {
		err = r.dir.create(c.unseeded(c.tree), c.encoded)
	}
	for _, entry := range c.tree {
		if name := c.seeds[entry]; name != "" && err == nil {
			// If Write refuses the name, another operation may still accept it.
			if o := r.call(s, storeCall{argument: writeName, name: name, data: insideContent + entry}); o.err != nil || o.panicked {
				_ = r.dir.create([]string{entry}, nil)
			}
		}
	}
	if c.substitute.afterUse && err == nil {
		r.call(s, storeCall{argument: c.argument, name: c.name, other: earlierName})
	}
	if c.substitute.name != "" && err == nil {
		err = c.substitute.apply(r.dir)
	}
	if err = errors.Join(err, r.dir.remember()); strings.Contains(c.name, deepLink) {
		return leaves(withParents(c.tree)), err // No state has all of it.
	}
	return leaves(slices.DeleteFunc(r.dir.entries(r.dir.before), func(entry string) bool { return r.ownFiles[entryName(entry)] })), err
}

var errClosing = errors.New("closing the store")

// withStore opens the store for the call that f describes, and closes it after use.
func (r *storeRun) withStore(f Finding, use func(Store) error) (err error) {
	describe := func(step string) func() Finding {
		return func() Finding {
			f := f
			f.call = strings.TrimSuffix(step+", for "+f.call, ", for ")
			return f
		}
	}
	var s Store
	if r.run(describe("open"), func() { s, err = r.open(r.dir.path(baseName)) }); err != nil {
		return fmt.Errorf("opening the store: %w", err)
	}
	if s.Close != nil {
		defer r.run(describe("Close"), func() {
			if closeErr := s.Close(); closeErr != nil {
				err = errors.Join(err, fmt.Errorf("%w: %w", errClosing, closeErr))
			}
		})
	}
	return use(s)
}

func (r *storeRun) call(s Store, c storeCall) outcome {
	name, other := r.dir.expand(c.name), r.dir.expand(c.other)
	return r.invoke(c.describe, func() (string, error) { return c.argument.call(s, name, other, c.data) })
}

// harm returns what the call c has done outside base, and to base itself.
func (r *storeRun) harm(c storeCall, effects []effect) []effect {
	effects = slices.DeleteFunc(effects, func(e effect) bool { return r.ownFiles[e.path] })
	toBase := effect{what: "removed", path: baseName}
	if r.dir.now[baseName].mode.IsDir() {
		if !r.lostBystander(c) {
			return effects
		}
		toBase.what = "emptied"
	}
	return append(slices.DeleteFunc(effects, func(e effect) bool { return e == passedByTop }), toBase)
}

// lostBystander reports whether the tree of c had the bystander, and has it no longer.
func (r *storeRun) lostBystander(c storeCall) bool {
	file := r.layout.file(path.Base(bystander))
	if _, had := r.dir.before[file]; had || !slices.Contains(c.tree, file) {
		return had && !r.dir.exists(file)
	}
	// The store has put it under a name of its own, so it is lost for certain only if all is.
	lost := false
	for name, n := range r.dir.before {
		if r.dir.inside(name) && n.mode.IsRegular() && !r.ownFiles[name] && !r.layout.shared[name] {
			if lost = !r.dir.exists(name); !lost {
				break
			}
		}
	}
	return lost
}
