package jail

import (
	"errors"
	"io/fs"
	"runtime"
	"strings"
	"unicode/utf8"

	"github.com/containment/containment/internal/expand"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// This file answers most reads without the walker. It never refuses anything and
// never sees a write: whatever it does not answer is decided in decide.go.
// FuzzFastPath and FuzzClearlyAllows check that the two agree.

// tryFastRead runs op if path is spelled below a root, with no ".." and no name
// that Deny could apply to. The root follows no link, so if op succeeds or finds
// nothing there, the spelling of the path was its meaning.
func (j *Jail) tryFastRead(path string, op operation) (answered bool, err error) {
	if j.closer.Begin() != nil {
		return false, nil
	}
	defer j.closer.End()
	dir, name := j.policy.splitAtRoot(path)
	if dir == nil || !j.policy.isPlain(name) || !dir.isInPlace() {
		return false, nil
	}
	err = op(dir.files, name)
	return err == nil || errors.Is(err, fs.ErrNotExist), err
}

// splitAtRoot returns the root that path starts with, if any, and the rest.
func (p *policy) splitAtRoot(path string) (*heldDir, string) {
	// On Windows, a name of any form may be the short name of a denied entry.
	if runtime.GOOS == "windows" || path == "" || len(path) > sys.PathMax() || expand.StartsAtHome(path) {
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

// isPlain reports whether every component of name can be taken as it is spelled.
func (p *policy) isPlain(name string) bool {
	for c := range strings.SplitSeq(name, "/") {
		// A long name below a missing directory may be ENAMETOOLONG, which only the walker finds.
		if c == ".." || len(c) > walk.ShortName {
			return false
		}
		if !p.deny.clearlyAllows(c) && (p.deny.firstPattern(c) != "" || isOpaque(c) || p.deny.doubts(c)) {
			return false
		}
	}
	return true
}

// clearlyAllows reports, without the cost of path.Match, that name is neither
// denied nor doubtful. It accepts a name that has no spellings but its letter
// cases, if that starts or ends differently from each pattern.
func (d *denyList) clearlyAllows(name string) bool {
	if len(d.patterns) == 0 {
		return true
	}
	for i := range len(name) {
		if c := name[i]; c >= utf8.RuneSelf || c == '~' || c == ':' || i == len(name)-1 && (c == '.' || c == ' ') {
			return false
		}
	}
	for i := range d.patterns {
		start, end := d.patterns[i].start, d.patterns[i].end
		if len(name) >= max(len(start), len(end)) &&
			strings.EqualFold(name[:len(start)], start) && strings.EqualFold(name[len(name)-len(end):], end) {
			return false
		}
	}
	return true
}

// literalEnds returns the text of an ASCII pattern before its first wildcard and
// after its last. For any other pattern, both are empty.
func literalEnds(pattern string) (start, end string) {
	if !isASCII(pattern) {
		return "", ""
	}
	first := strings.IndexAny(pattern+"*", `*?[\`)
	return pattern[:first], pattern[strings.LastIndexAny(pattern, `*?]\`)+1:]
}
