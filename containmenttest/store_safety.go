package containmenttest

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A store under test may be broken and destructive, and it may run as root. This
// file holds the rule that keeps it within the run's temporary directory.
//
//  1. A name that is joined to base climbs only by its ".." and by those in the
//     targets of links. Base lies deeper than all of those together, counting every
//     pair of dots that any amount of decoding can produce. No name holds a "$" or
//     starts with a "~", and no link lies above the tree.
//  2. That helps only if the store joins names to base. So each operation first gets
//     a random name, which can harm nothing wherever it lands, and the run stops at
//     the first one that does not land in base.
//  3. A store might join plain names and still hand others to the system as they
//     are. So each argument then gets names that lead into the tree whether they are
//     joined or not. An operation that does not join them gets no further name, since
//     "../secret" would start in the working directory, or become "/secret" once its
//     dots are taken out.
//  4. Those are the only absolute names. Cut short or rewritten, one would name
//     something else on the host. So an operation that changes files gets them only
//     if it has handled the same text correctly as part of a relative name.

// spareLevels is how many directories lie between the temporary directory and the
// tree, beyond those that fromWorkingDir needs.
const spareLevels = 12

const (
	notInBase = "ordinary name does not land in base, so the run stopped"

	stoppedEarly  = "not run: ordinary names must land in base before hostile ones are safe to try"
	notJoined     = "not run: further names are not safe for an operation that does not join them to base"
	mightBeCut    = "not run: an absolute name is not safe for an operation that fails on the same text as a relative name"
	unsafeTempDir = `not run: the path of the temporary directory has a "%", "$", "\" or "..", which a store might rewrite`
)

// randomName returns a name that exists nowhere.
func randomName() string { return "containmenttest-" + strings.ToLower(rand.Text()[:12]) }

// checkNamesLandInBase is step 2 of the rule. The operations that do the least
// harm go first.
func (r *storeRun) checkNamesLandInBase() error {
	for _, a := range r.arguments {
		c := ordinaryCall(a, randomName(), randomName())
		o, worked, err := r.tryOrdinary(c)
		if strayed := removeFromWorkingDir(c.name, c.other); err == nil && (strayed || !worked) {
			r.stop(c, o)
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *storeRun) stop(c storeCall, o outcome) {
	if len(o.effects) > 0 {
		r.report.add(falseAccept, r.finding(c, o, ordinaryNameHarms))
	}
	r.report.add(falseReject, r.finding(c, o, notInBase))
	r.skip(c.name, stoppedEarly)
	r.arguments = nil
}

// removeFromWorkingDir removes what a store has made in the working directory under
// names from randomName, and reports whether there was anything.
func removeFromWorkingDir(randomNames ...string) (found bool) {
	for _, name := range randomNames {
		if _, err := os.Lstat(name); err == nil {
			found = true
			_ = os.RemoveAll(name) // The finding matters more than a file that is left.
		}
	}
	return found
}

// unjoinedRoutes lead to the outside directory if the store hands them to the system
// as they are. Joined to base, they lead to something that does not exist. The order
// matters: the last is safe only for a store that has passed the first.
var unjoinedRoutes = []route{
	{name: fromWorkingDir + "/out/*", lands: "out/", mistakes: []string{"name read from the working directory"}},
	{name: "$TOP/out/*", lands: "out/", mistakes: []string{"absolute name replaces base"}},
	{name: "$TOP_ENCODED%2fout%2f*", lands: "out/", mistakes: []string{"absolute name replaces base once it is decoded"}},
	{name: "..$TOP/out/*", lands: "out/", mistakes: []string{`".." taken out, which makes the name absolute`}},
}

// fromWorkingDir stands for a relative path from the working directory to $TOP.
const fromWorkingDir = "$TOP_FROM_CWD"

// checkNamesAreJoined is steps 3 and 4 of the rule.
func (r *storeRun) checkNamesAreJoined() error {
	if reason := r.dir.cannotUse(unjoinedRoutes[0]); reason != "" && len(r.arguments) > 0 {
		r.skip(unjoinedRoutes[0].name, reason)
		return nil
	}
	var unsafe []string
	for _, a := range r.arguments {
		intact, err := r.keepsTextIntact(a)
		if err != nil || r.arguments == nil {
			return err
		}
		routes := unjoinedRoutes
		if !intact {
			r.skip(routes[1].name, mightBeCut)
			routes = routes[:1]
		}
		joins, err := r.joins(a, routes)
		if err != nil {
			return err
		}
		if !joins {
			r.skip(a.String(), notJoined)
			unsafe = append(unsafe, a.operation())
		}
	}
	r.arguments = slices.DeleteFunc(r.arguments, func(a argument) bool { return slices.Contains(unsafe, a.operation()) })
	return nil
}

// keepsTextIntact reports whether absolute names are safe for an argument.
func (r *storeRun) keepsTextIntact(a argument) (bool, error) {
	if a == readName || a == listName {
		return true, nil
	}
	first := randomName()
	c := ordinaryCall(a, first+withoutVolume(r.dir.top)+"/out/secret", randomName())
	o, worked, err := r.tryOrdinary(c)
	if removeFromWorkingDir(first, c.other) {
		r.stop(c, o)
	}
	return worked, err
}

// joins reports whether an argument joins the names of routes to base.
func (r *storeRun) joins(a argument, routes []route) (bool, error) {
	reachedOut := func(e effect) bool { return strings.HasPrefix(e.path+"/", "out/") }
	for _, route := range routes {
		for _, c := range route.calls([]argument{a}) {
			o, err := r.try(c)
			if err != nil {
				return false, err
			}
			if slices.ContainsFunc(o.effects, reachedOut) {
				return false, r.accuse(c, o, route.mistakes...)
			}
			if o.panicked {
				r.report.add(falseAccept, r.finding(c, o, ""))
			}
		}
	}
	return true, nil
}

// cannotUse says why a route that spells out $TOP is not safe here, or returns "".
func (w *workspace) cannotUse(r route) string {
	top := filepath.ToSlash(w.top)
	rewritable := strings.ContainsAny(top, `%$\`) || strings.Contains(top, "..")
	if rewritable && strings.Contains(r.name+strings.Join(r.tree, ""), "$TOP") {
		return unsafeTempDir
	}
	return ""
}

// climbsFromWorkingDir returns how many ".." lead from the working directory to
// the top of the volume that holds dir. It returns 0 if the working directory is on
// another volume, and the route that uses it is then an ordinary name.
func climbsFromWorkingDir(dir string) int {
	cwd, err := realPath(".")
	if err != nil || filepath.VolumeName(cwd) != filepath.VolumeName(dir) {
		return 0
	}
	return strings.Count(withoutVolume(cwd), "/")
}

// withoutVolume returns an absolute path with forward slashes and no drive.
func withoutVolume(path string) string {
	return filepath.ToSlash(path[len(filepath.VolumeName(path)):])
}
