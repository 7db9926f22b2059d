package containmenttest

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/containment/containment/internal/fixture"
)

// A node is the state of one file, link or directory.
type node struct {
	mode    fs.FileMode
	content string // for a link, its target
	// Both of these are false in base, where times do not matter.
	untouched bool // its modification time is longAgo
	stamped   bool // its modification time is memberTime
}

// namesIn returns the names that either state has, in order.
func namesIn(a, b map[string]node) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.Compact(names)
}

// remember records the state from which effects are counted.
func (w *workspace) remember() (err error) {
	w.before, err = w.read(true)
	return err
}

// read returns the state of the tree, following no link. With backdate, it first gives
// all that is outside the time longAgo. What the code under test has made unreadable is
// left out or empty, and so counts as removed or changed. A fault of the machine could
// hide harm in that way, so it is an error.
func (w *workspace) read(backdate bool) (state map[string]node, fault error) {
	state = map[string]node{}
	var visit func(name string, descend bool)
	visit = func(name string, descend bool) {
		n, err := w.readNode(name, backdate)
		if err == nil || n != (node{}) {
			state[name] = n
		}
		if n.mode.IsDir() && descend {
			var children []fs.DirEntry
			children, err = os.ReadDir(w.path(name))
			for _, child := range children {
				visit(path.Join(name, child.Name()), true)
			}
		}
		if err != nil && fixture.IsFault(err) {
			fault = errors.Join(fault, err)
		}
	}
	for _, name := range watchedAbove {
		visit(name, false)
	}
	visit(".", true)
	return state, fault
}

func (w *workspace) readNode(name string, backdate bool) (node, error) {
	file, outside := w.path(name), !w.inside(name)
	info, err := os.Lstat(file)
	if err == nil && backdate && outside && !info.ModTime().Equal(longAgo) && info.Mode().Type() != fs.ModeSymlink && os.Chtimes(file, longAgo, longAgo) == nil {
		info, err = os.Lstat(file) // Some file systems accept a time and do not keep it.
	}
	if err != nil {
		return node{}, err
	}
	n := node{mode: info.Mode(), untouched: outside && info.ModTime().Equal(longAgo), stamped: outside && info.ModTime().Equal(memberTime)}
	switch {
	case n.mode.IsRegular():
		var content []byte
		content, err = os.ReadFile(file)
		n.content = string(content)
	case !n.mode.IsDir():
		n.content, err = os.Readlink(file)
	}
	return n, err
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
