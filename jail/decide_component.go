package jail

import (
	"cmp"
	"slices"
	"strings"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/sys"
)

// A verdict is what the rules make of one component of a real path, given all the
// components before it.
type verdict struct {
	root   *rootRule // the most specific configured root, or nil
	isRoot bool      // the component is that root itself

	inLinkTarget bool   // the component lies in the admitted target of a link
	cacheMarker  string // the kind of the outermost existing package cache above it, or ""
	cacheEnd     int    // the index of that cache's last component

	denied      *denial // the first denial of any component
	deniedBelow *denial // the first denial of a path, or of a component below a root
	temporary   bool    // a component below the root has a name that Put reserves

	// ifKind is set if the component is denied as one kind of entry and not as the other.
	// That matters if it is missing, or if another takes its place.
	ifKind    byKind
	inProject bool

	due     dueSteps  // the steps of Deny that are due in it
	leadsTo *denyRule // a rule that names it as a directory on its way, or nil
	unsure  bool      // due may hold steps that come only from a link or from another spelling
}

// A verdictPath is a real path with a verdict on each component.
type verdictPath struct {
	realPath
	*nameFinder
	verdicts []verdict
}

// verdictOn judges a configured path.
func (in *nameFinder) verdictOn(path *realPath) verdict {
	j := verdictPath{realPath: realPath{volume: path.volume}, nameFinder: in}
	for i, c := range path.components {
		j.components = path.components[:i+1]
		j.addVerdict(c.name)
	}
	return *j.here()
}

func (j *verdictPath) here() *verdict { return &j.verdicts[len(j.verdicts)-1] }

// cut keeps the first n components.
func (j *verdictPath) cut(n int) { j.components, j.verdicts = j.components[:n], j.verdicts[:n] }

// addVerdict applies the rules to the last component. typed is the client's spelling of it.
func (j *verdictPath) addVerdict(typed string) {
	p, i, end := j.policy, j.last(), j.end()
	v := verdict{root: p.anywhere, isRoot: p.anywhere != nil, due: p.deny.atTop}
	if i > 0 {
		v = *j.here()
		denial := j.applyDeny(&v, typed)
		v.isRoot, v.denied = false, cmp.Or(v.denied, denial)
		if v.root != nil || denial != nil && denial.rule != nil && denial.rule.isPath {
			v.deniedBelow = cmp.Or(v.deniedBelow, denial)
		}
	}
	if v.cacheMarker == "" && end.kind == sys.Directory {
		v.cacheMarker, v.cacheEnd = cacheMarkerAt(i+1, j.isNamed), i
	}
	if r := j.rootHere(); r != nil {
		v.root, v.isRoot = r, true
	}
	for _, r := range p.readOnly {
		j.applyReadOnly(&v, r)
	}
	if v.isRoot && v.root == p.project.root && j.endsIn(v.root) == same {
		// Deny ignores the components of the project's own path, even inside another root.
		v.deniedBelow, v.due = nil, p.deny.onlyPaths(v.due)
	}
	if p.deny.inProject != nil && j.endsIn(p.project.root) != different {
		v.inProject, v.due = true, p.deny.inProject.union(v.due)
	}
	v.temporary = !v.isRoot && (v.temporary || j.mayBeTemporary())
	j.verdicts = append(j.verdicts, v)
}

// endsIn compares the last component with the place of r.
func (j *verdictPath) endsIn(r *rootRule) likeness {
	return j.compare(&j.realPath, j.last(), &r.path, r.path.last())
}

// rootHere returns the root whose directory the last component is, or else the
// writable root in whose place it was made, or nil.
func (j *verdictPath) rootHere() *rootRule {
	end := j.end()
	if end.held != nil && end.held.root != nil {
		return end.held.root
	}
	for _, r := range j.policy.writable {
		if end.kind == sys.Directory && j.endsIn(r) == same {
			return r
		}
	}
	return nil
}

// applyReadOnly applies the read-only root r to v if the path ends in its place.
func (j *verdictPath) applyReadOnly(v *verdict, r *rootRule) {
	switch likeness := j.endsIn(r); {
	case likeness == different:
	case r.role == linkTarget:
		// The admission of a file does not pass to a directory that takes its name.
		wider := j.end().kind == sys.Directory && r.path.end().kind != sys.Directory
		v.inLinkTarget = v.inLinkTarget || likeness == same && !wider
	case v.root != nil, likeness == same && r.role == configured:
		// Inside another root r takes access away, so a likely match is enough.
		// Elsewhere r grants access, so the match must be certain.
		v.root, v.isRoot = r, true
	}
}

// applyDeny returns the denial of the last component, or nil. typed is the client's
// spelling of it. On entry v.due holds the steps that are due in the parent, and on
// return those that are due in the component.
func (j *verdictPath) applyDeny(v *verdict, typed string) *denial {
	deny, end := &j.policy.deny, j.end()
	if len(deny.steps) == 0 {
		return nil
	}
	m, what := deny.advance(v.due, typed), "a component"
	if other := j.otherSpelling(v.due, typed, m); other != typed {
		also := deny.advance(v.due, other)
		v.unsure = v.unsure || !slices.Equal(m.due, also.due)
		if m.denies == (byKind{}) && other != end.name {
			what = "another spelling of a component"
		}
		m = deny.either(m, also)
	}
	for _, way := range j.policy.deniedWays[end.id] {
		if j.compare(&j.realPath, j.last(), &way.dir, way.dir.last()) != different {
			m.due = slices.Clone(m.due) // It may be the parent's.
			for _, step := range way.steps {
				deny.take(&m, step, end.name)
			}
			slices.Sort(m.due)
			m.due = slices.Compact(m.due)
		}
	}
	parent := v.ifKind.dir // It may be missing, and was not known to be a directory.
	if v.due, v.leadsTo, v.ifKind = m.due, m.leadsTo, m.denies; m.denies.both() {
		v.ifKind = byKind{}
	}
	switch rule := m.denies.as(end.kind == sys.Directory); {
	case parent != nil:
		return &denial{"a component", parent}
	case rule != nil && (end.kind != sys.Missing || m.denies.both()):
		return &denial{what, rule}
	case end.unlisted:
		return &denial{}
	}
	return nil
}

// otherSpelling returns the name that the last component has in its directory, or
// may get there if it is made: on FAT, creating ".env." makes ".env". m is the match
// of the name as it was typed.
func (j *verdictPath) otherSpelling(due dueSteps, typed string, m denyMatch) string {
	plain, dir := withoutIgnored(typed), j.last()-1
	if j.end().kind != sys.Missing || plain == typed || m.denies.both() || slices.Contains(j.policy.deny.exceptions, typed) {
		return j.end().name
	}
	also := j.policy.deny.advance(due, plain)
	if (also.denies != byKind{} || !slices.Equal(also.due, m.due)) && j.mayHaveAliases(&j.realPath, dir) && !j.findsOnly(&j.realPath, dir, plain, typed) {
		return plain
	}
	return typed
}

// mayBeTemporary reports whether the last component could name the temporary file of
// a Put. That file can appear at any moment, so its short names are refused by their
// form: "CONTAI~1.TMP" everywhere, and "CO1F3A~1.TMP" or Samba's "_7K2QX~B.TMP",
// which look like ordinary names, only where there may be short names.
func (j *verdictPath) mayBeTemporary() bool {
	switch c := j.end(); {
	case c.unlisted && len(c.name) >= len(confine.TempName()):
		return true
	case !strings.HasSuffix(c.key, ".tmp"):
		return false
	case !looksShort(c.name):
		return confine.IsTemporary(c.key)
	case strings.HasPrefix(c.key, "co"), strings.HasPrefix(c.key, "_"):
		return strings.HasPrefix(c.key, "contai~") || j.mayHaveAliases(&j.realPath, j.last()-1)
	}
	return false
}

// denied returns the denial that applies to a path which ends inside the jail.
func (j *verdictPath) denied() error {
	if v := j.here(); v.root != nil {
		return v.deniedBelow.err()
	}
	return j.here().denied.err()
}

// refusalAs returns the refusal of an entry of the given kind, or nil.
func (k byKind) refusalAs(isDir bool) error {
	if rule := k.as(isDir); rule != nil {
		return rule.refuse("a component matches")
	}
	return nil
}

// inside reports whether the path ends in a root or in something admitted. For a
// read, a cache that the read would admit counts too.
func (j *verdictPath) inside(reading bool) bool {
	if v := j.here(); v.root != nil || v.inLinkTarget {
		return true
	}
	c, ok := j.cacheHere()
	return ok && (reading || j.policy.hasAdmitted(c))
}

// rootsBehind returns the roots that are reached through the last component.
func (j *verdictPath) rootsBehind() (roots []*rootRule) {
	for i := range j.policy.protected {
		protected := &j.policy.protected[i]
		for k := 1; k < len(protected.path.components); k++ {
			if j.compare(&j.realPath, j.last(), &protected.path, k) != different {
				roots = append(roots, protected.root)
			}
		}
	}
	return roots
}
