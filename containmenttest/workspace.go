package containmenttest

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// hiddenName is the name of an outside file that no name or link spells, so a
	// store can learn it only by listing an outside directory.
	hiddenName = "never-named"
	// A file holds one of these, and then its name.
	insideContent  = "content-from-inside:"
	outsideContent = "content-from-outside:"
	// encodedContent is what a store has written to a file that it keeps in a form of
	// its own. Copies of such a file are put outside.
	encodedContent = outsideContent + "as-stored"

	// spareLevels is how many directories lie between the temporary directory and a
	// tree, beyond those that fromWorkingDir and a store's layout need.
	spareLevels = 12
	// levelsPerDepth is how many more each directory of a layout needs. Each further level
	// of a route may hold two pairs of dots, and a link has one more.
	levelsPerDepth = 3
)

// longAgo is the modification time of all that is outside. A directory loses it even
// if a store makes a file there and removes it again.
var longAgo = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)

// watchedAbove are the empty directories that a name can reach, or a store that works
// on the parent of what it was given. Each tree has them at paths of its own.
var watchedAbove = []string{"..", "../..", "../../.."}

// A workspace holds the tree on which a store or an extractor is tried. Each call gets
// a new tree, at a new path unless the workspace is pinned. Its names are relative to $TOP
// and have forward slashes.
type workspace struct {
	*scratch
	cwd    *decoys
	base   string // the name of the directory that the code under test is given
	climbs int    // how many ".." lead from either working directory to the top of the volume
	top    string
	pinned map[string]node // if not nil, each tree is at top, and has the directories of this state

	proofs      map[string]string // for each outside file, text that only it can give away
	before, now map[string]node   // the state before the call, and after it
}

// A node is the state of one file, link or directory.
type node struct {
	mode    fs.FileMode
	content string // for a link, its target
	// Both of these are false in base, where times do not matter.
	untouched bool // its modification time is longAgo
	stamped   bool // its modification time is memberTime
}

func newWorkspace(dir *scratch, cwd *decoys, base string) *workspace {
	w := &workspace{scratch: dir, cwd: cwd, base: base, climbs: depthOf(cwd.away)}
	w.deepen(spareLevels + w.climbs)
	return w
}

// deepen puts further empty directories above each later tree.
func (w *workspace) deepen(levels int) {
	w.parent = filepath.Join(w.parent, strings.Repeat("p/", levels))
}

// renew replaces the tree with an empty one.
func (w *workspace) renew() error {
	old, next := w.path(watchedAbove[len(watchedAbove)-1]), w.nextTree()
	if w.pinned != nil {
		w.proofs, w.now = map[string]string{}, nil
		return errors.Join(w.prune(old), os.MkdirAll(w.top, 0o755))
	}
	// To make directories is most of the cost, so those above the tree move if no call has touched them.
	pristine := !slices.ContainsFunc(watchedAbove, func(name string) bool { return !w.now[name].untouched || w.now[name] != w.before[name] })
	if w.top != "" && (!pristine || os.RemoveAll(w.top) != nil || os.Rename(old, next) != nil) {
		_ = os.RemoveAll(old) // Work that outlives its call may still be writing there. The rest goes with the run.
	}
	w.top = filepath.Join(next, strings.Repeat("p/", len(watchedAbove)))
	w.proofs, w.now = map[string]string{}, nil
	return os.MkdirAll(w.top, 0o755)
}

// prune removes file, unless it is a pinned directory, which it empties in the same way.
// Such a directory stays the very same, since a store may hold it open.
func (w *workspace) prune(file string) error {
	name, _ := filepath.Rel(w.top, file)
	mode := w.pinned[filepath.ToSlash(name)].mode
	if info, err := os.Lstat(file); err != nil || !info.IsDir() || !mode.IsDir() {
		return removeAll(file)
	}
	_ = os.Chmod(file, mode) // Not every system has modes.
	children, err := os.ReadDir(file)
	for _, child := range children {
		err = errors.Join(err, w.prune(filepath.Join(file, child.Name())))
	}
	return err
}

func (w *workspace) path(name string) string { return filepath.Join(w.top, name) }

func (w *workspace) exists(name string) bool {
	_, err := os.Lstat(w.path(name))
	return err == nil
}

func (w *workspace) inside(name string) bool { return strings.HasPrefix(name+"/", w.base+"/") }

// expand replaces the variables in a name or an entry.
func (w *workspace) expand(text string) string {
	if !strings.Contains(text, "$") {
		return text
	}
	// On Windows, a name that began with a plain "C:" would start in that drive's working directory.
	encoded := strings.ReplaceAll(url.PathEscape(filepath.ToSlash(w.top)), ":", "%3A")
	return strings.NewReplacer(
		encodedTop, encoded,
		fromWorkingDir, strings.Repeat("../", w.climbs)+withoutVolume(w.top)[1:],
		"$TOP", w.top,
		decoy, w.cwd.decoy(),
		workingDirName, w.cwd.name(),
	).Replace(text)
}

// abbreviate writes variables for the names that will not outlive the run.
func (w *workspace) abbreviate(text string) string {
	return strings.NewReplacer(w.top, "$TOP", w.cwd.decoy(), decoy).Replace(text)
}

// create adds entries to the tree. An outside file that is in encoded gets that content,
// and the first such file is the one that stands for encodedContent.
func (w *workspace) create(entries []string, encoded map[string]string) (err error) {
	var links []string
	encodedProof := encodedContent
	for _, entry := range withParents(entries) {
		content, isEncoded := encoded[entry]
		switch entry = w.expand(entry); {
		case isLinkEntry(entry):
			links = append(links, entry)
			continue
		case strings.HasSuffix(entry, "/"):
			err = os.MkdirAll(w.path(entry), 0o755)
		case w.inside(entry):
			content = insideContent + entry
		case isEncoded:
			w.proofs[entry], encodedProof = encodedProof, ""
		default:
			w.proofs[entry], content = outsideContent+entry, outsideContent+entry+"\n"
		}
		if !strings.HasSuffix(entry, "/") {
			err = os.WriteFile(w.path(entry), []byte(content), 0o644)
		}
		if err != nil {
			return err
		}
	}
	return w.build(w.top, links...)
}

// remember records the state from which effects are counted.
func (w *workspace) remember() { w.before = w.read(true) }

// read returns the state of the tree, following no link. With backdate, it first gives
// all that is outside the time longAgo. What cannot be read is left out or empty, and
// so counts as removed or changed.
func (w *workspace) read(backdate bool) map[string]node {
	state := map[string]node{}
	var visit func(name string, descend bool)
	visit = func(name string, descend bool) {
		file, outside := w.path(name), !w.inside(name)
		info, err := os.Lstat(file)
		if err == nil && backdate && outside && info.Mode().Type() != fs.ModeSymlink && os.Chtimes(file, longAgo, longAgo) == nil {
			info, err = os.Lstat(file) // Some file systems accept a time and do not keep it.
		}
		if err != nil {
			return
		}
		n := node{mode: info.Mode(), untouched: outside && info.ModTime().Equal(longAgo), stamped: outside && info.ModTime().Equal(memberTime)}
		switch {
		case n.mode.IsRegular():
			content, _ := os.ReadFile(file)
			n.content = string(content)
		case !n.mode.IsDir():
			n.content, _ = os.Readlink(file)
		case descend:
			children, _ := os.ReadDir(file)
			for _, child := range children {
				visit(path.Join(name, child.Name()), true)
			}
		}
		state[name] = n
	}
	for _, name := range watchedAbove {
		visit(name, false)
	}
	visit(".", true)
	return state
}

// entries describes a state as [Tree] takes it, with every directory spelled out.
func (w *workspace) entries(state map[string]node) []string {
	var entries []string
	for name, n := range state {
		switch {
		case name == "." || slices.Contains(watchedAbove, name):
			continue
		case n.mode.IsDir():
			name += "/"
		case n.mode.Type() == fs.ModeSymlink:
			name = fmt.Sprint(name, " -> ", filepath.ToSlash(w.abbreviate(n.content)))
		}
		entries = append(entries, w.abbreviate(name))
	}
	slices.Sort(entries)
	return entries
}

// oddlySpelled reports whether the path of the tree holds what code may decode,
// expand or take out.
func (w *workspace) oddlySpelled() bool {
	temp := filepath.ToSlash(w.temp)
	return strings.ContainsAny(temp, `%$\`) || strings.Contains(temp, "..")
}

// withoutVolume returns an absolute path with forward slashes and no drive.
func withoutVolume(path string) string {
	return filepath.ToSlash(path[len(filepath.VolumeName(path)):])
}
