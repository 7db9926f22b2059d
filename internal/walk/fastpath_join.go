package walk

import (
	"path/filepath"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// These are the fast paths that return a real path. Like those in fastpath.go, they
// only ever accept.

// ProveRealPath returns the real path of path, if it has no link and no "..".
func ProveRealPath(path string) (realPath string, ok bool) {
	if !sys.HasOpenat2() || pathtext.Check(path) != nil || pathtext.HasDotDot(path) {
		return "", false
	}
	if answer := askLinkFree(path); answer != sys.Found && (answer != sys.Absent || !safeIfMissing(path)) {
		return "", false
	}
	return absolute(path)
}

// proveRealDir is ProveRealPath for a directory that exists, in one call fewer.
func proveRealDir(path string) (realPath string, ok bool) {
	if !sys.IsLinkFreeDir(path) {
		return "", false
	}
	return absolute(path)
}

// ProveJoin returns the result of Join, if name has no link and no "..", and base
// has no link or is one link to a path that has none.
func ProveJoin(base, name string) (path string, ok bool) {
	isEntry := func(component string) bool { return component != "" && component != "." }
	if !sys.HasOpenat2() || base == "" || pathtext.HasDotDot(name) || !pathtext.HasComponent(name, isEntry) {
		return "", false
	}
	path = base + "/" + name
	answer := askLinkFree(path)
	if answer == sys.Linked {
		if base, ok = throughLink(base); !ok {
			return "", false
		}
		path = base + "/" + name
		answer = askLinkFree(path)
	}
	if !provesLinkFree(answer, base, name) {
		return "", false
	}
	// A ".." in base may be cleaned away, since base exists and has no link.
	path, ok = absolute(path)
	return path, ok && len(path) <= sys.PathMax()
}

// throughLink puts the target of the link base in the link's place. Comparing the
// two directories rules out a magic link, and a link that the kernel refuses.
func throughLink(base string) (string, bool) {
	base = strings.TrimRight(base, "/")
	var buf [256]byte // A longer target is left to the walker.
	n, err := syscall.Readlink(base, buf[:])
	if err != nil || n == len(buf) {
		return "", false
	}
	target := string(buf[:n])
	if !filepath.IsAbs(target) {
		dir, _ := filepath.Split(base)
		target = dir + target
	}
	viaLink, _ := sys.StatDir(base)
	direct, _ := sys.StatDir(target)
	return target, viaLink.ID.Is(direct.ID)
}

// absolute cleans a path that has no link, and starts it at the top.
func absolute(path string) (string, bool) {
	if path[0] == '/' {
		return filepath.Clean(path), true
	}
	dir, err := syscall.Getwd()
	return filepath.Join(dir, path), err == nil
}
