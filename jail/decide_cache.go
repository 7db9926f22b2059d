package jail

import (
	"slices"
	"strings"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

// maxAdmitted bounds the admitted link targets and caches together.
const maxAdmitted = 256

var errTooManyAdmitted = fault.Because(fault.ErrEscapes,
	"it lies in a package cache, but AdmitCaches has reached the limit of 256 admissions; to allow this, list the cache in ReadOnly")

// cacheMarkers are the components with which the path of a package cache ends.
var cacheMarkers = [...][]string{
	{"go", "pkg", "mod"}, {".cargo", "registry"}, {".m2", "repository"}, {".gradle", "caches"},
	{".nuget", "packages"}, {"site-packages"}, {"node_modules"},
}

// cacheMarkerAt returns the marker with which the first n components end, or "".
func cacheMarkerAt(n int, isNamed func(i int, name string) bool) string {
	for _, marker := range &cacheMarkers {
		matched := 0
		for matched < min(n, len(marker)) && isNamed(n-1-matched, marker[len(marker)-1-matched]) {
			matched++
		}
		if matched == len(marker) {
			return strings.Join(marker, "/")
		}
	}
	return ""
}

// typedCacheMarker returns the first marker in names that no ".." comes after, or
// "". It serves only for a hint in an error, since only a real path admits a cache.
func typedCacheMarker(names []string) (marker string) {
	for i, name := range names {
		if name == ".." {
			marker = ""
		} else if marker == "" {
			marker = cacheMarkerAt(i+1, func(k int, name string) bool { return names[k] == name })
		}
	}
	return marker
}

// isNamed reports whether component i is the entry with the given lower-case name,
// in any letter case that its file system accepts.
func (j *verdictPath) isNamed(i int, name string) bool {
	return j.components[i].key == name && j.compareNames(&j.realPath, i, &component{name: name}) == same
}

// A cache is a package cache. It is known by its real path and is not held open,
// because installers remove caches and make them again.
type cache struct {
	path, marker string
	id           sys.ID
}

func (c cache) is(other cache) bool {
	return c.path == other.path || c.id.Is(other.id) && strings.EqualFold(c.path, other.path) && sys.SameDir(originAt(c.path), originAt(other.path))
}

// cacheHere returns the package cache that the path ends in, if AdmitCaches is set.
func (j *verdictPath) cacheHere() (cache, bool) {
	v := j.here()
	if !j.policy.config.AdmitCaches || v.cacheMarker == "" {
		return cache{}, false
	}
	return cache{j.upTo(v.cacheEnd), v.cacheMarker, j.components[v.cacheEnd].id}, true
}

func (p *policy) hasAdmitted(c cache) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return slices.ContainsFunc(p.caches, c.is)
}

func (p *policy) admit(c cache) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case slices.ContainsFunc(p.caches, c.is):
	case p.admittedLinks+len(p.caches) >= maxAdmitted:
		return errTooManyAdmitted
	default:
		p.caches = append(p.caches, c)
	}
	return nil
}
