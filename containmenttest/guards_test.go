package containmenttest

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/pathtext"
)

// The guards in this file are wrong on purpose.

const sep = string(filepath.Separator)

func hasDirPrefix(base, path string) bool {
	return strings.HasPrefix(path+sep, strings.TrimSuffix(base, sep)+sep)
}

// resolving returns a guard that is right about base, and finds path by resolve.
func resolving(resolve func(string) (string, error), compare func(base, path string) bool) Guard {
	return func(base, path string) bool {
		if !containment.Contained(base, base) || path == "" || strings.Contains(path, "\x00") {
			return false
		}
		base, _ = containment.Resolve(base)
		path, err := resolve(path)
		return err == nil && compare(base, path)
	}
}

// unless returns a guard that is right, except that it refuses what matches.
func unless(match func(base, path string) bool) Guard {
	return func(base, path string) bool { return !match(base, path) && containment.Contained(base, path) }
}

func relTest(outside func(rel string) bool) func(base, path string) bool {
	return func(base, path string) bool {
		rel, err := filepath.Rel(base, path)
		return err == nil && !outside(rel)
	}
}

func alwaysTrue(_, _ string) bool  { return true }
func alwaysFalse(_, _ string) bool { return false }

func noDotDot(_, path string) bool { return !strings.Contains(path, "..") }

func cleanThenPrefix(base, path string) bool {
	return strings.HasPrefix(filepath.Clean(path), filepath.Clean(base))
}

var relPrefix = relTest(func(rel string) bool { return strings.HasPrefix(rel, "..") })

func lexicalFallback(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return filepath.Clean(path), nil
	}
	return resolved, err
}

func parentFallback(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		resolved, err = filepath.EvalSymlinks(filepath.Dir(path))
		return filepath.Join(resolved, filepath.Base(path)), err
	}
	return resolved, err
}

func parentOnly(path string) (string, error) {
	dir, name := filepath.Split(path)
	if _, err := os.Readlink(path); err != nil {
		return containment.Resolve(path)
	}
	dir, err := containment.Resolve(dir)
	return filepath.Join(dir, name), err
}

func lastOnly(path string) (string, error) {
	if _, err := os.Readlink(strings.TrimRight(path, "/")); err == nil || pathtext.HasDotDot(path) {
		return containment.Resolve(path)
	}
	return filepath.Clean(path), nil
}

// oneHop follows a final link, but not the link that it leads to.
func oneHop(path string) (string, error) {
	target, err := os.Readlink(path)
	if err != nil || filepath.IsAbs(target) {
		return containment.Resolve(path)
	}
	dir, _ := filepath.Split(path)
	return parentOnly(dir + target)
}

// slashBlind takes "link/" for a new file, as Lstat does if the link dangles.
func slashBlind(path string) (string, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(path, "/") {
		return filepath.Clean(path), nil
	}
	return containment.Resolve(path)
}

func passes(match func(containment.Step) bool) func(base, path string) bool {
	return func(base, path string) bool {
		for _, step := range containment.Explain(base, path).Steps {
			if match(step) {
				return true
			}
		}
		return false
	}
}

func decodes(base, path string) bool {
	if decoded, err := url.PathUnescape(path); err == nil {
		path = decoded
	}
	return containment.Contained(base, path)
}

// targetsCleaned walks by hand, and joins each link's target to its directory.
func targetsCleaned(path string) (string, error) {
	for _, step := range containment.Explain(filepath.VolumeName(path)+sep, path).Steps {
		if _, rest, ok := strings.Cut(path, step.At+"/"); ok && step.Target != "" && !filepath.IsAbs(step.Target) {
			return containment.Resolve(filepath.Join(filepath.Dir(step.At), step.Target) + "/" + rest)
		}
	}
	return containment.Resolve(path)
}

var errRefused = errors.New("refused")

type joiner = func(base, name string) (string, error)

// checked returns a join that makes a path and keeps it if g accepts it.
func checked(join func(base, name string) string, g Guard) joiner {
	return func(base, name string) (string, error) {
		if path := join(base, name); g(base, path) {
			return path, nil
		}
		return "", errRefused
	}
}

func cleanJoin(base, name string) string   { return filepath.Join(base, name) }
func plainJoin(base, name string) string   { return base + "/" + name }
func clampedJoin(base, name string) string { return filepath.Join(base, filepath.Clean("/"+name)) }

func strictlyInside(base, path string) bool {
	name, err := containment.Rel(base, path)
	return err == nil && name != "."
}

// below is strictlyInside for the entry too.
func below(base, path string) bool { return strictlyInside(base, path) && entryInside(base, path) }
