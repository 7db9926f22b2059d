package walk

import (
	"slices"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// The functions in this file let Linux prove in a few calls what a walk would
// find. They only ever accept: false means that the path must be walked. All of
// them rest on one fact: a path with no link and no ".." means what it spells.

// ProveInside reports whether path is sure to land inside base.
func ProveInside(base, path string) bool {
	name, ok := spelledBelow(base, path)
	if !ok || !canStart(path) {
		return false
	}
	if !pathtext.HasDotDot(name) {
		if answer := askLinkFree(path); answer != sys.Linked {
			return provesLinkFree(answer, base, name)
		}
	}
	answer := sys.AskBeneath(base, name)
	return answer == sys.Found || answer == sys.Absent && safeIfMissing(name)
}

// ProveName returns what follows base in path, if path has no link and that name
// has no "..".
func ProveName(base, path string) (name string, ok bool) {
	name, ok = spelledBelow(base, path)
	return name, ok && !pathtext.HasDotDot(name) && canStart(path) && provesLinkFree(askLinkFree(path), base, name)
}

// finishIfLinkFree ends a walk that is inside, if all that remains has no link and
// no "..". The walker tries it at the start, on entering the root, and after each
// link.
func (w *walker) finishIfLinkFree() bool {
	if !w.Inside() || w.Visit != nil || !sys.HasOpenat2() {
		return false
	}
	var rest string
	for _, t := range slices.Backward(w.pending) {
		if rest = sys.Join(rest, t.rest); pathtext.HasDotDot(t.rest) || len(rest) > sys.PathMax() {
			return false
		}
	}
	if w.Slash {
		rest += "/"
	}
	// A "." after a missing component makes some calls fail, so it cannot be dropped.
	isDot := func(component string) bool { return component == "." }
	answer := w.cursor.Origin().AskLinkFree(rest)
	if answer != sys.Found && (answer != sys.Absent || !safeIfMissing(rest) || pathtext.HasComponent(rest, isDot)) {
		return false
	}
	for name := range strings.SplitSeq(rest, "/") {
		if name != "" && name != "." {
			w.add(name, sys.Info{})
		}
	}
	return true
}

func askLinkFree(path string) sys.Answer { return sys.At("", "").AskLinkFree(path) }

// provesLinkFree interprets the answer about the path that base and name make up.
func provesLinkFree(answer sys.Answer, base, name string) bool {
	if answer == sys.Absent && safeIfMissing(name) {
		return sys.IsSearchableDir(base) // The missing component may be one of base's.
	}
	return answer == sys.Found
}

// safeIfMissing reports whether the walker would accept name, whichever of its
// components is the first that is missing.
func safeIfMissing(name string) bool {
	return !pathtext.HasComponent(name, func(c string) bool { return c == ".." || len(c) > ShortName })
}

// spelledBelow returns the components, at least one, that path spells after base.
func spelledBelow(base, path string) (name string, ok bool) {
	if !sys.HasOpenat2() || base == "" || pathtext.Check(path) != nil || (base[0] == '/') != (path[0] == '/') {
		return "", false
	}
	if path[0] != '/' { // filepath.Join drops the "./" that a configured base often has.
		base, path = trimDot(base), trimDot(path)
	}
	rest, ok := strings.CutPrefix(path, strings.TrimRight(base, "/"))
	name = strings.TrimLeft(rest, "/")
	// "/srv/store-old" does not lie in "/srv/store". By now, an empty base means ".".
	endsAtSeparator := len(name) < len(rest) || base == ""
	return name, ok && name != "" && endsAtSeparator
}

func trimDot(path string) string {
	if path == "." || strings.HasPrefix(path, "./") {
		return strings.TrimLeft(path[1:], "/")
	}
	return path
}

// canStart is false for a relative path in a directory that has been removed,
// which the walker refuses.
func canStart(path string) bool {
	if path[0] == '/' {
		return true
	}
	_, err := syscall.Getwd()
	return err == nil
}
