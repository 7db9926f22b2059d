package jail

import (
	"errors"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// A configuredPath is where an entry of the Config leads, and how it gets there. If
// "lib" is a link to "v2", the entry "lib/f" leads to v2/f, via holds lib, and
// unlinked holds lib/f.
type configuredPath struct {
	realPath
	via      []realPath // the links that it follows, and the directories that it leaves by ".."
	unlinked []realPath // where it would lead if one of the links in its text were no link
}

// follow resolves a configured path. A file that is used as a directory counts as
// the start of a missing tail, because ".git" is a file in a Git worktree.
func (in *nameFinder) follow(path string) (configuredPath, error) {
	for len(path) > len(filepath.VolumeName(path))+1 && pathtext.EndsInSlash(path) {
		path = path[:len(path)-1]
	}
	var r configuredPath
	w, err := walk.Path(path, walk.Options{Trusted: true, Visit: func(w *walk.Position, s walk.Step) error {
		in.record(&r, w, s)
		return nil
	}})
	if dir, name := filepath.Split(path); errors.Is(walk.OSCause(err), syscall.ENOTDIR) && dir != "" && name != "." && name != ".." {
		// If the parent is a directory, name is a link and the file is in its target.
		parent, parentErr := in.follow(dir)
		if sys.IsServerFault(parentErr) {
			return parent, parentErr
		}
		if parentErr == nil && parent.end().kind != sys.Directory {
			in.add(&parent.realPath, name, sys.Info{})
			in.extendUnlinked(&parent, name)
			return parent, nil
		}
	}
	in.moveTo(&r.realPath, w)
	return r, err
}

// record notes one step of the walker in r.
func (in *nameFinder) record(r *configuredPath, w *walk.Position, s walk.Step) {
	switch {
	case s.Component == "..":
		if r.via = append(r.via, r.clone()); s.Typed {
			r.unlinked = nil
		}
	case s.Typed && s.Component != ".":
		in.extendUnlinked(r, s.Component)
	}
	if in.moveTo(&r.realPath, w); s.Target != "" {
		link := r.clone()
		in.add(&link, s.Component, sys.Info{Kind: sys.Symlink})
		if r.via = append(r.via, link); s.Typed {
			r.unlinked = append(r.unlinked, link.clone())
		}
	}
}

// moveTo makes path the position of the walker.
func (in *nameFinder) moveTo(path *realPath, w *walk.Position) {
	*path = realPath{volume: filepath.VolumeName(w.Abs())}
	in.listings, in.listed = 0, nil // maxListings is for clients. A configured path is trusted.
	for _, l := range w.Levels() {
		in.add(path, l.Name, l.Info)
	}
}

func (in *nameFinder) extendUnlinked(r *configuredPath, name string) {
	for i := range r.unlinked {
		in.add(&r.unlinked[i], name, sys.Info{})
	}
}

func (p *realPath) clone() realPath { return realPath{p.volume, slices.Clone(p.components)} }
