package walk

import (
	"errors"
	"path/filepath"

	"github.com/containment/containment/internal/sys"
)

// A Position is where a walk stands: the link-free components that lead there.
// The Position at the end of a walk is its result.
type Position struct {
	// Missing counts the components read from the first missing one on.
	Missing int
	// Slash is set once a final component had a slash after it.
	Slash bool

	cursor sys.Cursor // stands in the last of the levels that is a directory
	volume string
	path   []byte // "/" and the name of each level after the first
	levels []Level
	root   int // the index of the root in levels, or -1 while outside
}

// A Level is one component of a real path. Only a walk with a Visit function is
// sure to fill in its Info, since finishIfLinkFree learns nothing but names.
type Level struct {
	sys.Info
	Name string // empty for the level at which the walk started

	end        int  // the length of Position.path up to here
	isJunction bool // a junction led here
}

// Levels returns the components that lead to the position, from the top down.
// The next step of the walk may overwrite them.
func (p *Position) Levels() []Level { return p.levels }

// Here describes the entry at the position.
func (p *Position) Here() sys.Info { return p.current().Info }

// Inside reports whether the position is the root or lies below it.
func (p *Position) Inside() bool { return p.root >= 0 }

// AtRoot reports whether the position is the root.
func (p *Position) AtRoot() bool { return p.root == len(p.levels)-1 }

// Name returns a position inside as a name under the root, with "/" as the
// separator.
func (p *Position) Name() string {
	if p.AtRoot() {
		return "."
	}
	return string(p.path[p.levels[p.root].end+1:])
}

// Abs returns the real path of the position, in the walk of a path. In the walk
// of a name it returns only the end of that.
func (p *Position) Abs() string {
	if len(p.path) == 0 {
		return p.volume + string(filepath.Separator)
	}
	return p.volume + filepath.FromSlash(string(p.path))
}

// Pin lets a Visit function hold the directory that the walk has just entered, so
// that no link swapped in for it can lead later lookups elsewhere. A directory
// that may not be opened is still searched by its path.
func (p *Position) Pin() error {
	err := p.cursor.Pin()
	if errors.Is(err, sys.ErrChanged) {
		return err
	}
	return sys.UnlessNameError(err)
}

func (p *Position) current() *Level { return &p.levels[len(p.levels)-1] }

// origin returns the directory at the position. It is valid until the next step.
func (p *Position) origin() sys.Origin {
	o := p.cursor.Origin()
	o.Real = p.Abs()
	return o
}

// reset starts over, outside, in the directory that info describes.
func (p *Position) reset(volume string, info sys.Info) {
	if p.levels == nil {
		p.levels, p.path = make([]Level, 0, 12), make([]byte, 0, 128)
	}
	p.volume, p.path, p.levels, p.root = volume, p.path[:0], append(p.levels[:0], Level{Info: info}), -1
}

// down moves to the entry name, which info describes.
func (p *Position) down(name string, info sys.Info) {
	p.add(name, info)
	if info.Kind == sys.Directory {
		p.cursor.Enter(name)
	}
}

// add appends a level without moving the cursor.
func (p *Position) add(name string, info sys.Info) {
	p.path = append(append(p.path, '/'), name...)
	p.levels = append(p.levels, Level{Info: info, Name: name, end: len(p.path)})
}

// parentID returns the ID of the directory above, if the walk has seen it.
func (p *Position) parentID() sys.ID {
	if len(p.levels) == 1 {
		return sys.ID{}
	}
	return p.levels[len(p.levels)-2].ID
}

// pop records that the cursor has moved to the directory above.
func (p *Position) pop(parent sys.Info) {
	if p.AtRoot() {
		p.root = -1
	}
	p.levels = p.levels[:max(1, len(p.levels)-1)]
	p.path, p.current().Info = p.path[:p.current().end], parent
}
