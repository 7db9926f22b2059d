package jail

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
)

// WalkDir calls fn for path and for everything below it that is not denied, in the
// order and with the rules of filepath.WalkDir. If path is refused, fn is called
// once, with that error.
//
// Each path that fn gets starts with path, or is a plain name if that is ".", and
// can be given to the methods of j. Unlike fs.WalkDir on [Jail.FS], WalkDir takes
// names that are not UTF-8. It enters no link below path, and follows path itself
// only if a slash comes after it. An entry's Info is that of [Jail.Lstat].
func (j *Jail) WalkDir(path string, fn fs.WalkDirFunc) error {
	w := treeWalk{request: request{jail: j}, top: path, fn: fn}
	err := w.decideAndDo(path, useReadLink, w.run)
	if w.committed {
		return err
	}
	err = fn(path, nil, fault.Path("lstat", path, err))
	if err == fs.SkipDir || err == fs.SkipAll { //nolint:errorlint // filepath.WalkDir does not unwrap them either.
		return nil
	}
	return err
}

// A treeWalk is one call of WalkDir. Only its top needs a decision. Below a place
// that may be read, everything may be read that Deny does not match, and a listing
// gives each name in its true spelling.
type treeWalk struct {
	request
	top string // as the caller spelled it
	fn  fs.WalkDirFunc

	above []walkedDir // the directories from the top down to the current entry
}

type walkedDir struct {
	length int // of its name in the walk, or zero for the top
	due    dueSteps
}

// allows reports whether Deny lets the entry at name through, which lies below top.
func (w *treeWalk) allows(top, name string, entry fs.DirEntry) bool {
	for w.above[len(w.above)-1].length > len(name)-len(entry.Name()) {
		w.above = w.above[:len(w.above)-1]
	}
	deny := &w.jail.policy.deny
	m := deny.advance(w.above[len(w.above)-1].due, entry.Name())
	if entry.IsDir() {
		if deny.inProject != nil && w.entersProject(nameBelow(top, name)) {
			m.due = deny.inProject.union(m.due)
		}
		w.above = append(w.above, walkedDir{len(name), m.due})
	}
	return m.denies.as(entry.IsDir()) == nil
}

// entersProject reports whether a walk that began outside the project may have come to it
// at the directory name. It asks by the real path, which no client can redirect.
func (w *treeWalk) entersProject(name string) bool {
	p := w.jail.policy
	if w.decided.here().inProject || spellingKey(filepath.Base(name)) != spellingKey(p.project.root.path.end().name) {
		return false
	}
	d, err := p.decide(under(w.decided.String(), name), useReadLink)
	return err != nil || d.here().inProject
}

func (w *treeWalk) run(files *containment.Root, top string) error {
	if dir := w.openAndAllowRenames(files, top); dir != nil {
		defer func() { _ = dir.Close() }()
		files, top = dir, "."
	}
	w.above = []walkedDir{{due: w.due}}
	return files.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
		if entry == nil {
			return err // The top cannot be described, and the request may still start over.
		}
		if refusal := w.ifKind.refusalAs(entry.IsDir()); name == top && refusal != nil {
			return refusal
		}
		w.commit()
		path := w.top
		switch {
		case name == top:
			entry = w.describeTop(entry)
		case w.allows(top, name, entry):
			path = w.pathOf(nameBelow(top, name))
			walked := &walkedEntry{DirEntry: entry, jail: w.jail, path: path}
			walked.isFresh.Store(len(w.above) > shallowWalk)
			defer walked.isFresh.Store(false)
			entry = walked
		case entry.IsDir():
			return fs.SkipDir
		default:
			return nil
		}
		return w.fn(path, entry, fault.Path("open", path, err))
	})
}

// describeTop gives the top's entry the name by which the caller knows it.
func (w *treeWalk) describeTop(entry fs.DirEntry) fs.DirEntry {
	if entry.Name() == filepath.Base(w.top) {
		return entry
	}
	fi, _ := entry.Info() // The top was described before the walk began.
	return fs.FileInfoToDirEntry(w.jail.named(fi, w.top))
}

// nameBelow returns the part of name that comes after top.
func nameBelow(top, name string) string {
	if top == "." {
		return name
	}
	return strings.TrimLeftFunc(name[len(top):], isSeparator)
}

// pathOf returns the caller's spelling of a name below the top. It does not
// clean that, since "link/.." is not ".".
func (w *treeWalk) pathOf(name string) string {
	switch {
	case w.top == "." && checkNotation(name) == nil:
		return name
	case pathtext.EndsInSlash(w.top):
		return w.top + name
	}
	return w.top + string(os.PathSeparator) + name
}

// shallowWalk is the depth down to which every Info is a request of its own.
const shallowWalk = 32

// A walkedEntry asks the jail for its Info, so that the rules apply then too. That
// costs a walk of its path, so a deep entry that fn has just been given asks its
// directory, which the walk has judged and holds open.
type walkedEntry struct {
	fs.DirEntry
	jail    *Jail
	path    string
	isFresh atomic.Bool
}

func (e *walkedEntry) Info() (fs.FileInfo, error) {
	if !e.isFresh.Load() {
		return e.jail.Lstat(e.path)
	}
	fi, err := e.DirEntry.Info()
	return fi, fault.Path("lstat", e.path, err)
}

func (e *walkedEntry) String() string { return fs.FormatDirEntry(e) }
