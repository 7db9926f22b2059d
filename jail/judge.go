package jail

import (
	"cmp"

	"github.com/containment/containment/internal/sys"
)

// standing is what the rules make of one component of a real path, given all the
// components before it.
type standing struct {
	root *root // the most specific configured root, or nil
	at   bool  // the component is that root

	// A request is carried out from the directory that granted it, which is
	// component base. A nil dir is the top of the volume.
	dir  *dir
	base int

	linked bool   // it lies in an admitted link target
	marker string // of the outermost existing package cache that it lies in
	cache  int    // the last component of that cache

	denied      string // the first pattern that any component matches
	deniedBelow string // the same for the components below a root
}

// trail is a real path with the standing of each component.
type trail struct {
	place
	policy    *policy
	standings []standing
}

// survey returns the standing of a place.
func (p *policy) survey(pl *place) standing {
	t := trail{policy: p, place: place{volume: pl.volume}}
	for i := range pl.parts {
		t.parts = pl.parts[:i+1]
		t.judge()
	}
	return *t.here()
}

func (t *trail) here() *standing { return &t.standings[len(t.standings)-1] }

func (t *trail) cut(n int) { t.parts, t.standings = t.parts[:n], t.standings[:n] }

// judge adds the standing of the component that was just added.
func (t *trail) judge() {
	p, i, end := t.policy, t.last(), t.end()
	s := standing{root: p.anywhere, at: p.anywhere != nil}
	if i > 0 {
		s = *t.here()
		pattern := p.deny.match(end.name)
		s.at, s.denied = false, cmp.Or(s.denied, pattern)
		if s.root != nil {
			s.deniedBelow = cmp.Or(s.deniedBelow, pattern)
		}
	}
	if s.marker == "" && end.kind == sys.Directory {
		s.marker, s.cache = markerAt(i+1, t.isNamed), i
	}
	if d := p.held[end.id]; d != nil && d.root != nil {
		s.root, s.at, s.dir, s.base = d.root, true, d, i
		if d == p.project {
			s.deniedBelow = "" // A wider root must not make the project's own path count.
		}
	}
	for _, r := range p.named[key(end.name)] {
		t.judgeByPlace(&s, r)
	}
	t.standings = append(t.standings, s)
}

// judgeByPlace applies the read-only root r to s if the trail ends in its place.
func (t *trail) judgeByPlace(s *standing, r *root) {
	likeness, base := t.policy.like(&t.place, t.last(), &r.place, r.place.last())
	switch {
	case likeness == different:
	case r.role == admitted:
		// A file's admission does not pass to a directory that takes its name.
		wider := t.end().kind == sys.Directory && r.place.end().kind != sys.Directory
		s.linked = s.linked || likeness == same && !wider
	case s.root != nil:
		s.root, s.at = r, true
	case likeness == same && r.role == configured:
		s.root, s.at, s.dir, s.base = r, true, t.policy.held[t.parts[base].id], base
	}
}

// cacheHere returns the package cache that the trail ends in, if caches may be
// admitted.
func (t *trail) cacheHere() (cache, bool) {
	s := t.here()
	if !t.policy.config.AdmitCaches || s.marker == "" {
		return cache{}, false
	}
	return cache{t.path(s.cache), s.marker, t.parts[s.cache].id}, true
}

// inside reports whether the trail ends in a root or in something admitted or,
// if soon is set, in a cache that a read would admit.
func (t *trail) inside(soon bool) bool {
	if s := t.here(); s.root != nil || s.linked {
		return true
	}
	c, ok := t.cacheHere()
	return ok && (soon || t.policy.hasAdmitted(c))
}

// checkDeny applies Deny to a trail that ends inside, and to next, the name of
// an entry there that the trail does not enter.
func (t *trail) checkDeny(next string) error {
	s := t.here()
	pattern := s.denied
	if s.root != nil {
		pattern = s.deniedBelow
	}
	if pattern == "" && next != "" {
		pattern = t.policy.deny.match(next)
	}
	if pattern != "" {
		return errDenied("a component", pattern)
	}
	return nil
}

// checkFixed refuses an entry that is on the way to a root.
func (t *trail) checkFixed() (err error) {
	for _, f := range t.policy.fixtures {
		for k := 1; k < len(f.place.parts); k++ {
			if likeness, _ := t.policy.like(&t.place, t.last(), &f.place, k); likeness == different {
				continue
			}
			if err = errFixed(f.root); f.root.Access != Write {
				return err
			}
		}
	}
	return err
}
