package walk

import (
	"path/filepath"

	"github.com/containment/containment/internal/sys"
)

// Level is one component of a real path. In a missing tail, its Kind is
// sys.Missing.
type Level struct {
	sys.Info
	Name string // "" for the level at which the walk started

	end      int  // the length of position.path up to here
	searched bool // a lookup in this directory has succeeded
	leapt    bool // Info holds only the Kind
}

// position is where a walk stands: the link-free components that lead there.
type position struct {
	volume string
	path   []byte // "/" and the name of each level after the first
	levels []Level
	root   int // the index of the root in levels, or -1
}

// Levels returns the components that lead to the position, from the top down.
// The next step of the walk may overwrite them.
func (p *position) Levels() []Level { return p.levels }

// Here describes the entry at the position.
func (p *position) Here() sys.Info { return p.top().Info }

// Inside reports whether the position is the root or lies below it.
func (p *position) Inside() bool { return p.root >= 0 }

// AtRoot reports whether the position is the root.
func (p *position) AtRoot() bool { return p.root == len(p.levels)-1 }

// Name returns a position inside as a name under the root, with "/" as the
// separator.
func (p *position) Name() string {
	if p.AtRoot() {
		return "."
	}
	return string(p.path[p.levels[p.root].end+1:])
}

// Abs returns the real path of the position, in the walk of a path.
func (p *position) Abs() string {
	if len(p.path) == 0 {
		return p.volume + string(filepath.Separator)
	}
	return p.volume + filepath.FromSlash(string(p.path))
}

func (p *position) top() *Level { return &p.levels[len(p.levels)-1] }

func (p *position) reset(volume string, info sys.Info) {
	if p.levels == nil {
		p.levels, p.path = make([]Level, 0, 16), make([]byte, 0, 128)
	}
	*p = position{volume: volume, path: p.path[:0], levels: append(p.levels[:0], Level{Info: info}), root: -1}
}

func (p *position) append(name string, info sys.Info) {
	p.path = append(append(p.path, '/'), name...)
	p.levels = append(p.levels, Level{Info: info, Name: name, end: len(p.path)})
}

// pop moves to the parent, and returns its identity if the walk has seen it.
func (p *position) pop() sys.ID {
	if p.AtRoot() {
		p.root = -1
	}
	if len(p.levels) == 1 {
		p.levels[0] = Level{}
	} else {
		p.levels = p.levels[:len(p.levels)-1]
		p.path = p.path[:p.top().end]
	}
	return p.Here().ID
}
