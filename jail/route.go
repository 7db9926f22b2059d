package jail

import (
	"errors"
	"path/filepath"
	"syscall"

	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// route is where a configured path leads, and how it gets there.
type route struct {
	place
	via     []place // the links that it follows, and the directories that it leaves by ".."
	spelled []place // where it would lead if one of the links in its text were none
}

// follow resolves a configured path. A file that is used as a directory counts
// as the start of a missing tail: in a Git worktree, ".git" is a file.
func follow(path string) (route, error) {
	for len(path) > len(filepath.VolumeName(path))+1 && pathtext.EndsInSlash(path) {
		path = path[:len(path)-1]
	}
	var r route
	w, err := walk.Path(path, walk.Options{Trusted: true, Visit: r.visit})
	if dir, name := filepath.Split(path); errors.Is(err, syscall.ENOTDIR) && dir != "" && name != "." && name != ".." {
		// If the parent is a directory, the file is in the target of the link name.
		if r, parentErr := follow(dir); parentErr == nil && r.end().kind != sys.Directory {
			r.add(name, sys.Info{})
			r.extendSpelled(name)
			return r, nil
		}
	}
	r.place = placeOf(w)
	return r, err
}

// visit keeps r.place at the position of the walk.
func (r *route) visit(w *walk.Position, s walk.Step) error {
	switch {
	case s.Component == "..":
		if r.via = append(r.via, r.place); s.Typed {
			r.spelled = nil
		}
	case s.Typed && s.Component != ".":
		r.extendSpelled(s.Component)
	}
	if r.place = placeOf(w); s.Target != "" {
		link := placeOf(w)
		link.add(s.Component, sys.Info{Kind: sys.Symlink})
		if r.via = append(r.via, link); s.Typed {
			r.spelled = append(r.spelled, link)
		}
	}
	return nil
}

func (r *route) extendSpelled(name string) {
	for i := range r.spelled {
		r.spelled[i].add(name, sys.Info{})
	}
}
