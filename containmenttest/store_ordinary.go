package containmenttest

import (
	"fmt"
	"slices"
	"strings"
)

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

// A store that has crashed refuses every name, and so does no harm. What it has passed
// counts only if ordinary names still work afterwards.

const (
	stoppedWorking = "ordinary input stopped working during the run, so its refusals prove nothing"
	notWorking     = "not run: ordinary input has stopped working"
)

func (r *storeRun) randomCall(a argument) storeCall {
	return ordinaryCall(a, r.cwd.randomName(), r.cwd.randomName())
}

func (r *storeRun) noteWorking() error {
	for _, a := range r.arguments {
		_, worked, err := r.tryOrdinary(r.randomCall(a))
		if err != nil {
			return err
		}
		if worked {
			r.working = append(r.working, a)
		}
	}
	return nil
}

func (r *storeRun) checkStillWorks() error { return r.checkWorksAfter("", r.working) }

// checkWorksAfter stops each of the arguments that has stopped working. If last is not
// empty, they worked before they got that name.
func (r *storeRun) checkWorksAfter(last string, arguments []argument) error {
	if r.layout.seeded && !r.tests(writeName) {
		return nil // Only Write could make their files, and it has failed the run.
	}
	for _, a := range arguments {
		if !r.tests(a) {
			continue
		}
		c := r.randomCall(a)
		o, worked, err := r.tryOrdinary(c)
		if err != nil {
			return err
		}
		if !worked {
			f := o.explain(c.describe(), stoppedWorking)
			if last != "" {
				f.call += fmt.Sprintf(", after the name %q", last)
			}
			r.report.add(falseReject, f)
			r.stop(a, c.name, notWorking)
		}
	}
	return nil
}
