package containmenttest

import (
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/containment/containment/internal/fixture"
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

	// Nobody would choose these modes, so it shows if code sets any mode on what is outside.
	outsideFileMode = 0o604
	outsideDirMode  = 0o745
)

// longAgo is the modification time of all that is outside. A directory loses it even
// if a store makes a file there and removes it again.
var longAgo = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)

// watchedAbove are the empty directories that a name can reach, or a store that works
// on the parent of what it was given. Each tree has them at paths of its own.
var watchedAbove = []string{"..", "../..", "../../.."}

// A workspace holds the tree on which a store or an extractor is tried. Each call finds
// only its own entries there, at a new path unless the workspace is pinned. Its names are
// relative to $TOP and have forward slashes.
type workspace struct {
	*scratch
	cwd    *decoys
	base   string // the name of the directory that the code under test is given
	climbs int    // how many ".." lead from either working directory to the top of the volume
	top    string
	pinned map[string]node // if not nil, each tree is at top, and has the directories of this state

	planted     map[string]string // the entries that renew made, with the content of each file
	proofs      map[string]string // for each outside file, text that only it can give away
	fresh       map[string]node   // the state that renew left
	before, now map[string]node   // the state before the call, and after it
}

func newWorkspace(dir *scratch, cwd *decoys, base string) *workspace {
	w := &workspace{scratch: dir, cwd: cwd, base: base, climbs: depthOf(cwd.away)}
	w.deepen(spareLevels + w.climbs)
	return w
}

// deepen puts further empty directories above each later tree.
func (w *workspace) deepen(levels int) {
	if levels > 0 {
		w.parent, w.now = filepath.Join(w.parent, strings.Repeat("p/", levels)), nil
	}
}

// renew replaces the tree with one that has the given entries, and remembers its state. To
// make and remove files is most of the cost of a run, so it keeps what the last call has
// left untouched.
func (w *workspace) renew(entries []string, encoded map[string]string) error {
	entries = withParents(entries)
	w.proofs = map[string]string{}
	wanted, last := w.contents(entries, encoded), w.now
	unchanged, err := w.clearFor(wanted)
	if w.now = nil; err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry string) bool { _, kept := w.planted[entry]; return kept })
	if err := w.make(entries, wanted); err != nil {
		return err
	}
	if w.planted, w.before = wanted, last; !unchanged || len(entries) > 0 {
		err = w.remember()
	}
	w.fresh = w.before
	return err
}

// clearFor moves the tree to its next path, and leaves in it and in planted only what is
// wanted again. It reports whether that is all that was there.
func (w *workspace) clearFor(wanted map[string]string) (unchanged bool, err error) {
	changed := slices.DeleteFunc(namesIn(w.fresh, w.now), func(name string) bool { return w.fresh[name] == w.now[name] })
	harmed := slices.ContainsFunc(changed, func(name string) bool {
		_, existed := w.fresh[name]
		return !w.inside(name) && existed && (name != "." || w.fresh[name].mode != w.now[name].mode)
	})
	if w.now == nil || harmed || w.move() != nil {
		return false, w.startOver()
	}
	stale := changed
	for entry, content := range w.planted {
		if again, isWanted := wanted[entry]; !isWanted || again != content || strings.Contains(entry, "$TOP") {
			stale = append(stale, w.expand(entryName(entry)))
		}
		if strings.Contains(entry, deepLink) {
			changed = append(changed, w.base)
		}
	}
	if slices.ContainsFunc(changed, w.inside) { // The code may also have left what no state shows.
		stale = append(stale, w.base)
	}
	for _, name := range slices.DeleteFunc(slices.Clone(stale), func(name string) bool { return name == "." }) {
		if slices.ContainsFunc(stale, func(dir string) bool { return isBelow(name, dir) }) {
			continue
		}
		if w.prune(w.path(name)) != nil {
			return false, w.startOver()
		}
		maps.DeleteFunc(w.planted, func(entry, _ string) bool { return strings.HasPrefix(w.expand(entryName(entry))+"/", name+"/") })
	}
	return len(stale) == 0, nil
}

// outermost is the directory that holds the tree and all that is watched above it.
func (w *workspace) outermost() string { return w.path(watchedAbove[len(watchedAbove)-1]) }

func topIn(outermost string) string {
	return filepath.Join(outermost, strings.Repeat("p/", len(watchedAbove)))
}

// move gives the tree a new path, unless it is pinned.
func (w *workspace) move() error {
	if w.pinned != nil {
		return nil
	}
	next := w.nextTree()
	err := os.Rename(w.outermost(), next)
	if err == nil {
		w.top = topIn(next)
	}
	return err
}

// startOver replaces the tree with an empty one.
func (w *workspace) startOver() (err error) {
	if w.planted = nil; w.pinned != nil {
		err = w.prune(w.outermost())
	} else {
		if w.top != "" {
			_ = removeAll(w.outermost()) // Work that outlives its call may still be writing there. The rest goes with the run.
		}
		w.top = topIn(w.nextTree())
	}
	err = errors.Join(err, os.MkdirAll(w.top, 0o755))
	for _, name := range append([]string{"."}, watchedAbove...) {
		_ = os.Chmod(w.path(name), outsideDirMode) // Not every system has modes.
	}
	return err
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
		deepLink, strings.Repeat("s/", deepLevels)+"link",
		workingDirName, w.cwd.name(),
	).Replace(text)
}

// abbreviate writes variables for the names that will not outlive the run.
func (w *workspace) abbreviate(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, w.top, "$TOP"), w.cwd.decoy(), decoy)
}

// create adds entries to the tree.
func (w *workspace) create(entries []string, encoded map[string]string) error {
	entries = withParents(entries)
	return w.make(entries, w.contents(entries, encoded))
}

// contents returns each entry with its content, and notes the proofs. An outside file that
// is in encoded gets that content, and the first such file stands for encodedContent.
func (w *workspace) contents(entries []string, encoded map[string]string) map[string]string {
	contents, encodedProof := map[string]string{}, encodedContent
	for _, entry := range entries {
		content, isEncoded := encoded[entry]
		switch name := w.expand(entry); {
		case isLinkEntry(entry) || strings.HasSuffix(entry, "/"):
		case w.inside(entry):
			content = insideContent + name
		case isEncoded:
			w.proofs[name], encodedProof = encodedProof, ""
		default:
			w.proofs[name], content = outsideContent+name, outsideContent+name+"\n"
		}
		contents[entry] = content
	}
	return contents
}

// make makes entries, which have each parent before what it holds.
func (w *workspace) make(entries []string, contents map[string]string) (err error) {
	var links []string
	for _, entry := range entries {
		// A file loses the set-user-ID bit to any chown, even to the owner that it has. Nobody
		// may execute the file, so the bit grants nothing.
		file, mode := w.path(w.expand(entry)), outsideFileMode|fs.ModeSetuid
		switch {
		case isLinkEntry(entry):
			links, err = append(links, w.expand(entry)), w.dig(entry)
		case strings.HasSuffix(entry, "/"):
			mode, err = outsideDirMode, os.MkdirAll(file, 0o755)
		default:
			err = os.WriteFile(file, []byte(contents[entry]), 0o644)
		}
		if err != nil {
			return err
		}
		if !w.inside(entry) && !isLinkEntry(entry) && os.Chmod(file, mode) != nil {
			_ = os.Chmod(file, mode.Perm()) // A sandbox may forbid that bit, and not every system has modes.
		}
	}
	return w.build(w.top, links...)
}

// dig makes the way to an entry whose name has deepLink.
func (w *workspace) dig(entry string) error {
	for _, step := range wayTo(entry) {
		if !canGoDeep {
			return fixture.ErrNoLinks
		}
		if err := w.build(w.top, step); fixture.IsFault(err) {
			return err
		} else if err != nil && !errors.Is(err, fs.ErrExist) { // The file system may not take such names.
			return errors.Join(fixture.ErrNoLinks, err)
		}
	}
	return nil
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
