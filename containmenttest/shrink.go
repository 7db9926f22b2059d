package containmenttest

import (
	"math/bits"
	"path"
	"slices"
	"strings"
)

// maxSearched is the most files, links and directories of which every subset is
// tried.
const maxSearched = 7

// shrink returns the smallest part of tree for which shows is true, as it is for tree
// itself. The last call of shows that returns true is about that part. The names in
// likely are tried first, which usually saves dropping the others one by one.
func shrink(tree, likely []string, shows func(entries []string) bool) []string {
	nodes := withParents(tree)
	guess := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool {
		return !slices.ContainsFunc(likely, func(name string) bool { return strings.EqualFold(name, entryName(node)) })
	})
	if shows(leaves(guess)) {
		nodes = guess
	}
	if len(nodes) > maxSearched {
		nodes = dropEach(nodes, shows)
	}
	if len(nodes) <= maxSearched {
		nodes = search(nodes, shows)
	}
	return leaves(nodes)
}

// dropEach removes nodes, each with all below it, until no more can go.
func dropEach(nodes []string, shows func([]string) bool) []string {
	for before := -1; before != len(nodes); {
		before = len(nodes)
		for i := 0; i < len(nodes); i++ {
			rest := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return node == nodes[i] || holds(nodes[i], node) })
			if shows(leaves(rest)) {
				nodes, i = rest, i-1
			}
		}
	}
	return nodes
}

// search tries the subsets of nodes by size. Dropping one at a time is not
// enough, since two may be needed together or not at all.
func search(nodes []string, shows func([]string) bool) []string {
	for size := range len(nodes) {
		for mask := range uint(1) << len(nodes) {
			if bits.OnesCount(mask) != size {
				continue
			}
			var subset []string
			for i, node := range nodes {
				if mask>>i&1 != 0 {
					subset = append(subset, node)
				}
			}
			if len(withParents(subset)) == size && shows(leaves(subset)) {
				return subset
			}
		}
	}
	return nodes
}

// withParents spells out the directories that entries imply, each before what it
// holds.
func withParents(entries []string) []string {
	var nodes []string
	var add func(entry string)
	add = func(entry string) {
		if slices.Contains(nodes, entry) {
			return
		}
		if dir := path.Dir(entryName(entry)); dir != "." {
			add(dir + "/")
		}
		nodes = append(nodes, entry)
	}
	for _, entry := range entries {
		add(entry)
	}
	return nodes
}

// leaves undoes withParents.
func leaves(nodes []string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(dir string) bool {
		return slices.ContainsFunc(nodes, func(node string) bool { return holds(dir, node) })
	})
}

// holds reports whether the entry dir is a directory with node below it.
func holds(dir, node string) bool {
	return strings.HasSuffix(dir, "/") && node != dir && strings.HasPrefix(node, dir)
}
