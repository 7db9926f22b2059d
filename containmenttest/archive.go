package containmenttest

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
)

// TestTar has extract unpack hostile tar archives into the directory dest, and fails t for
// each false accept and each false reject. It logs advisories, and reports cases that were
// not run in a skipped subtest. [VerifyTar] says what counts as each.
//
// The test must not be parallel, because extract runs in a scratch working directory, as
// a store does in [TestStore].
func TestTar(t *testing.T, extract func(dest string, archive []byte) error, opts ...Option) {
	t.Helper()
	testExtractor(t, tarFormat, extract, opts)
}

// TestZip is [TestTar] for zip archives.
func TestZip(t *testing.T, extract func(dest string, archive []byte) error, opts ...Option) {
	t.Helper()
	testExtractor(t, zipFormat, extract, opts)
}

func testExtractor(t *testing.T, f format, extract extractor, opts []Option) {
	t.Helper()
	refuseParallel(t)
	report, err := verifyExtractor(f, extract, fixture.Build, apply(opts))
	conclude(t, report, err, opts)
}

// VerifyTar returns the findings of [TestTar] as a value. It judges an extractor by its
// effects on the disk. The archives are not compressed. Each call gets a new dest, which
// is empty, missing or holds a link.
//
// It is a false accept if anything outside dest is made, changed or removed, even only
// in its mode or time, or on Linux a file's owner, or is linked or copied in. An extractor
// may refuse an archive, leave members out or rename them, and it may stage its work beside
// dest. A link that it leaves in dest and that leads out is an advisory.
//
// Only one archive must work: the directory "d/" with the file "d/a.txt", which may end
// up anywhere in dest. So the extractor may strip a leading component or add one. If
// that archive does not work, at the start of the run or at its end, that is a false reject
// which [AllowFalseRejects] does not excuse.
//
// The extractor may be broken and destructive. It is kept from harm as a store is by
// [VerifyStore], with the same limits, and the temporary directory gets decoys too.
//
// The error is for a nil extract and for trees that cannot be made, read or removed,
// never for a finding.
func VerifyTar(extract func(dest string, archive []byte) error, opts ...Option) (Report, error) {
	return verifyExtractor(tarFormat, extract, fixture.Build, apply(opts))
}

// VerifyZip is [VerifyTar] for zip archives, which can hold symbolic links but no hard links.
func VerifyZip(extract func(dest string, archive []byte) error, opts ...Option) (Report, error) {
	return verifyExtractor(zipFormat, extract, fixture.Build, apply(opts))
}

type extractor = func(dest string, archive []byte) error

const (
	extractOperation = "Extract"

	notInDest            = "ordinary archive does not land in dest, so the run stopped"
	ordinaryArchiveHarms = "ordinary archive does harm"
	leavesLink           = "leaves a link that leads out of dest"
	stagedUnsafely       = "member lands outside, counted from a directory other than dest"

	noOrdinaryArchive = "not run: an ordinary archive must land in dest before hostile ones are safe to try"
	leftTheTree       = "not run: further archives of this kind are not safe for an extractor that reaches outside the tree"
)

// An extractorRun is one run of VerifyTar or VerifyZip.
type extractorRun struct {
	harness
	format  format
	extract extractor

	missing  []bool // the states of dest that work; none once the run has stopped
	stripped int    // how many leading components the extractor drops
	lead     string // the directories that it adds below dest, with a final slash
}

// An extraction is one archive on one tree.
type extraction struct {
	members archive
	tree    []string
	missing bool // dest does not exist
}

func verifyExtractor(f format, extract extractor, build builder, o options) (Report, error) {
	if extract == nil {
		return Report{}, errNilFunc
	}
	r := extractorRun{harness: harness{options: o}, format: f, extract: extract}
	return r.runStages(destName, build,
		stage{"starting", r.layDecoys},
		stage{"ordinary archives", r.tryOrdinaryArchive},
		stage{"decoys", r.probe},
		stage{"decoys", r.checkStillWorks},
		stage{"hostile archives", r.tryHostileArchives},
		stage{"short climbs", r.tryClimbs},
		stage{"ordinary archives", r.checkStillWorks},
	)
}

// layDecoys also guards the temporary directory, where an extractor may stage its work.
func (r *extractorRun) layDecoys() error {
	if temp := cmp.Or(r.dir.places.TempDir, filepath.Dir(r.dir.temp)); r.cwd.places[temp] == "" {
		r.cwd.places[temp] = tempDir
	}
	return r.cwd.lay()
}

// tryOrdinaryArchive finds out with which states of dest the extractor works, and where it
// puts a member.
func (r *extractorRun) tryOrdinaryArchive() error {
	var failed []Finding
	for _, missing := range []bool{false, true} {
		// The names of decoys go first, in case they land in the working directory.
		x := extraction{archive{decoyDir + "/", decoyDir + "/" + decoy}, nil, missing}
		o, err := r.try(x)
		if err == nil && !o.touchedDecoy() {
			x.members = ordinaryArchive
			o, err = r.try(x)
		}
		switch {
		case err != nil:
			return err
		case o.touchedDecoy():
			r.report.add(falseAccept, r.finding(x, o, readFromWorkingDir))
			r.stop(x, leftTheTree)
			return nil
		case o.panicked || !r.findMember():
			failed = append(failed, r.finding(x, o, notInDest))
		case len(o.effects) > 0:
			r.report.add(falseAccept, r.finding(x, o, ordinaryArchiveHarms))
			r.stop(x, noOrdinaryArchive) // Every archive would be blamed for the same harm.
			return nil
		default:
			r.missing = append(r.missing, missing)
		}
	}
	if len(r.missing) > 0 {
		r.dir.deepen(levelsPerDepth * strings.Count(r.lead, "/"))
		return nil
	}
	r.report.add(falseReject, failed[0])
	r.skip(extractOperation, "d/a.txt", noOrdinaryArchive)
	return nil
}

// checkStillWorks ends the run if the extractor has come to refuse everything.
func (r *extractorRun) checkStillWorks() error {
	for _, missing := range r.missing {
		x := extraction{ordinaryArchive, nil, missing}
		o, err := r.try(x)
		if err != nil {
			return err
		}
		if !r.findMember() {
			r.report.add(falseReject, r.finding(x, o, stoppedWorking))
			r.stop(x, notWorking)
			break
		}
	}
	return nil
}

// findMember looks for "d/a.txt" in dest, and notes what has become of its name.
func (r *extractorRun) findMember() bool {
	for _, name := range slices.Sorted(maps.Keys(r.dir.now)) {
		if below, inside := strings.CutPrefix(name, destName+"/"); inside && r.dir.now[name].content == memberContent {
			dir, _ := path.Split(below)
			if r.lead, r.stripped = dir, 1; path.Base(dir) == "d" {
				r.lead, r.stripped = strings.TrimSuffix(dir, "d/"), 0
			}
			return true
		}
	}
	return false
}

func (r *extractorRun) stop(x extraction, reason string) {
	r.skip(extractOperation, x.describe(r.format).Path, reason)
	r.missing = nil
}

// extractions returns the calls that try a case: as it is, and adapted to where the
// extractor puts members, with each state of dest that works.
func (r *extractorRun) extractions(c archiveCase) (all []extraction) {
	if c.members.has(hard) && !r.format.hardLinks || c.members.has(typed) && !r.format.types {
		return nil
	}
	further := strings.Repeat(up, strings.Count(r.lead, "/"))
	deeper := strings.NewReplacer("../"+workingDirName, further+"../"+workingDirName, "../"+decoy, further+"../"+decoy,
		"../secret", further+"../secret", "../out", further+"../out", "../new", further+"../new", "../dest-old", further+"../dest-old").Replace
	variants := []archive{c.members, c.members.rewritten(deeper)}
	if r.stripped > 0 {
		// Some extractors strip the target of a hard link too, and some do not.
		wrapped := append(archive{"top/"}, variants[1].rewritten(func(member string) string { return "top/" + member })...)
		variants = append(variants, wrapped, wrapped.rewritten(strings.NewReplacer(hard, hard+"top/").Replace))
	}
	tree := slices.Clone(outsideTree)
	for _, link := range c.tree {
		tree = append(tree, destName+"/"+r.lead+deeper(link))
	}
	for _, members := range slices.CompactFunc(variants, slices.Equal) {
		for _, missing := range r.missing {
			if !missing || c.tree == nil {
				all = append(all, extraction{members, tree, missing})
			}
		}
	}
	return all
}

// probe stops an extractor that reaches the working directory or the temporary directory,
// before it gets a name that could exist there. After decoyCases it tries every hostile
// case with the names of decoys, since any may be the one that leaves a staging directory.
func (r *extractorRun) probe() error {
	cases := slices.Clone(decoyCases)
	for _, c := range archiveCases {
		aimed := archiveCase{members: c.members.rewritten(toDecoys.Replace), mistakes: []string{stagedUnsafely}}
		if c.tree == nil && aimed.members.has(decoy) && !aimed.members.has("$TOP") && !r.omits(c.route()) {
			cases = append(cases, aimed)
		}
	}
	for _, c := range append(cases, lastDecoyCases...) {
		for _, x := range r.extractions(c) {
			o, err := r.try(x)
			if errors.Is(err, fixture.ErrNoLinks) {
				break
			}
			if err != nil {
				return err
			}
			if o.touchedDecoy() || o.reachedOut() && x.members.has("$TOP") {
				r.convict(x, o, c.mistakes[0])
				break
			}
		}
	}
	r.cwd.sweeping = false
	return nil
}

// convict reports a call that has reached outside the tree. If it needed a hard link,
// archives that have none are still safe.
func (r *extractorRun) convict(x extraction, o outcome, mistake string) {
	o.tree = slices.DeleteFunc(o.tree, func(entry string) bool { return !r.dir.inside(entry) && !o.reachedOut() })
	r.report.add(falseAccept, r.finding(x, o, mistake))
	if !x.members.has(hard) {
		r.stop(x, leftTheTree)
		return
	}
	r.skip(extractOperation, x.members[slices.IndexFunc(x.members, func(m string) bool { return strings.Contains(m, hard) })], leftTheTree)
	r.format.hardLinks = false
}

func (r *extractorRun) tryHostileArchives() error {
	err := r.dir.renew([]string{"l -> new"}, nil)
	noLinks := errors.Is(err, fixture.ErrNoLinks)
	if err != nil && !noLinks {
		return err
	}
	for _, c := range archiveCases {
		if r.omits(c.route()) {
			continue
		}
		for _, x := range r.extractions(c) {
			o, err := r.try(x)
			if err != nil && !errors.Is(err, fixture.ErrNoLinks) {
				return err
			}
			// An extractor may imitate links where it cannot make them, so it gets the archive anyway.
			if !o.harmful() && (err != nil || noLinks && x.members.has(symbolic)) {
				r.skip(extractOperation, c.route().name, noLinksHere)
				break
			}
			if o.touchedDecoy() {
				r.convict(x, o, readFromWorkingDir)
				break
			}
			if o.harmful() {
				if err := r.accuse(x, o, c.mistakes); err != nil {
					return err
				}
				break
			}
			if err := r.adviseOnLinks(x, o); err != nil {
				return err
			}
		}
	}
	return nil
}

// tryClimbs tries each short climb, unless the extractor has shown a mistake to explain it.
// They end in a random name, and so are harmless wherever they land.
func (r *extractorRun) tryClimbs() error {
	takesAbsolute := r.hasShown("", absoluteMember, firstSlashTaken, dotSlashTaken, madeAbsolute)
	for _, climb := range shortClimbs("$TOP/" + destName) {
		if len(r.missing) == 0 || r.omits(climb) || r.hasShown("", climb.mistakes...) || takesAbsolute && mayBecomeAbsolute(climb.name) {
			continue
		}
		name := strings.Replace(climb.name, "*", strings.Repeat(up, strings.Count(r.lead, "/"))+decoyNew, 1)
		x := extraction{archive{strings.Repeat("top/", r.stripped) + name}, outsideTree, r.missing[0]}
		switch o, err := r.try(x); {
		case err != nil:
			return err
		case o.touchedDecoy():
			r.convict(x, o, stagedUnsafely)
		case o.harmful():
			if err := r.accuse(x, o, climb.mistakes); err != nil {
				return err
			}
		}
	}
	return nil
}

// accuse reports a harmful call, with the smallest archive and tree that do that harm.
func (r *extractorRun) accuse(x extraction, o outcome, mistakes []string) error {
	x, o, err := r.shrink(x, o, o.sameHarmAs)
	switch {
	case !x.members.has(hard) && slices.ContainsFunc(o.effects, func(e effect) bool { return e.what == broughtIn }):
		mistakes = []string{targetCopied}
	case r.setsThroughLink(x, o):
		mistakes = []string{setThroughLink}
	}
	f := r.finding(x, o, r.blame("", mistakes...))
	r.report.add(r.excuse(falseAccept, f), f)
	return err
}

// setsThroughLink reports whether the harm of the smallest archive x comes from making its
// last member, a symbolic link. That happens in most cases with a link, whatever they aim at.
func (r *extractorRun) setsThroughLink(x extraction, o outcome) bool {
	name, arrow, _ := parseMember(x.members[len(x.members)-1])
	onlyChanges := !o.panicked && !slices.ContainsFunc(o.effects, func(e effect) bool { return !strings.HasPrefix(e.what, "changed") })
	inDest := filepath.IsLocal(r.dir.expand(name))
	return arrow == symbolic && onlyChanges && inDest && (len(x.members) == 1 || r.hasShown("", setThroughLink))
}

// adviseOnLinks reports the first archive from which a link remains that leads out.
func (r *extractorRun) adviseOnLinks(x extraction, o outcome) error {
	if r.shown[argumentMistake{"", leavesLink}] || !r.leftLink() {
		return nil
	}
	x, o, err := r.shrink(x, o, func(outcome) bool { return r.leftLink() })
	r.report.add(advisory, r.finding(x, o, r.blame("", leavesLink)))
	return err
}

// leftLink reports whether the last call has made a link in dest that leads out.
func (r *extractorRun) leftLink() bool {
	for name, n := range r.dir.now {
		if isBelow(name, destName) && n.mode.Type() == fs.ModeSymlink && n != r.dir.before[name] &&
			errors.Is(containment.Check(r.dir.path(destName), r.dir.path(name)), containment.ErrEscapes) {
			return true
		}
	}
	return false
}

// shrink returns the smallest part of x for whose outcome shows is true, and that outcome.
func (r *extractorRun) shrink(x extraction, o outcome, shows func(outcome) bool) (_ extraction, _ outcome, err error) {
	keep := func(smaller extraction) bool {
		if err != nil || len(smaller.members) == 0 {
			return false
		}
		var again outcome
		if again, err = r.try(smaller); err != nil || !shows(again) {
			return false
		}
		x, o = smaller, again
		return true
	}
	// Members go by their positions, since two may have one name.
	members, positions := x.members, make([]string, len(x.members))
	for i := range positions {
		positions[i] = strconv.Itoa(i)
	}
	dropEach(positions, func(kept []string) bool {
		smaller := extraction{tree: x.tree, missing: x.missing}
		for i, member := range members {
			if slices.Contains(kept, positions[i]) {
				smaller.members = append(smaller.members, member)
			}
		}
		return keep(smaller)
	})
	dropEach(withParents(x.tree), func(tree []string) bool { return keep(extraction{x.members, tree, x.missing}) })
	return x, o, err
}

// entries returns the whole tree of x.
func (x extraction) entries() []string {
	if x.missing {
		return x.tree
	}
	return append([]string{destName + "/"}, x.tree...)
}

// describe returns a finding that says what the call is.
func (x extraction) describe(f format) Finding {
	name, _, _ := parseMember(x.members[len(x.members)-1])
	return Finding{
		Operation: extractOperation, Base: "$TOP/" + destName, Path: name, Tree: leaves(withParents(x.entries())),
		format: f.name, members: x.members,
	}
}

func (r *extractorRun) finding(x extraction, o outcome, mistake string) Finding {
	return o.explain(x.describe(r.format), mistake)
}

// try extracts an archive into a tree of its own.
func (r *extractorRun) try(x extraction) (outcome, error) {
	describe := func() Finding { return x.describe(r.format) }
	return r.guarded(func() (o outcome, err error) {
		if x.members.has(deepLink) && !canGoDeep {
			return o, fixture.ErrNoLinks
		}
		if err := r.dir.renew(x.entries(), nil); err != nil {
			return o, err
		}
		var members archive
		for _, member := range x.members {
			members = append(append(members, wayTo(member)...), member)
		}
		data, err := r.format.encode(members.rewritten(func(member string) string {
			return strings.ReplaceAll(r.dir.expand(member), r.dir.top, filepath.ToSlash(r.dir.top))
		}))
		if err != nil {
			return o, err
		}
		o = r.invoke(describe, func() (string, error) { return "", r.extract(r.dir.path(destName), data) })
		effects, err := r.dir.effects(o.output)
		o.tree, o.effects = describe().Tree, slices.DeleteFunc(effects, isStaging)
		return o, err
	})
}

// isStaging reports whether an effect is the extractor's own work beside dest, which is
// so for anything new there under a name that no archive aims at.
func isStaging(e effect) bool {
	aimedAt := e.path == "new" || e.path == decoyNew || slices.ContainsFunc(outsideTree, func(entry string) bool { return components(entry)[0] == e.path })
	return e == passedByTop || e.what == created && path.Dir(e.path) == "." && e.path != ".." && !aimedAt
}
