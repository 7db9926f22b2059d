package jail

import (
	"cmp"
	"os"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/sys"
)

// A realPath is a path without links, from the top of its volume down. Its first
// component is the top, and has no name. Its last components may be missing.
type realPath struct {
	volume     string
	components []component
}

type component struct {
	name string
	key  string // spellingKey(name)
	id   sys.ID
	kind sys.Kind
	held *heldDir // the jail's open directory, if the component is one

	// unlisted is set if name may be another spelling of an entry, and the file
	// system cannot say of which one.
	unlisted bool

	aliases aliasing // what mayHaveAliases has found for the names below it
}

type aliasing uint8

const (
	notAsked aliasing = iota
	possible
	impossible
)

func (p *realPath) last() int { return len(p.components) - 1 }

func (p *realPath) end() *component { return &p.components[p.last()] }

// between returns the components after from, up to and including to.
func (p *realPath) between(from, to int) string {
	var b strings.Builder
	for i := from + 1; i <= to; i++ {
		if i > from+1 {
			b.WriteByte(os.PathSeparator)
		}
		b.WriteString(p.components[i].name)
	}
	return b.String()
}

// upTo returns the absolute path of component i.
func (p *realPath) upTo(i int) string { return p.volume + string(os.PathSeparator) + p.between(0, i) }

func (p *realPath) String() string { return p.upTo(p.last()) }

// nearestHeld returns the index of the open directory from which to reach component i:
// the deepest root at or above it, or else the highest held directory, or else zero
// for the top of the volume.
func (p *realPath) nearestHeld(i int) (base int) {
	for ; i > 0; i-- {
		if held := p.components[i].held; held != nil && held.root != nil {
			return i
		} else if held != nil {
			base = i
		}
	}
	if p.components[0].held != nil {
		return 0
	}
	return base
}

// An operation acts on a name in files, which follows no link. It may run several
// times, and must have changed nothing when it answers ErrSymlink.
type operation func(files *containment.Root, name string) error

// act runs op on component i. It starts from component base, which is a held
// directory or the top of the volume.
func (p *realPath) act(base, i int, op operation) error {
	name := cmp.Or(p.between(base, i), ".")
	if held := p.components[base].held; held != nil {
		return op(held.dir, name)
	}
	top, err := openRoot(p.upTo(0))
	if err != nil {
		return err
	}
	defer func() { _ = top.Close() }()
	return op(top, name)
}

// openRoot opens a directory for operations. The jail has a wider rule about
// temporary names than a Root has, and applies that instead.
func openRoot(path string) (*containment.Root, error) {
	dir, err := confine.Open(path, confine.NoLinks|confine.Unreserved)
	return (*containment.Root)(dir), err
}

// openDir opens component i without following any link.
func (p *realPath) openDir(i int) (dir *containment.Root, err error) {
	err = p.act(p.nearestHeld(i), i, func(files *containment.Root, name string) (err error) {
		dir, err = files.OpenRoot(name)
		return err
	})
	return dir, err
}

func originAt(path string) sys.Origin { return sys.At(path, path) }

// sameDir confirms that two real paths with an equal number are one directory.
func (in *nameFinder) sameDir(a, b string) bool {
	if a == b {
		return true
	}
	same, err := sys.CompareDirs(originAt(a), originAt(b))
	return in.note(err) == nil && same
}
