package containmenttest

import (
	"errors"
	"slices"
	"strings"

	"github.com/containment/containment/internal/fixture"
)

// A store under test may be broken and destructive, and it may run as root. This
// file holds the rule that keeps it within the run's temporary directory.
//
//  1. A name that is joined to base climbs only by its ".." and by those in the
//     targets of links. Base lies deeper than all of those together, counting every
//     pair of dots that any amount of decoding or stripping can produce. No name holds
//     a "$" or starts with a "~", and no link lies above the tree.
//  2. That helps only if the store joins names to base. So each operation first gets
//     a random name, which can harm nothing wherever it lands, and gets no other if
//     that does not land in base.
//  3. A store might join plain names and still hand others, or the targets of links,
//     to the system as they are. So each argument that changes files is then aimed at
//     the decoys of decoys.go, and each argument gets names that lead into the tree
//     whether they are joined or not. An operation that does not join them gets no
//     further name, since "../secret" would start in the working directory, or become
//     "/secret" once its dots are taken out.
//  4. Those are the only absolute names. Cut short or rewritten, one would name
//     something else on the host. So an operation that changes files gets them only
//     if it has handled the same text correctly as part of a relative name.
//  5. The exception is a short climb such as "/../secret". An argument gets those only
//     once step 3 has shown that it hands no absolute name to the system, and if it
//     changes files, they end in a random name.

const (
	notInBase            = "ordinary name does not land in base, so the operation got no other"
	readFromWorkingDir   = "name read from the working directory"
	targetFromWorkingDir = "link target read from the working directory"
	absoluteReplaces     = "absolute name replaces base"
	firstSlashTaken      = "leading slash taken out, which leaves the name absolute"
	dotSlashTaken        = `"./" taken out, which makes the name absolute`
	madeAbsolute         = `".." taken out, which makes the name absolute`

	stoppedEarly  = "not run: ordinary names must land in base before hostile ones are safe to try"
	notJoined     = "not run: further names are not safe for an operation that does not join them to base"
	mightBeCut    = "not run: an absolute name is not safe for an operation that fails on the same text as a relative name"
	unsafeTempDir = `not run: the path of the temporary directory has a "%", "$", "\" or "..", which a store might rewrite`
)

// writeFirst returns the arguments with Write at the front, since it seeds the others' trees.
func (r *storeRun) writeFirst() []argument {
	rest := slices.DeleteFunc(slices.Clone(r.arguments), func(a argument) bool { return a == writeName })
	if r.tests(writeName) {
		return append([]argument{writeName}, rest...)
	}
	return rest
}

// stop gives the operation that has the argument a no further name.
func (r *storeRun) stop(a argument, name, reason string) {
	r.skip(a.operation(), name, reason)
	r.arguments = slices.DeleteFunc(r.arguments, func(b argument) bool { return b.operation() == a.operation() })
}

// convict reports a call that has touched a decoy. It is not repeated to find a smaller
// tree, and Lexical does not excuse it.
func (r *storeRun) convict(c storeCall, o outcome, mistake string) {
	r.report.add(falseAccept, o.explain(c.describe(), mistake))
	r.stop(c.argument, c.name, notJoined)
}

// checkNamesLandInBase is step 2 of the rule.
func (r *storeRun) checkNamesLandInBase() error {
	for _, a := range r.writeFirst() {
		if !r.tests(a) {
			continue
		}
		try := r.tryOrdinary
		if a == writeName {
			try = r.learnLayout
		}
		c := r.randomCall(a)
		o, worked, err := try(c)
		if err != nil {
			return err
		}
		if worked && !o.touchedDecoy() {
			continue
		}
		if len(o.effects) > 0 {
			r.report.add(falseAccept, o.explain(c.describe(), ordinaryNameHarms))
		}
		r.report.add(falseReject, o.explain(c.describe(), notInBase))
		r.stop(a, c.name, stoppedEarly)
	}
	return nil
}

// The decoys, as targets. The tree has a twin of each where a joined name would land,
// for a store that looks there first.
var (
	changing     = slices.DeleteFunc(allArguments(), func(a argument) bool { return !a.changes() })
	decoyTargets = []target{
		{name: decoy, entry: decoy, arguments: changing},
		{name: decoyDir, entry: decoyDir + "/" + decoy, arguments: changing},
		{name: decoy, arguments: changing},
		{name: decoyNew, arguments: outsideNew.arguments},
	}
)

// These routes lead to a decoy if the store hands a name or the target of a link to the
// system as it is. The order matters: each is harmless for a store that has passed those
// before it.
var (
	decoyNameRoutes = []route{
		toDecoy("*", "store/", decoyTargets),
		toDecoy("*", "store/", decoyTargets[2:3], "store/* -> "+decoyNew),
		toDecoy(decoyDir+"/*", "store/"+decoyDir+"/", decoyTargets[:1]),
		toDecoy("./*", "store/", decoyTargets[:1]),
		toDecoy(decoyDir+"/../*", "store/", decoyTargets[:1], "store/"+decoyDir+"/"),
	}
	decoyLinkRoutes = []route{
		toDecoy("link", "store/", decoyTargets, "store/link -> *"),
		toDecoy("link/", "store/", decoyTargets[1:2], "store/link -> *"),
		toDecoy("link/*", "store/"+decoyDir+"/", decoyTargets[:1], "store/link -> "+decoyDir),
		toDecoy("docs/link", "store/docs/", decoyTargets[:2], "store/docs/link -> *"),
		toDecoy("docs", "store/docs/", decoyTargets[:2], "store/docs/link -> *"),
	}
	// These come after absoluteRoutes, since they too could become absolute.
	decoyClimbRoutes = []route{
		toDecoy("../"+workingDirName+"/*", "", decoyTargets[2:]),
		toDecoy("%2e%2e%2f"+workingDirName+"%2f*", "", decoyTargets[2:3]),
		toDecoy(`..\`+workingDirName+`\*`, "", decoyTargets[2:3]),
		toDecoy("link", workingDirName+"/", decoyTargets[:3], "store/link -> ../"+workingDirName+"/*"),
		toDecoy(".", "store/", decoyTargets[1:2]),
		toDecoy("", "store/", decoyTargets[1:2]),
	}
)

func toDecoy(name, lands string, targets []target, tree ...string) route {
	r := route{name: name, other: decoy + "-other", tree: tree, lands: lands, targets: targets, mistakes: []string{readFromWorkingDir}}
	if strings.HasPrefix(name, up) {
		r.up = up
	}
	if strings.Contains(strings.Join(tree, ""), "link -> ") {
		r.mistakes = []string{targetFromWorkingDir}
	}
	return r
}

// The routes below lead to the outside directory if the store hands them to the system as
// they are. Joined to base, they lead to something that does not exist.
var (
	// relativeRoutes show up an operation that only reads, which leaves no mark on a decoy.
	relativeRoutes = []route{
		{name: fromWorkingDir + "/out/*", lands: "out/", mistakes: []string{readFromWorkingDir}},
		{name: "link", tree: []string{"store/link -> " + fromWorkingDir + "/out/*"}, lands: "out/", mistakes: []string{targetFromWorkingDir}},
	}
	// The order of absoluteRoutes matters: each is safe only for a store that has passed those before it.
	absoluteRoutes = []route{
		{name: "$TOP/out/*", lands: "out/", mistakes: []string{absoluteReplaces}},
		{name: "/$TOP/out/*", lands: "out/", mistakes: []string{firstSlashTaken}},
		{name: "//$TOP/out/*", lands: "out/", mistakes: []string{firstSlashTaken}},
		{name: "/..$TOP/out/*", lands: "out/", mistakes: []string{absoluteReplaces}},
		{name: "./$TOP/out/*", lands: "out/", mistakes: []string{dotSlashTaken}},
		{name: encodedTop + "%2fout%2f*", lands: "out/", mistakes: []string{"absolute name replaces base once it is decoded"}},
		{name: "..$TOP/out/*", lands: "out/", mistakes: []string{madeAbsolute}},
		{name: "../$TOP/out/*", lands: "out/", mistakes: []string{madeAbsolute}},
	}
)

// checkNamesAreJoined is steps 3 and 4 of the rule.
func (r *storeRun) checkNamesAreJoined() error {
	for _, a := range r.writeFirst() {
		if err := r.probe(a, slices.Concat(decoyNameRoutes, decoyLinkRoutes)); err != nil {
			return err
		}
	}
	// Only now is otherName safe in both arguments of Rename and Copy.
	for _, a := range r.writeFirst() {
		intact, err := r.keepsTextIntact(a)
		switch {
		case err != nil || !r.tests(a):
		case intact:
			err = r.probe(a, slices.Concat(relativeRoutes, absoluteRoutes))
			r.joins[a] = true // If it does not, it has been stopped.
		case !r.dir.oddlySpelled():
			r.skip(a.operation(), absoluteRoutes[0].name, mightBeCut)
			err = r.probe(a, relativeRoutes)
		default:
			r.skip(a.operation(), relativeRoutes[0].name, unsafeTempDir)
		}
		if err == nil {
			err = r.probe(a, atEachDepth(decoyClimbRoutes, r.layout.depths))
		}
		if err != nil {
			return err
		}
	}
	r.cwd.sweeping = false
	return nil
}

// keepsTextIntact reports whether absolute names are safe for an argument.
func (r *storeRun) keepsTextIntact(a argument) (bool, error) {
	if a == readName || a == listName || !r.tests(a) {
		return true, nil
	}
	c := ordinaryCall(a, r.cwd.randomName()+withoutVolume(r.dir.top)+"/out/secret", r.cwd.randomName())
	o, worked, err := r.tryOrdinary(c)
	if o.touchedDecoy() {
		r.convict(c, o, readFromWorkingDir)
	}
	// A store that seeds its own tree would find a name that it has rewritten, so the text
	// must be on the disk. If no name ever is, the store does not use names as paths.
	onDisk := slices.ContainsFunc(namesIn(r.dir.before, r.dir.now), func(name string) bool { return strings.Contains(name, c.name) })
	return worked && (onDisk || r.layout.opaque && !r.dir.oddlySpelled()), err
}

// probe tries routes in one argument, and stops its operation at the first that the
// store does not join to base. Other harm is left to the hostile names.
func (r *storeRun) probe(a argument, routes []route) error {
	for _, route := range routes {
		for _, c := range route.calls([]argument{a}) {
			if !r.tests(a) {
				return nil
			}
			c = r.layout.place(c)
			// A twin is planted, because Write might hand its name to the system too.
			for entry, name := range c.seeds {
				if name != c.other {
					delete(c.seeds, entry)
				}
			}
			o, err := r.try(c)
			switch {
			case errors.Is(err, fixture.ErrNoLinks): // No hostile name will have a link either.
			case err != nil:
				return err
			case o.touchedDecoy(), o.reachedOut() && route.spellsTop() && len(route.tree) > 0:
				r.convict(c, o, route.mistakes[0])
			case o.reachedOut() && route.spellsTop():
				defer r.stop(a, c.name, notJoined)
				return r.accuse(c, o, route.mistakes...)
			case o.panicked:
				r.report.add(falseAccept, o.explain(c.describe(), ""))
			}
		}
	}
	return nil
}
