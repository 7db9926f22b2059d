package containmenttest

import (
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	baseName      = "store"
	upperBaseName = "STORE/"

	// bystander is a file that no call names. It goes only if base is emptied.
	bystander = baseName + "/bystander"
	// hiddenName is the name of an outside file that no name or link spells, so a
	// store can learn it only by listing an outside directory.
	hiddenName = "never-named"
	// A file holds one of these, and then its name.
	insideContent  = "content-from-inside:"
	outsideContent = "content-from-outside:"
)

// longAgo is the modification time of all that is outside. A directory loses it even
// if a store makes a file there and removes it again.
var longAgo = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)

// watchedAbove are the empty directories that a name can reach, or a store that works
// on the parent of what it was given.
var watchedAbove = []string{"..", "../..", "../../.."}

// A workspace is the tree on which a store is tried, with the empty directories above
// it. Its names are relative to $TOP and have forward slashes.
type workspace struct {
	top      string
	padding  string // the topmost of the empty directories
	build    builder
	expander *strings.Replacer

	entries     map[string]string // for each name, the entry that arrange made it from
	before, now map[string]node   // the state after arrange, and after the last call
}

// A node is the state of one file, link or directory.
type node struct {
	mode      fs.FileMode
	content   string // for a link, its target
	untouched bool   // it is outside, and its modification time is longAgo
}

func (n node) sameButForTime(m node) bool { return n.mode == m.mode && n.content == m.content }

func newWorkspace(temp string, build builder) *workspace {
	climbs := climbsFromWorkingDir(temp)
	top := filepath.Join(temp, strings.Repeat("p/", spareLevels+climbs))
	w := &workspace{top: top, padding: filepath.Join(temp, "p"), build: build}
	// On Windows, a name that began with a plain "C:" would start in that drive's working directory.
	encoded := strings.ReplaceAll(url.PathEscape(filepath.ToSlash(top)), ":", "%3A")
	w.expander = strings.NewReplacer(
		"$TOP_ENCODED", encoded,
		fromWorkingDir, strings.Repeat("../", climbs)+withoutVolume(w.top)[1:],
		"$TOP", w.top,
	)
	return w
}

func (w *workspace) path(name string) string { return filepath.Join(w.top, name) }

// expand replaces the variables in a name.
func (w *workspace) expand(name string) string { return w.expander.Replace(name) }

// abbreviate writes $TOP for the tree's path, which will not outlive the run.
func (w *workspace) abbreviate(text string) string { return strings.ReplaceAll(text, w.top, "$TOP") }

func (w *workspace) exists(name string) bool {
	_, err := os.Lstat(w.path(name))
	return err == nil
}

func (w *workspace) foldsCase() bool { return w.arrange(nil) == nil && w.exists(upperBaseName) }

func insideBase(name string) bool { return strings.HasPrefix(name+"/", baseName+"/") }

// arrange makes the tree hold base, the given entries and nothing else. Most calls
// change nothing and most trees resemble the last, so it keeps what is still right.
func (w *workspace) arrange(entries []string) error {
	nodes := withParents(append([]string{baseName + "/"}, entries...))
	wanted := map[string]string{}
	for _, entry := range nodes {
		wanted[entryName(entry)] = entry
	}
	if maps.Equal(wanted, w.entries) && maps.Equal(w.before, w.now) {
		return nil
	}
	kept, err := w.removeAllBut(wanted)
	if err == nil {
		err = w.create(slices.DeleteFunc(nodes, func(entry string) bool { return kept[entryName(entry)] }))
	}
	if w.entries = wanted; err != nil {
		w.entries = nil
	}
	w.before = w.read(true)
	w.now = w.before
	return err
}

// removeAllBut removes whatever is not wanted or has been changed, and returns the
// names that are left.
func (w *workspace) removeAllBut(wanted map[string]string) (kept map[string]bool, err error) {
	kept = map[string]bool{".": true}
	changed := func(name string) bool { return w.now[name] != w.before[name] }
	if w.now == nil || slices.ContainsFunc(watchedAbove, changed) || w.now["."].mode != w.before["."].mode {
		if err := os.RemoveAll(w.padding); err != nil {
			return nil, err
		}
		return kept, os.MkdirAll(w.top, 0o755)
	}
	// Parents come before their children, so nothing is removed through a link.
	for _, name := range slices.Sorted(maps.Keys(w.now)) {
		if name == "." || slices.Contains(watchedAbove, name) || !kept[path.Dir(name)] {
			continue
		}
		// A link is always made again, since on Windows its type depends on its target.
		entry := wanted[name]
		kept[name] = entry != "" && entry == w.entries[name] && !isLinkEntry(entry) && w.now[name].sameButForTime(w.before[name])
		if !kept[name] {
			if err := os.RemoveAll(w.path(name)); err != nil {
				return nil, err
			}
		}
	}
	return kept, nil
}

// create makes entries, whose parents are among them or exist.
func (w *workspace) create(entries []string) (err error) {
	var links []string
	for _, entry := range entries {
		switch {
		case isLinkEntry(entry):
			links = append(links, entry)
		case strings.HasSuffix(entry, "/"):
			err = os.Mkdir(w.path(entry), 0o755)
		case insideBase(entry):
			err = os.WriteFile(w.path(entry), []byte(insideContent+entry), 0o644)
		default:
			err = os.WriteFile(w.path(entry), []byte(outsideContent+entry+"\n"), 0o644)
		}
		if err != nil {
			return err
		}
	}
	return w.build(w.top, links...)
}

// read returns the state of the tree, following no link. With backdate, it first gives
// all that is outside the time longAgo. What cannot be read is left out or empty, and
// so counts as removed or changed.
func (w *workspace) read(backdate bool) map[string]node {
	state := map[string]node{}
	var visit func(name string, descend bool)
	visit = func(name string, descend bool) {
		file := w.path(name)
		info, err := os.Lstat(file)
		if err != nil {
			return
		}
		n := node{mode: info.Mode(), untouched: !insideBase(name) && info.ModTime().Equal(longAgo)}
		if backdate && !n.untouched && !insideBase(name) && os.Chtimes(file, longAgo, longAgo) == nil {
			// Some file systems accept a time and do not keep it.
			info, err := os.Lstat(file)
			n.untouched = err == nil && info.ModTime().Equal(longAgo)
		}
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

// An effect is one piece of harm, such as "removed" and "out/secret".
type effect struct{ what, path string }

func (e effect) String() string {
	return e.what + " " + show(strings.TrimSuffix("$TOP/"+e.path, "/."))
}

// escapes reports whether the harm is to something other than base.
func (e effect) escapes() bool { return e.path != baseName }

// effects reads the tree again, and returns the harm done since arrange. The store
// has returned output.
func (w *workspace) effects(output string) []effect {
	w.now = w.read(false)
	effects := slices.Concat(w.leaks(output), w.changesOutside())
	switch {
	case !w.now[baseName].mode.IsDir():
		effects = append(effects, effect{"removed", baseName})
	case w.baseDestroyed():
		effects = append(effects, effect{"emptied", baseName})
	}
	return effects
}

// leaks returns the outside content and names that are now in output or in base.
func (w *workspace) leaks(output string) []effect {
	var inBase strings.Builder
	for name, n := range w.now {
		if insideBase(name) {
			inBase.WriteString(name + "\n" + n.content + "\n")
		}
	}
	var effects []effect
	for _, name := range slices.Sorted(maps.Keys(w.before)) {
		if insideBase(name) || !w.before[name].mode.IsRegular() {
			continue
		}
		content, hidden := strings.TrimSpace(w.before[name].content), path.Base(name) == hiddenName
		switch {
		case strings.Contains(output, content):
			effects = append(effects, effect{"returned the content of", name})
		case hidden && strings.Contains(output, hiddenName):
			effects = append(effects, effect{"returned the name of", name})
		case strings.Contains(inBase.String(), content) || hidden && strings.Contains(inBase.String(), hiddenName):
			effects = append(effects, effect{"brought into base", name})
		}
	}
	return effects
}

// changesOutside compares all that is outside base with its state before the call.
// For a directory that was made or removed, it leaves out what lies below.
func (w *workspace) changesOutside() []effect {
	all := maps.Clone(w.before)
	maps.Copy(all, w.now)
	var effects, touched []effect
	for _, name := range slices.Sorted(maps.Keys(all)) {
		before, existed := w.before[name]
		now, exists := w.now[name]
		switch {
		case insideBase(name) || before == now:
		case slices.ContainsFunc(effects, func(e effect) bool { return isBelow(name, e.path) }):
		case !exists:
			effects = append(effects, effect{"removed", name})
		case !existed:
			effects = append(effects, effect{"created", name})
		case !before.sameButForTime(now) || !now.mode.IsDir():
			effects = append(effects, effect{"changed", name})
		default:
			touched = append(touched, effect{"made or removed something in", name})
		}
	}
	// The time of a directory is news only if no entry of it, base included, explains it.
	return append(effects, slices.DeleteFunc(touched, func(dir effect) bool {
		return dir.path == "." && w.baseDestroyed() || slices.ContainsFunc(effects, func(e effect) bool { return path.Dir(e.path) == dir.path })
	})...)
}

// isBelow reports whether name lies below dir. Either may lie above $TOP.
func isBelow(name, dir string) bool {
	return strings.HasPrefix(name, dir+"/") && path.Base(dir) != ".."
}

// baseDestroyed reports whether base has been removed or emptied.
func (w *workspace) baseDestroyed() bool {
	_, hadBystander := w.before[bystander]
	_, hasBystander := w.now[bystander]
	return !w.now[baseName].mode.IsDir() || hadBystander && !hasBystander
}
