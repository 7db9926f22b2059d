package jail

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// part is one component of a real path. On Windows, its name is the long one.
type part struct {
	name string
	id   sys.ID
	kind sys.Kind
}

// place is a real path, from the top of its volume down. A read-only root is
// known by its place as well as by its identity, since an editor replaces a file
// and a build deletes and recreates a directory.
type place struct {
	volume string
	parts  []part
}

func (pl *place) last() int { return len(pl.parts) - 1 }

func (pl *place) end() part { return pl.parts[pl.last()] }

// name returns the components after from, up to and including to.
func (pl *place) name(from, to int) string {
	var b strings.Builder
	for i, p := range pl.parts[from+1 : to+1] {
		if i > 0 {
			b.WriteByte(os.PathSeparator)
		}
		b.WriteString(p.name)
	}
	return b.String()
}

func (pl *place) path(to int) string { return pl.volume + string(os.PathSeparator) + pl.name(0, to) }

// add appends a component.
func (pl *place) add(name string, info sys.Info) {
	if len(pl.parts) > 0 && info.Kind != sys.Missing {
		name = pl.longName(name)
	}
	pl.parts = append(pl.parts, part{name, info.ID, info.Kind})
}

func (pl *place) passes(id sys.ID) bool {
	return slices.ContainsFunc(pl.parts, func(p part) bool { return p.id.Is(id) })
}

func placeOf(w *walk.Position) place {
	pl := place{volume: filepath.VolumeName(w.Abs())}
	for _, l := range w.Levels() {
		pl.add(l.Name, l.Info)
	}
	return pl
}

// likeness says whether two spellings are one entry. A rule that protects takes
// maybe for yes, and a rule that grants takes it for no.
type likeness uint8

const (
	different likeness = iota
	maybe
	same
)

// like compares component i of pl with component k of other: by their names,
// back to a directory that is held or to the top. It returns the index of that
// in pl.
func (p *policy) like(pl *place, i int, other *place, k int) (likeness, int) {
	switch got, want := pl.parts[i], other.parts[k]; {
	case got.id == want.id && p.held[got.id] != nil:
		return same, i
	case i == 0 && k == 0 && (got.id.Is(want.id) || strings.EqualFold(pl.volume, other.volume)):
		return same, 0
	case i == 0 || k == 0 || key(got.name) != key(want.name):
		return different, 0
	}
	// The parents come first, so that no other directory costs a lookup.
	parents, base := p.like(pl, i-1, other, k-1)
	if parents == different {
		return different, 0
	}
	return min(parents, pl.likeName(i, other.parts[k])), base
}

// isNamed reports whether component i is the entry name, in any letter case that
// its file system accepts.
func (pl *place) isNamed(i int, name string) bool {
	return strings.EqualFold(pl.parts[i].name, name) && pl.likeName(i, part{name: name}) == same
}

// likeName reports whether want's name, which has the same key, would find
// component i in its directory.
func (pl *place) likeName(i int, want part) likeness {
	name := pl.parts[i].name
	if name == want.name {
		return same
	}
	var c sys.Cursor
	dir := pl.path(i - 1)
	c.Start(sys.At(dir, dir))
	defer c.Close()
	// want is looked up twice, so that replacing it cannot make one file seem two.
	before, _ := c.Lookup(want.name)
	got, _ := c.Lookup(name)
	after, _ := c.Lookup(want.name)
	switch {
	case got.ID.Is(before.ID):
		return same
	case want.kind != sys.Missing && after.ID.Is(before.ID):
		return different
	}
	return maybe
}
