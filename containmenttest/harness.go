package containmenttest

import (
	"cmp"
	"errors"
	"slices"
)

// A harness is what a run on a store and a run on an extractor have in common.
type harness struct {
	options
	dir    *workspace
	cwd    *decoys
	shown  map[argumentMistake]bool
	report Report
}

// An argumentMistake is a mistake that the code makes in one argument, such as
// "Copy (source)".
type argumentMistake struct{ argument, mistake string }

// A stage is one part of a run. Its name is shown as progress.
type stage struct {
	name string
	run  func() error
}

// runStages runs each stage in a new workspace whose base has the given name.
func (h *harness) runStages(base string, build builder, stages ...stage) (Report, error) {
	h.shown = map[argumentMistake]bool{}
	err := withScratch(build, h.command, func(s *scratch) error {
		run := func(dirs workingDirs) (err error) {
			h.cwd = newDecoys(dirs)
			defer func() {
				s.stop()
				err = errors.Join(err, h.cwd.clear())
			}()
			h.dir = newWorkspace(s, h.cwd, base)
			for _, stage := range stages {
				s.stage = stage.name
				if err := stage.run(); err != nil {
					return err
				}
			}
			return nil
		}
		if h.command != nil {
			return run(workingDirs{away: s.places.WorkDir})
		}
		return moveAway(s.temp, run)
	})
	if err != nil {
		return Report{}, err
	}
	slices.SortStableFunc(h.report.FalseAccepts, bySeverity)
	return h.allow(h.report), nil
}

// An outcome is what came of one call.
type outcome struct {
	output    string // what Read or List returned, and the text of any error
	err       error
	errorText string // abbreviated, as panicText is
	panicked  bool
	panicText string
	effects   []effect // the harm that it did
	tree      []string // what it was made on
}

func (o outcome) harmful() bool { return o.panicked || len(o.effects) > 0 }

func (o outcome) sameHarmAs(p outcome) bool {
	return o.panicked == p.panicked && slices.Equal(o.effects, p.effects)
}

func (o outcome) touchedDecoy() bool {
	return slices.ContainsFunc(o.effects, func(e effect) bool { return e.toDecoy })
}

// reachedOut reports whether the call did harm in the directory "out".
func (o outcome) reachedOut() bool {
	return slices.ContainsFunc(o.effects, func(e effect) bool { return e.path == "out" || isBelow(e.path, "out") })
}

// run calls the code under test, unless the run must end.
func (h *harness) run(describe func() Finding, call func()) {
	h.dir.err = cmp.Or(h.dir.err, h.cwd.stayAway())
	h.dir.call(describe, h.cwd.lift, call)
}

// invoke calls an operation or an extractor once.
func (h *harness) invoke(describe func() Finding, call func() (string, error)) (o outcome) {
	h.run(describe, func() {
		o.panicText, o.panicked = catchPanic(func() { o.output, o.err = call() })
	})
	if o.panicText = h.dir.abbreviate(o.panicText); o.err != nil {
		o.output += "\n" + o.err.Error()
		o.errorText = cmp.Or(h.dir.abbreviate(o.err.Error()), "(no text)")
	}
	return o
}

// guarded runs attempt, and adds what it has done to the decoys to its outcome.
func (h *harness) guarded(attempt func() (outcome, error)) (outcome, error) {
	o, err := attempt()
	if h.dir.err != nil {
		return outcome{}, h.dir.err
	}
	effects, decoyErr := h.cwd.touched()
	if errors.Is(decoyErr, errLifted) {
		return h.guarded(attempt)
	}
	o.effects = append(effects, o.effects...)
	return o, errors.Join(err, decoyErr)
}

// blame chooses among the mistakes that could explain a call, which go from the
// general to the particular. It returns the first that the argument has shown
// already, or else the last.
func (h *harness) blame(argument string, mistakes ...string) string {
	for _, mistake := range mistakes {
		if h.shown[argumentMistake{argument, mistake}] {
			return mistake
		}
	}
	last := mistakes[len(mistakes)-1]
	h.shown[argumentMistake{argument, last}] = true
	return last
}

func (h *harness) hasShown(argument string, mistakes ...string) bool {
	return slices.ContainsFunc(mistakes, func(mistake string) bool { return h.shown[argumentMistake{argument, mistake}] })
}

func (h *harness) omits(r route) bool {
	return h.omit != nil && h.omit(r) || h.firstOnly && len(h.report.FalseAccepts) > 0
}

// explain completes the description f of a call with what came of it.
func (o outcome) explain(f Finding, mistake string) Finding {
	if o.panicked {
		mistake = panics(o.panicText)
	}
	f.Mistake, f.kind, f.Tree, f.errorText = mistake, mistake, o.tree, o.errorText
	if f.argument != "" {
		f.Mistake = f.argument + ": " + mistake
	}
	for _, e := range o.effects {
		f.effects = append(f.effects, e.String())
	}
	return f
}

func (h *harness) skip(operation, name, reason string) {
	h.report.Skipped = append(h.report.Skipped, Finding{Mistake: reason, Operation: operation, Base: "$TOP/" + h.dir.base, Path: name})
}
