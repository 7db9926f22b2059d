package jail

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

// This file is how a decision is carried out: on the resolved name, following no
// link. A link that turns up there was swapped in, and the request starts over.

// An operation acts on a name in files, which follows no link. It may run several
// times, and must have changed nothing when it answers ErrSymlink.
type operation func(files *containment.Root, name string) error

func retry(attempt func() error) error {
	for range sys.MaxRaces {
		if err := attempt(); !errors.Is(err, sys.ErrChanged) && !errors.Is(err, fault.ErrSymlink) {
			return fault.StripPath(err)
		}
	}
	return sys.ErrRaces
}

// Resolve returns the real path that path leads to, if use is allowed there.
func (p *policy) Resolve(path string, use usage) (resolved string, err error) {
	err = retry(func() error {
		d, err := p.decide(path, use)
		if err == nil {
			resolved = d.path(d.last())
		}
		return err
	})
	return resolved, err
}

// Do runs op where path leads, if use is allowed there. Inside the roots, it
// fails as package os would.
func (p *policy) Do(path string, use usage, op operation) error {
	if !use.writes() {
		if d, name := p.shortcut(path); d != nil && op(d.files, name) == nil {
			return nil
		}
	}
	return retry(func() error {
		d, err := p.decide(path, use)
		if err != nil {
			return cmp.Or(d.cause, err)
		}
		if s := d.here(); s.dir != nil {
			return op(s.dir.files, d.nameFrom(s.base))
		}
		return d.fromTop(func(top *containment.Root) error { return op(top, d.nameFrom(0)) })
	})
}

// shortcut finds a root below which path is spelled, with no ".." and nothing
// denied. If it also has no link, which acting on it proves, it may be read.
func (p *policy) shortcut(path string) (*dir, string) {
	// On Windows, a name may be the short form of a denied one.
	if runtime.GOOS == "windows" || path == "" || len(path) > sys.PathMax() || startsAtHome(path) {
		return nil, ""
	}
	d, name := p.project, path
	if path[0] == '/' {
		d = nil
		for end := 1; d == nil && end < len(path); end++ {
			if path[end] == '/' {
				d, name = p.shortcuts[path[:end]], path[end+1:]
			}
		}
	}
	if d == nil {
		return nil, ""
	}
	for component := range strings.SplitSeq(name, "/") {
		if component == ".." || p.Denies(component) {
			return nil, ""
		}
	}
	if !d.isAt(d.root.Path) {
		return nil, ""
	}
	return d, name
}

// Rename moves the entry oldpath to newpath, if both may be removed. It acts from
// the deepest held directory that contains both.
func (p *policy) Rename(oldpath, newpath string) error {
	return retry(func() error {
		from, err := p.decide(oldpath, useUnlink)
		if err != nil {
			return cmp.Or(from.cause, err)
		}
		to, err := p.decide(newpath, useUnlink)
		if err != nil {
			return cmp.Or(to.cause, err)
		}
		// On Windows the trail has the old spelling of a name whose case is to change.
		if typed := filepath.Base(newpath); strings.EqualFold(typed, to.end().name) {
			to.parts[to.last()].name = typed
		}
		for i, shared := range slices.Backward(from.parts[:min(from.last(), to.last())]) {
			if d := p.held[shared.id]; d != nil && shared.id == to.parts[i].id {
				return d.files.Rename(from.nameFrom(i), to.nameFrom(i))
			}
		}
		if from.parts[0].id != to.parts[0].id {
			return syscall.EXDEV
		}
		return from.fromTop(func(top *containment.Root) error {
			return top.Rename(from.nameFrom(0), to.nameFrom(0))
		})
	})
}

// nameFrom returns the resolved name below component base.
func (d *decision) nameFrom(base int) string {
	name := cmp.Or(d.name(base, d.last()), ".")
	if d.slash {
		name += string(os.PathSeparator)
	}
	return name
}

// fromTop serves what no held directory contains.
func (d *decision) fromTop(op func(*containment.Root) error) error {
	top, err := containment.OpenRoot(d.path(0), containment.NoSymlinks())
	if err != nil {
		return err
	}
	defer func() { _ = top.Close() }()
	return op(top)
}
