package jail

import (
	"cmp"
	"strings"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/sys"
)

// A verdict is what the rules make of one component of a real path, given all the
// components before it.
type verdict struct {
	root   *root // the most specific configured root, or nil
	isRoot bool  // the component is that root itself

	inLinkTarget bool   // it lies in the admitted target of a link
	cacheMarker  string // names the outermost existing package cache that it lies in
	cacheEnd     int    // the index of that cache's last component

	denied      *denial // the first denial of any component
	deniedBelow *denial // the first denial of a component below a root
	temporary   bool    // a component below the root has a name that Put reserves
}

// A judgedPath is a real path with a verdict on each component.
type judgedPath struct {
	realPath
	*inspector
	verdicts []verdict
}

// verdictOn judges a configured path.
func (in *inspector) verdictOn(path *realPath) verdict {
	j := judgedPath{realPath: realPath{volume: path.volume}, inspector: in}
	for i, c := range path.components {
		j.components = path.components[:i+1]
		j.judge(c.name)
	}
	return *j.here()
}

func (j *judgedPath) here() *verdict { return &j.verdicts[len(j.verdicts)-1] }

// cut keeps the first n components.
func (j *judgedPath) cut(n int) { j.components, j.verdicts = j.components[:n], j.verdicts[:n] }

// judge adds the verdict on the last component, which was spelled typed.
func (j *judgedPath) judge(typed string) {
	p, i, end := j.policy, j.last(), j.end()
	v := verdict{root: p.anywhere, isRoot: p.anywhere != nil}
	if i > 0 {
		v = *j.here()
		denial := j.denial(typed)
		v.isRoot, v.denied = false, cmp.Or(v.denied, denial)
		if v.root != nil {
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
		v.deniedBelow = nil // A wider root must not make the project's own path count.
	}
	v.temporary = !v.isRoot && (v.temporary || j.mayBeTemporary())
	j.verdicts = append(j.verdicts, v)
}

// endsIn compares the last component with the place of r.
func (j *judgedPath) endsIn(r *root) likeness {
	return j.compare(&j.realPath, j.last(), &r.path, r.path.last())
}

// rootHere returns the root whose directory the last component is, or else the
// writable root in whose place it was made, or nil.
func (j *judgedPath) rootHere() *root {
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
func (j *judgedPath) applyReadOnly(v *verdict, r *root) {
	switch likeness := j.endsIn(r); {
	case likeness == different:
	case r.role == linkTarget:
		// The admission of a file does not pass to a directory that takes its name.
		wider := j.end().kind == sys.Directory && r.path.end().kind != sys.Directory
		v.inLinkTarget = v.inLinkTarget || likeness == same && !wider
	case v.root != nil, likeness == same && r.role == configured:
		// Inside another root, r takes access away. Elsewhere it grants access.
		v.root, v.isRoot = r, true
	}
}

// denial applies Deny to the last component, which was spelled typed.
func (j *judgedPath) denial(typed string) *denial {
	deny, end := &j.policy.deny, j.end()
	if len(deny.patterns) == 0 {
		return nil
	}
	pattern := deny.match(typed)
	if pattern == "" && end.name != typed {
		pattern = deny.match(end.name)
	}
	switch {
	case pattern != "":
		return &denial{"a component", pattern}
	case end.unlisted:
		return &denial{}
	case end.kind == sys.Missing && deny.firstPattern(typed) == "":
		// On FAT, creating ".env." makes ".env".
		plain := withoutIgnored(typed)
		if pattern := deny.match(plain); pattern != "" && j.mayHaveAliases(&j.realPath, j.last()-1) && !j.findsOnly(&j.realPath, j.last()-1, plain, typed) {
			return &denial{"another spelling of a component", pattern}
		}
	}
	return nil
}

// mayBeTemporary reports whether the last component could name the temporary file of
// a Put. That file can appear at any moment, so its short names are refused by their
// form: "CONTAI~1.TMP" everywhere, and "CO1F3A~1.TMP" or Samba's "_7K2QX~B.TMP",
// which look like ordinary names, only where there may be short names.
func (j *judgedPath) mayBeTemporary() bool {
	switch c := j.end(); {
	case c.unlisted && len(c.name) >= len(confine.TempName()):
		return true
	case !strings.HasSuffix(c.key, ".tmp"):
		return false
	case !looksShort(c.name):
		return confine.IsTempName(c.key)
	case strings.HasPrefix(c.key, "co"), strings.HasPrefix(c.key, "_"):
		return strings.HasPrefix(c.key, "contai~") || j.mayHaveAliases(&j.realPath, j.last()-1)
	}
	return false
}

// denied returns the denial that applies to a path which ends inside the jail.
func (j *judgedPath) denied() error {
	if v := j.here(); v.root != nil {
		return v.deniedBelow.err()
	}
	return j.here().denied.err()
}

// inside reports whether the path ends in a root or in something admitted. For a
// read, a cache that the read would admit counts too.
func (j *judgedPath) inside(reading bool) bool {
	if v := j.here(); v.root != nil || v.inLinkTarget {
		return true
	}
	c, ok := j.cacheHere()
	return ok && (reading || j.policy.hasAdmitted(c))
}

// rootsBehind returns the roots that are reached through the last component.
func (j *judgedPath) rootsBehind() (roots []*root) {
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
