package jail

import (
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"strings"

	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// This file answers most reads without the walker. It never refuses anything and
// never sees a write: whatever it does not answer is decided in decide.go.
// FuzzFastPath checks that the two agree.

// tryFastRead runs op if path is spelled below a root, with no ".." and no name
// that Deny could apply to. The root follows no link, so if op succeeds or finds
// nothing there, the spelling of the path was its meaning.
func (r *request) tryFastRead(path string, op operation) (answered bool, err error) {
	j := r.jail
	if j.closer.Begin() != nil {
		return false, nil
	}
	defer j.closer.End()
	dir, name := j.policy.splitAtRoot(path)
	if dir == nil {
		return false, nil
	}
	var isPlain bool
	if r.due, isPlain = j.policy.deny.isPlain(dir.due, name); !isPlain || r.lists && j.policy.deny.opensByPath(r.due) || !dir.isInPlace() {
		return false, nil
	}
	err = op(dir.dir, name)
	return err == nil || errors.Is(err, fs.ErrNotExist), err
}

// splitAtRoot returns the root that path starts with, if any, and the rest.
func (p *policy) splitAtRoot(path string) (*heldDir, string) {
	// On Windows, a name of any form may be the short name of a denied entry.
	if runtime.GOOS == "windows" || path == "" || len(path) > sys.PathMax() || checkNotation(path) != nil {
		return nil, ""
	}
	if path[0] != '/' {
		return p.fastRoots[p.project.root.Path], path
	}
	for end := 1; end < len(path); end++ {
		if path[end] != '/' {
			continue
		}
		if dir := p.fastRoots[path[:end]]; dir != nil {
			return dir, path[end+1:]
		}
	}
	return nil, ""
}

// isPlain reports whether every component of name can be taken as it is spelled,
// below a directory in which the given steps are due, and whatever kind of entry it is.
// It returns the steps that are due in name.
func (d *denyList) isPlain(due dueSteps, name string) (dueSteps, bool) {
	for c := range strings.SplitSeq(name, "/") {
		if c == "" || c == "." {
			continue
		}
		// A long name below a missing directory may be ENAMETOOLONG, which only the walker finds.
		if c == ".." || len(c) > walk.ShortName {
			return nil, false
		}
		m := d.advance(due, c)
		if due = m.due; m.denies != (byKind{}) || m.excepted || len(d.steps) > 0 && isOpaque(c) || d.mayMiss(c) {
			return nil, false
		}
	}
	return due, true
}

// opensByPath reports whether a line with "!" is due because of how a directory was spelled.
// The walker then finds out whether that is the name which the directory really has.
func (d *denyList) opensByPath(due dueSteps) bool {
	return slices.ContainsFunc(d.negated, func(i int) bool { return due.has(i) && !d.inProject.has(i) })
}
