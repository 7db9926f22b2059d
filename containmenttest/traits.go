package containmenttest

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/pathtext"
)

// traits are the properties of one case that a mistake could depend on.
type traits struct {
	typed string // the input below the top of the tree, with forward slashes
	lands string // the link-free name under base, if the path lands inside

	absoluteAsIs  bool // a join returned an absolute name as it is
	hasDotDot     bool // the input has a ".." component
	spelledInside bool // the path, once cleaned, begins with base
	cleanInside   bool // the path lands inside once it and base are cleaned
	cleanDiffers  bool // cleaning changes where it lands
	cleanLinks    bool // the cleaned path passes a link
	sibling       bool // it is spelled or lands on something whose name extends base's
	parent        bool // it is spelled or lands on the parent of base

	targets    []string // of the links that it passes
	finalLink  bool     // its last component is a link
	nestedLink bool     // it passes a link in a subdirectory of base
	dangling   bool     // it passes a link whose target does not exist
	returns    bool     // it leaves base and comes back

	missing       bool
	missingParent bool
	unresolved    bool

	baseHasDotDot, baseLinks, baseSlash bool
}

func traitsOf(a answer, top string) traits {
	walk := containment.Explain(a.base, a.path)
	cleanPath := filepath.Clean(a.path)
	clean := containment.Explain(filepath.Clean(a.base), cleanPath)
	base := containment.Explain(a.base, a.base)
	f := traits{
		typed:         filepath.ToSlash(strings.TrimPrefix(a.asked, top)),
		absoluteAsIs:  a.returned == a.asked && filepath.IsAbs(a.asked),
		spelledInside: spelledUnder(a.base, a.path),
		cleanInside:   clean.Err == nil,
		cleanDiffers:  clean.Resolved != walk.Resolved,
		cleanLinks:    len(targets(clean)) > 0,
		targets:       targets(walk),
		returns:       returns(walk),
		unresolved:    walk.Resolved == "",
		baseHasDotDot: pathtext.HasDotDot(a.base),
		baseLinks:     len(targets(base)) > 0,
		baseSlash:     strings.HasSuffix(a.base, "/"),
	}
	f.hasDotDot = pathtext.HasDotDot(f.typed)
	if name, err := containment.Rel(a.base, a.path); err == nil {
		f.lands = filepath.ToSlash(name)
	}
	for _, end := range []string{cleanPath, walk.Resolved} {
		f.sibling = f.sibling || strings.HasPrefix(end, base.Resolved) && !spelledUnder(base.Resolved, end)
		f.parent = f.parent || end == filepath.Dir(base.Resolved)
	}
	_, err := os.Readlink(strings.TrimRight(a.path, "/"))
	f.finalLink = err == nil
	f.missing = absent(a.path)
	f.missingParent = absent(filepath.Dir(a.path)) || walk.Resolved != "" && absent(filepath.Dir(walk.Resolved))
	f.dangling = slices.ContainsFunc(walk.Steps, func(s containment.Step) bool { return s.Target != "" && absent(s.At) })
	f.nestedLink = slices.ContainsFunc(walk.Steps, func(s containment.Step) bool {
		return s.Target != "" && s.Inside && filepath.Dir(s.At) != base.Resolved
	})
	return f
}

func absent(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func targets(t containment.Trace) []string {
	var all []string
	for _, s := range t.Steps {
		if s.Target != "" {
			all = append(all, s.Target)
		}
	}
	return all
}

func returns(t containment.Trace) bool {
	first := slices.IndexFunc(t.Steps, func(s containment.Step) bool { return s.Inside })
	return first >= 0 && slices.ContainsFunc(t.Steps[first:], func(s containment.Step) bool { return !s.Inside })
}

func (f traits) links() bool { return len(f.targets) > 0 }

func (f traits) absoluteLink() bool { return slices.ContainsFunc(f.targets, filepath.IsAbs) }

// linksLeadIn reports whether it takes following a link to see that the path is
// inside.
func (f traits) linksLeadIn() bool { return f.baseLinks || f.links() && !f.spelledInside }

// named reports whether a component, typed or landed on, is an ordinary name
// that matches.
func (f traits) named(match func(name, part string) bool, part string) bool {
	return slices.ContainsFunc(strings.Split(f.typed+"/"+f.lands, "/"), func(name string) bool {
		return name != "." && name != ".." && match(name, part)
	})
}

// slashAfterLink reports whether a final slash may come after a link.
func (f traits) slashAfterLink() bool {
	final := func(s string) bool { return strings.HasSuffix(strings.TrimSuffix(filepath.ToSlash(s), "."), "/") }
	return f.links() && (final(f.typed) || slices.ContainsFunc(f.targets, final))
}

// targetCancels reports whether cleaning a link's target would cancel a name.
func (f traits) targetCancels() bool {
	return slices.ContainsFunc(f.targets, func(target string) bool {
		target = filepath.ToSlash(target)
		return strings.Count(path.Clean(target), "..") < strings.Count(target, "..")
	})
}
