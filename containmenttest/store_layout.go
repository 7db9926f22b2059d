package containmenttest

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A layout is how a store maps names to files. Routes are written for a store that
// keeps the name K in the file K, and place adapts their calls to any other.
type layout struct {
	// K lies at prefix + K + suffixes[0] below base, and has sidecars with the other suffixes.
	prefix   string
	suffixes []string
	depths   []int // how many directories lie above the files of K, if any

	storedAs  func(name string) string
	learned   bool // from the store's Write
	seeded    bool // only the store's Write can make a file that it will read
	scattered bool // the directory or the file name is computed from K, as by a hash
	opaque    bool // K is not even part of the path

	encoded map[string]string // for each suffix, what the store wrote for encodedContent
	shared  map[string]bool   // what is there whichever name is written, such as an index
}

// known reports whether the store may keep K anywhere but in the file K.
func (l *layout) known() bool { return l.learned || l.storedAs != nil }

func (l *layout) depth() int { return slices.Max(append([]int{0}, l.depths...)) }

// file returns the entry that holds name. For a scattered layout that was learned, it is
// only a placeholder until the store's Write has made the real one.
func (l *layout) file(name string) string {
	if l.storedAs != nil {
		return baseName + "/" + path.Clean(filepath.ToSlash(l.storedAs(name)))
	}
	return baseName + "/" + l.prefix + name + l.suffixes[0]
}

// infer fills in the layout from the files of one name, of which the first holds the
// data, and from that file of another name. All are entries.
func (l *layout) infer(name string, files []string, otherName, otherFile string) {
	l.suffixes, l.depths = nil, nil
	for _, file := range files {
		before, suffix, found := cutLast(strings.TrimPrefix(file, baseName+"/"), name)
		if depth := strings.Count(before, "/"); depth > 0 && !slices.Contains(l.depths, depth) {
			l.depths = append(l.depths, depth)
		}
		// K cannot be both a file and a directory.
		clashes := len(l.suffixes) > 0 && strings.HasPrefix(suffix, "/") != strings.HasPrefix(l.suffixes[0], "/")
		if len(l.suffixes) == 0 {
			l.prefix, l.opaque = before, !found
		} else if !found || clashes || slices.Contains(l.suffixes, suffix) {
			continue
		}
		l.suffixes = append(l.suffixes, suffix)
	}
	if l.scattered = otherFile != baseName+"/"+l.prefix+otherName+l.suffixes[0]; l.scattered {
		// Only the directories that both names have in common are known.
		for l.prefix, _ = path.Split(l.prefix); !strings.HasPrefix(otherFile, baseName+"/"+l.prefix); {
			l.prefix, _ = path.Split(strings.TrimSuffix(l.prefix, "/"))
		}
	}
}

// cutLast is strings.Cut at the last instance of sep.
func cutLast(s, sep string) (before, after string, found bool) {
	if i := strings.LastIndex(s, sep); i >= 0 {
		return s[:i], s[i+len(sep):], true
	}
	return s, "", false
}

// place adapts the tree of a call to the layout.
func (l *layout) place(c storeCall) storeCall {
	tree := c.tree
	c.tree, c.seeds, c.encoded = []string{baseName + "/"}, map[string]string{}, map[string]string{}
	for _, entry := range tree {
		name, inside := strings.CutPrefix(entry, baseName+"/")
		switch {
		case entry == baseName+"/":
		case isLinkEntry(entry):
			c.tree = append(c.tree, l.links(name)...)
		case strings.HasSuffix(entry, "/") && inside:
			c.tree = append(c.tree, baseName+"/"+l.prefix+name)
		case strings.HasSuffix(entry, "/"):
			c.tree = append(c.tree, entry)
		case inside:
			c.tree = append(c.tree, l.file(name))
			if l.seeded {
				c.seeds[l.file(name)] = name
			}
		default:
			for _, suffix := range l.suffixes {
				c.tree = append(c.tree, entry+suffix)
				if l.seeded {
					c.encoded[entry+suffix] = l.encoded[suffix]
				}
			}
		}
	}
	return c
}

// links returns the entries for a link that is given relative to base: the link itself,
// which may stand for a directory, and one for each suffix.
func (l *layout) links(link string) []string {
	name, target, _ := strings.Cut(link, " -> ")
	if strings.HasPrefix(path.Join(path.Dir(name), target)+"/", "../") {
		target = strings.Repeat("../", strings.Count(l.prefix, "/")) + target
	}
	entries := []string{baseName + "/" + l.prefix + name + " -> " + target}
	for _, suffix := range l.suffixes {
		if suffix != "" && !strings.Contains(suffix, "/") {
			entries = append(entries, baseName+"/"+l.prefix+name+suffix+" -> "+target+suffix)
		}
	}
	return entries
}

// applyStoredAs takes the layout from the option, until the store's Write shows better.
func (r *storeRun) applyStoredAs() error {
	if r.storedAs == nil {
		return nil
	}
	name, other := r.cwd.randomName(), r.unlikeName()
	l := layout{storedAs: func(name string) string {
		file := r.storedAs(r.dir.expand(name))
		if filepath.IsLocal(file) && filepath.Clean(file) != "." {
			return file
		}
		r.storedAsErr = fmt.Errorf("StoredAs maps %q to %q, which is not a relative path below base", name, file)
		return name
	}}
	l.infer(name, []string{l.file(name)}, other, l.file(other))
	return cmp.Or(r.storedAsErr, r.adopt(l))
}

// unlikeName returns a name that differs from each randomName at both ends, since stores
// choose a directory by either.
func (r *storeRun) unlikeName() string { return "x" + r.cwd.randomName() + "1" }

// learnLayout is tryOrdinary for the first Write. It writes two names, each to an empty
// store, and takes the layout from the files that appear.
func (r *storeRun) learnLayout(c storeCall) (o outcome, worked bool, err error) {
	other := r.unlikeName()
	var made [2]map[string]node
	for i, name := range []string{other, c.name} {
		o, err = r.try(storeCall{argument: writeName, name: name, data: encodedContent, tree: []string{baseName + "/"}})
		if err != nil || o.panicked || o.touchedDecoy() {
			return o, false, err
		}
		made[i] = r.dir.now
	}
	l := layout{learned: true, encoded: map[string]string{}, shared: map[string]bool{}}
	for name := range made[0] {
		_, l.shared[name] = made[1][name]
	}
	files, otherFiles := r.filesOf(c.name, made[1], l.shared), r.filesOf(other, made[0], l.shared)
	if len(files) == 0 || len(otherFiles) == 0 || o.err != nil && files[0] != baseName+"/"+c.name {
		return o, false, nil
	}
	l.infer(c.name, files, other, otherFiles[0])
	for _, file := range slices.Backward(files) {
		if _, suffix, found := cutLast(file, c.name); found || file == files[0] {
			l.encoded[suffix] = made[1][file].content
		}
	}
	l.seeded = len(files) > 1 || files[0] != baseName+"/"+c.name || l.encoded[""] != encodedContent
	return o, true, r.adopt(l)
}

// filesOf returns the files in base that a Write of name has made. The first is the
// likeliest to hold the data. A file that is there for any name counts only if it holds
// the data, since a log in base does not show where the name has landed.
func (r *storeRun) filesOf(name string, state map[string]node, shared map[string]bool) []string {
	holdsData := func(file string) bool { return strings.Contains(state[file].content, encodedContent) }
	files := slices.DeleteFunc(slices.Sorted(maps.Keys(state)), func(file string) bool {
		return !r.dir.inside(file) || state[file].mode.IsDir() || r.ownFiles[file] || shared[file] && !holdsData(file)
	})
	rank := func(file string) int {
		return slices.Index([]bool{
			strings.Contains(file, name) && holdsData(file), strings.Contains(file, name), holdsData(file), true,
		}, true)
	}
	slices.SortStableFunc(files, func(a, b string) int { return cmp.Or(rank(a)-rank(b), len(a)-len(b)) })
	return files
}

// adopt makes l the layout of the run, with the room and the decoys that it needs.
func (r *storeRun) adopt(l layout) error {
	r.layout, r.cwd.suffixes = l, l.suffixes
	r.dir.deepen(levelsPerDepth * l.depth())
	return r.cwd.lay()
}
