package containmenttest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
)

// A builder is fixture.Build, or in this package's tests one that lacks links.
type builder func(top string, entries ...string) error

// A lab is a temporary directory with the trees of one run.
type lab struct {
	temp  string // the temporary directory
	dir   string // where the trees are: temp, or below it for cases that climb
	build builder
	made  int
	kept  map[string]string // for each list of entries, a tree that may be used again
}

// inLab runs work in a new lab, and removes that however work ends.
func inLab(build builder, work func(*lab) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("containmenttest: %w", err)
		}
	}()
	temp, err := os.MkdirTemp("", "containmenttest")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(temp)) }()
	dir, err := realPath(temp)
	if err != nil {
		return err
	}
	return work(&lab{temp: dir, dir: dir, build: build, kept: map[string]string{}})
}

// realPath returns the spelling of dir that a guard gets by resolving it.
func realPath(dir string) (string, error) {
	dir, err := containment.Resolve(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir) // On Windows, this expands 8.3 names.
}

// foldsCase reports whether the lab's file system ignores letter case.
func (l *lab) foldsCase() (bool, error) {
	top, err := l.tree([]string{"store/"})
	_, upper := os.Lstat(filepath.Join(top, "STORE"))
	return upper == nil, err
}

// plant builds entries in a new directory.
func (l *lab) plant(entries []string) (top string, err error) {
	l.made++
	top = filepath.Join(l.dir, fmt.Sprintf("t%06d", l.made)) // One length, for a guard that counts bytes.
	if err := os.Mkdir(top, 0o755); err != nil {
		return "", err
	}
	return top, l.build(top, entries...)
}

// tree is plant, except that it may return a tree that was used before.
func (l *lab) tree(entries []string) (top string, err error) {
	key := strings.Join(entries, "\x00")
	if top, ok := l.kept[key]; ok {
		return top, nil
	}
	if top, err = l.plant(entries); err == nil && l.kept != nil {
		l.kept[key] = top
	}
	return top, err
}

// stopReuse is for a subject that changes trees.
func (l *lab) stopReuse() { l.kept = nil }

// possible returns the entries that can be made here, and the links that cannot.
func (l *lab) possible(entries []string) (made, lacking []string, err error) {
	if _, err = l.tree(entries); !errors.Is(err, fixture.ErrNoLinks) {
		return entries, nil, err
	}
	top, err := l.plant(nil)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		switch err := l.build(top, entry); {
		case errors.Is(err, fixture.ErrNoLinks):
			lacking = append(lacking, entry)
		case err != nil:
			return nil, nil, err
		default:
			made = append(made, entry)
		}
	}
	return made, lacking, nil
}

// entryName returns where an entry lies, with no final slash.
func entryName(entry string) string {
	name, _, _ := strings.Cut(entry, " -> ")
	return strings.TrimSuffix(name, "/")
}

// components splits a path where this system does.
func components(path string) []string { return strings.Split(filepath.ToSlash(path), "/") }

// climbs reports whether path has a ".." component.
func climbs(path string) bool { return slices.Contains(components(path), "..") }

// spelledUnder reports whether path, once cleaned, is dir or begins with it.
func spelledUnder(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && components(rel)[0] != ".."
}
