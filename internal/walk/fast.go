package walk

import (
	"strings"
	"syscall"

	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// The functions here let the kernel prove in one or a few calls what a walk
// would find. They only ever accept: false means "walk it".

// ProveInside reports whether path is sure to land inside base.
func ProveInside(base, path string) bool {
	name, ok := below(base, path)
	if !ok {
		return false
	}
	if !pathtext.HasDotDot(name) {
		if p := sys.ProbeLinkFree(path); p != sys.Linked {
			return provesLinkFree(p, base, name)
		}
	}
	p := sys.ProbeBeneath(base, name)
	return p == sys.Found || p == sys.Absent && plainTail(name)
}

// ProveLinkFree returns what follows base in path, if base is a usable root and
// path has no link, nor a ".." after base. Its spelling is then its meaning.
func ProveLinkFree(base, path string) (name string, ok bool) {
	name, ok = below(base, path)
	return name, ok && !pathtext.HasDotDot(name) && provesLinkFree(sys.ProbeLinkFree(path), base, name)
}

func provesLinkFree(p sys.Probe, base, name string) bool {
	if p == sys.Absent && plainTail(name) {
		return sys.ProbeDir(base) // The missing component may be one of base's.
	}
	return p == sys.Found
}

// below returns the components, at least one, that path spells after base.
func below(base, path string) (name string, ok bool) {
	if base == "" || pathtext.Check(path) != nil || (base[0] == '/') != (path[0] == '/') {
		return "", false
	}
	if path[0] != '/' {
		// A walk cannot start in a directory that has been removed.
		if _, err := syscall.Getwd(); err != nil {
			return "", false
		}
		// filepath.Join drops the "./" that a configured base often has.
		base, path = trimDot(base), trimDot(path)
	}
	rest, ok := strings.CutPrefix(path, strings.TrimRight(base, "/"))
	name = strings.TrimLeft(rest, "/")
	return name, ok && name != "" && (len(name) < len(rest) || base == "")
}

func trimDot(path string) string {
	if path == "." || strings.HasPrefix(path, "./") {
		return strings.TrimLeft(path[1:], "/")
	}
	return path
}

// plainTail reports whether any part of name would pass as a missing tail.
func plainTail(name string) bool {
	return !pathtext.HasComponent(name, func(c string) bool { return c == ".." || len(c) > shortName })
}

// ProveReal reports whether path is absolute and has neither a link nor a "..",
// so that cleaning it gives its real path.
func ProveReal(path string) bool {
	_, ok := ProveLinkFree("/", path)
	return ok
}

// ProveRealBelow is ProveReal for a path that must also lie strictly below base.
func ProveRealBelow(base, path string) bool {
	if !strings.HasPrefix(base, "/") || pathtext.HasDotDot(base) {
		return false
	}
	name, ok := ProveLinkFree(base, path)
	return ok && pathtext.HasComponent(name, func(c string) bool { return c != "" && c != "." })
}
