package jail

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

// maxAdmitted bounds link targets and caches together.
const maxAdmitted = 256

var errFull = fault.Because(fault.ErrEscapes,
	"it lies in a package cache, but AdmitCaches has reached the limit of 256 admissions; to allow this, list the cache in ReadOnly")

// markers are the components with which the path of a package cache ends.
var markers = [...][]string{
	{"go", "pkg", "mod"}, {".cargo", "registry"}, {".m2", "repository"}, {".gradle", "caches"},
	{".nuget", "packages"}, {"site-packages"}, {"node_modules"},
}

// markerAt returns the marker with which the first n components end, or "".
func markerAt(n int, isNamed func(i int, name string) bool) string {
	for _, marker := range &markers {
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

// spelledMarker returns the first marker in names that no ".." comes after, or
// "". It serves for a hint: only a real path admits anything.
func spelledMarker(names []string) (marker string) {
	for i, name := range names {
		if name == ".." {
			marker = ""
		} else if marker == "" {
			marker = markerAt(i+1, func(k int, name string) bool { return names[k] == name })
		}
	}
	return marker
}

// cache is a package cache, known by its real path: installers delete and
// recreate them.
type cache struct {
	path, marker string
	id           sys.ID
}

func (c cache) is(other cache) bool {
	return c.path == other.path || c.id.Is(other.id) && strings.EqualFold(c.path, other.path)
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
	case p.links+len(p.caches) >= maxAdmitted:
		return errFull
	default:
		p.caches = append(p.caches, c)
	}
	return nil
}

// inWritable reports whether pl lies where a cloned repository could have put it.
func (l *loader) inWritable(pl place) bool { return slices.ContainsFunc(l.writable, pl.passes) }

// steered reports whether a link in a writable root decides where rt leads.
func (l *loader) steered(rt route) bool {
	return slices.ContainsFunc(rt.via, func(pl place) bool {
		return len(pl.parts) > 0 && pl.end().kind == sys.Symlink && l.inWritable(pl)
	})
}

// addInstructions adds an instruction directory, and reports whether its links
// may admit their targets.
func (l *loader) addInstructions(source, entry string, rt route) bool {
	steered := l.steered(rt)
	if steered && l.survey(&rt.place).root == nil {
		l.unmatched = append(l.unmatched, Unmatched{source, entry, "a link in a writable root leads it outside every root"})
		return false
	}
	l.addReadOnly(source, entry, rt)
	return !steered && !l.inWritable(rt.place) && rt.end().kind == sys.Directory
}

// admitLinks admits the targets of the links in an instruction directory.
func (l *loader) admitLinks(instructions route) {
	path := instructions.path(instructions.last())
	entries, err := os.ReadDir(path)
	if err != nil {
		l.unmatched = append(l.unmatched, Unmatched{"InstructionDirs", path, "it cannot be listed: " + fault.StripPath(err).Error()})
	}
	for _, e := range entries {
		if e.Type()&(fs.ModeSymlink|fs.ModeIrregular) == 0 { // A junction is irregular.
			continue
		}
		link := filepath.Join(path, e.Name())
		if why := l.admitLink(link); why != "" {
			l.unmatched = append(l.unmatched, Unmatched{"InstructionDirs", link, why})
		}
	}
}

// admitLink admits the target of link if need be, or says why it may not.
func (l *loader) admitLink(link string) string {
	if pattern := l.deny.match(filepath.Base(link)); pattern != "" {
		return "it is denied by the pattern " + pattern
	}
	rt, err := follow(link)
	if err != nil {
		return err.Error()
	}
	r := newRoot("InstructionDirs", link, rt.place)
	switch at, breadth := l.survey(&rt.place), l.breadth(&rt.place); {
	case rt.end().kind == sys.Missing:
		return "its target " + r.Path + " does not exist"
	case at.root != nil, at.linked:
		return ""
	case rt.end().kind == sys.Special:
		return "its target is neither a directory nor a regular file"
	case breadth != "":
		return "its target is " + breadth
	case l.steered(rt):
		return "it goes through a link in a writable root"
	case at.denied != "":
		return "its target is denied by the pattern " + at.denied
	case l.links == maxAdmitted:
		return "the limit of 256 admissions is reached"
	}
	r.role, r.Relaxes = admitted, "the target of the link "+link
	l.links++
	l.roots = append(l.roots, r)
	l.index(r)
	l.reach(rt.place)
	return ""
}
