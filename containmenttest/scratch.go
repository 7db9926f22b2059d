package containmenttest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
)

// A builder is fixture.Build, or in this package's tests one that lacks links.
type builder func(top string, entries ...string) error

// A scratch is a temporary directory with the trees of one run.
type scratch struct {
	caller
	temp   string // the temporary directory
	parent string // where the trees are: temp, or below it for cases that climb
	build  builder
	made   int
	kept   map[string]string // for each list of entries, a tree that may be used again
}

// withScratch runs work in a new scratch directory, and removes that however work ends.
func withScratch(build builder, cmd *command, work func(*scratch) error) (err error) {
	s := &scratch{caller: caller{command: cmd, stage: "paths"}, build: build, kept: map[string]string{}}
	defer func() {
		if err != nil && cmd == nil {
			err = fmt.Errorf("containmenttest: %w", err)
		}
	}()
	temp, err := s.makeTemp()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, removeAll(temp)) }()
	if s.temp, err = realPath(temp); err != nil {
		return err
	}
	if s.parent = s.temp; cmd != nil {
		if err := s.makePlaces(); err != nil {
			return err
		}
	}
	defer s.stop()
	if err = work(s); s.err != nil {
		return s.err // What work made of calls that were not answered is of no interest.
	}
	return err
}

// makeTemp makes the temporary directory. Its path is absolute, since the process may move.
func (dir *scratch) makeTemp() (string, error) {
	if dir.command != nil {
		return os.MkdirTemp(dir.command.Dir, "")
	}
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "containmenttest")
}

// makePlaces makes the directories of a command.
func (dir *scratch) makePlaces() (err error) {
	for name, place := range map[string]*string{"cwd": &dir.places.WorkDir, "tmp": &dir.places.TempDir, "home": &dir.places.Home} {
		*place = filepath.Join(dir.temp, strings.Repeat(name[:1]+"/", spareLevels), name)
		err = errors.Join(err, os.MkdirAll(*place, 0o755))
	}
	return err
}

// removeAll is os.RemoveAll, also for directories that the code under test has made read-only.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(dir, 0o700) // If it fails, so does the removal.
		}
		return nil
	})
	return os.RemoveAll(path)
}

// realPath returns the spelling of dir that a guard gets by resolving it.
func realPath(dir string) (string, error) {
	dir, err := containment.Resolve(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir) // On Windows, this expands 8.3 names.
}

// foldsCase reports whether the directory's file system ignores letter case.
func (dir *scratch) foldsCase() (bool, error) {
	top, err := dir.tree([]string{"store/"})
	_, upper := os.Lstat(filepath.Join(top, "STORE"))
	return upper == nil, err
}

// nextTree returns a path that no tree has had.
func (dir *scratch) nextTree() string {
	dir.made++
	return filepath.Join(dir.parent, fmt.Sprintf("t%06d", dir.made)) // All have one length, in case a guard counts bytes.
}

// newTree builds entries in a new directory.
func (dir *scratch) newTree(entries []string) (top string, err error) {
	top = dir.nextTree()
	if err := os.Mkdir(top, 0o755); err != nil {
		return "", err
	}
	return top, dir.build(top, entries...)
}

// tree is newTree, except that it may return a tree that was used before.
func (dir *scratch) tree(entries []string) (top string, err error) {
	if dir.err != nil {
		return "", dir.err
	}
	key := strings.Join(entries, "\x00")
	if top, ok := dir.kept[key]; ok {
		return top, nil
	}
	if top, err = dir.newTree(entries); err == nil && dir.kept != nil {
		dir.kept[key] = top
	}
	return top, err
}

// stopReuse makes every later tree a new one, for a function that changes trees.
func (dir *scratch) stopReuse() { dir.kept = nil }

// possible returns the entries that can be made here, and the links that cannot.
func (dir *scratch) possible(entries []string) (made, lacking []string, err error) {
	if _, err = dir.tree(entries); !errors.Is(err, fixture.ErrNoLinks) {
		return entries, nil, err
	}
	top, err := dir.newTree(nil)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		switch err := dir.build(top, entry); {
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

func isLinkEntry(entry string) bool { return strings.Contains(entry, " -> ") }

// components splits a path where this system does.
func components(path string) []string { return strings.Split(filepath.ToSlash(path), "/") }

// spelledUnder reports whether path, once cleaned, is dir or begins with it.
func spelledUnder(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && components(rel)[0] != ".."
}
