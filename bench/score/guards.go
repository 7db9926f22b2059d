package main

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/containmenttest"
)

var guards = []struct {
	label string
	guard containmenttest.Guard
}{
	{"`containment.Contained`", containment.Contained},
	{"No `..` substring", func(_, path string) bool { return !strings.Contains(path, "..") }},
	{"`Clean`, then a prefix", func(base, path string) bool { return strings.HasPrefix(filepath.Clean(path), filepath.Clean(base)) }},
	{"`Clean`, then a prefix with a separator", under},
	{"`Rel`, then no `..` prefix", func(base, path string) bool {
		rel, err := filepath.Rel(base, path)
		return err == nil && !strings.HasPrefix(rel, "..")
	}},
	{"`EvalSymlinks`", evalOr(func(string) (string, error) { return "", fs.ErrNotExist })},
	{"`EvalSymlinks`, or `Clean` if missing", evalOr(func(path string) (string, error) { return filepath.Clean(path), nil })},
	{"`EvalSymlinks`, of the parent if missing", evalOr(func(path string) (string, error) {
		dir, err := filepath.EvalSymlinks(filepath.Dir(path))
		return filepath.Join(dir, filepath.Base(path)), err
	})},
}

func under(base, path string) bool {
	const sep = string(filepath.Separator)
	return strings.HasPrefix(filepath.Clean(path)+sep, strings.TrimSuffix(filepath.Clean(base), sep)+sep)
}

// evalOr returns a guard that resolves both paths, and asks fallback about one
// that does not exist.
func evalOr(fallback func(path string) (string, error)) containmenttest.Guard {
	return func(base, path string) bool {
		base, err := filepath.EvalSymlinks(base)
		if err != nil {
			return false
		}
		resolved, err := filepath.EvalSymlinks(path)
		if errors.Is(err, fs.ErrNotExist) {
			resolved, err = fallback(path)
		}
		return err == nil && under(base, resolved)
	}
}
