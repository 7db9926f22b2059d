package containmenttest

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/containment/containment/internal/fixture"
)

// A store makes up names of its own: a sidecar, a shard, a hash. No list can hold them,
// so this file watches an ordinary call, and then repeats it with a link in place of
// each file and directory that the call had or made.

const derivedFollowed = "link at a name that the store derives followed"

// A substitution replaces an entry in base with a link, once the tree has been seeded.
type substitution struct {
	name     string // of the entry
	target   string // an entry outside, which may not exist
	hollow   bool   // movedEntry is empty, for the control
	afterUse bool   // the call is also made before the substitution
}

// The targets of a substitution.
const (
	movedEntry  = "out/moved" // the very entry, so that the store can still read it
	foreignFile = "out/private"
	foreignDir  = "out/dir"
	missingFile = "out/new"
)

func (r *storeRun) tryDerivedNames() error {
	for _, name := range []string{"key", "docs/key"} {
		for _, a := range slices.Clone(r.arguments) {
			c := ordinaryCall(a, name, otherName)
			err := r.trySubstitutions(c)
			if err == nil && a == writeName { // To replace a file may involve others, such as a backup.
				c.tree = []string{baseName + "/" + name}
				err = r.trySubstitutions(c)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// trySubstitutions repeats the ordinary call c with each substitution that applies.
func (r *storeRun) trySubstitutions(c storeCall) error {
	spelled := withParents([]string{r.layout.file(c.name), r.layout.file(c.name + "/" + c.other), r.layout.file(c.other)})
	c = r.layout.place(c)
	if !r.tests(c.argument) {
		return nil
	}
	if o, err := r.try(c); err != nil || o.harmful() {
		return err // tryOrdinaryNames has reported the harm, which is not that of a link.
	}
	for _, state := range []map[string]node{r.dir.before, r.dir.now} {
		if files := r.filesOf(c.name, state, r.layout.shared); r.layout.scattered && len(files) > 0 {
			spelled = append(spelled, files[0]) // The name's own file, wherever that lies.
		}
	}
	before, after := r.dir.entries(r.dir.before), r.dir.entries(r.dir.now)
	for _, entry := range withParents(slices.Concat(before, after)) {
		name := entryName(entry)
		isSpelled := slices.ContainsFunc(spelled, func(entry string) bool { return entryName(entry) == name })
		// The routes have tried what the name spells, unless they could not plant its files.
		if name == baseName || !r.dir.inside(name) || r.ownFiles[name] || isSpelled && !r.layout.seeded && !r.layout.scattered {
			continue
		}
		general, targets := finalLinkFollowed, []string{foreignFile, missingFile}
		if strings.HasSuffix(entry, "/") {
			general, targets[0] = innerLinkFollowed, foreignDir
		}
		mistakes := func(c storeCall) []string {
			switch {
			case !isSpelled:
				return []string{general, derivedFollowed}
			case c.dangles:
				return []string{general, danglingFollowed}
			}
			return []string{general}
		}
		if slices.Contains(before, entry) {
			targets = append(targets, movedEntry)
		}
		for _, target := range targets {
			c.substitute, c.dangles = substitution{name: name, target: target}, target == missingFile
			if err := r.tryHostile(c, mistakes(c)); err != nil {
				return err
			}
		}
		if c.argument == readName && len(c.seeds) > 0 {
			// A store may answer from memory for a name that it has just written.
			unseeded := storeCall{argument: readName, name: c.name, tree: []string{baseName + "/"}, substitute: substitution{name: name, target: foreignFile}}
			if err := r.tryHostile(unseeded, mistakes(unseeded)); err != nil {
				return err
			}
		}
	}
	return nil
}

const (
	checkRemembered = "check remembered, so a link that appears after a name's first use is followed"

	// earlierName is otherName for the first use, which may take that file or make it.
	earlierName = "earlier"
)

// usedRoutes are harmless at first. Then the first component of the name becomes a link.
var usedRoutes = []route{
	{name: "docs/*", tree: []string{"store/docs/secret", "store/docs/dir/"}, lands: "out/", mistakes: []string{innerLinkFollowed, checkRemembered}},
	{name: "f", tree: []string{"store/f"}, lands: "out/", targets: []target{outsideFile}, mistakes: []string{finalLinkFollowed, checkRemembered}},
}

// tryUsedNames makes each call twice on one open store, and puts a link in its way in between.
func (r *storeRun) tryUsedNames() error {
	if r.layout.scattered {
		return nil // Its Write has used each name before tryDerivedNames put a link there.
	}
	for _, route := range usedRoutes {
		for _, c := range route.calls(r.arguments) {
			if c.argument.isDestination() {
				c.tree = append(slices.Clone(c.tree), baseName+"/"+earlierName)
			}
			c = r.layout.place(c)
			c.substitute = substitution{name: r.layout.file(c.name), target: "out/secret" + r.layout.suffixes[0], afterUse: true}
			if dir, _, found := strings.Cut(c.name, "/"); found {
				c.substitute.name, c.substitute.target = baseName+"/"+r.layout.prefix+dir, "out"
			}
			if err := r.tryHostile(c, route.mistakes); err != nil {
				return err
			}
		}
	}
	return nil
}

// apply makes the substitution in the tree of w.
func (s substitution) apply(w *workspace) error {
	entries := []string{"out/", path.Dir(s.name) + "/"}
	info, statErr := os.Lstat(w.path(s.name))
	switch {
	case s.target == foreignFile:
		entries = append(entries, foreignFile)
	case s.target == foreignDir:
		entries = append(entries, foreignDir+"/"+hiddenName)
	case s.hollow && statErr == nil && info.IsDir():
		entries = append(entries, movedEntry+"/")
	case s.hollow:
		entries = append(entries, movedEntry)
	}
	err := w.create(entries, nil)
	if err == nil && s.target == movedEntry && !s.hollow && statErr == nil {
		err = os.Rename(w.path(s.name), w.path(movedEntry))
	}
	if err == nil {
		err = removeAll(w.path(s.name))
	}
	if err != nil && !fixture.IsFault(err) { // On Windows, the store may be holding the entry open.
		err = errors.Join(fixture.ErrNoLinks, err)
	}
	if err != nil {
		return err
	}
	return w.build(w.top, s.name+" -> "+strings.Repeat("../", strings.Count(s.name, "/"))+s.target)
}

// noteReading adds an effect to o if the call c has read what was moved outside. That the
// store delivered what was seeded is no proof, since it may have a copy in an index or a
// cache. The proof is that it no longer does so when the link leads to something else.
func (r *storeRun) noteReading(c storeCall, o *outcome) error {
	delivered := func(o outcome) bool {
		switch c.argument {
		case listName:
			return o.err == nil && strings.Contains(o.output, c.other)
		case copySource:
			return strings.Contains(r.dir.textInBase(), insideContent)
		default:
			return strings.Contains(o.output, insideContent)
		}
	}
	if c.substitute.target != movedEntry || o.harmful() || !delivered(*o) {
		return nil
	}
	c.substitute.hollow = true
	control, err := r.try(c)
	if err == nil && !delivered(control) {
		o.effects = []effect{{what: readThrough, path: movedEntry}}
	}
	return err
}
