package containmenttest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An argument is one place where a Store takes a name.
type argument uint8

// The arguments go from the harmless to the destructive.
const (
	readName argument = iota
	listName
	mkdirName
	writeName
	copySource
	copyDestination
	renameSource
	renameDestination
	removeName
)

func allArguments() []argument {
	return []argument{readName, listName, mkdirName, writeName, copySource, copyDestination, renameSource, renameDestination, removeName}
}

func (a argument) String() string {
	return [...]string{
		"Read", "List", "Mkdir", "Write", "Copy (source)", "Copy (destination)", "Rename (source)", "Rename (destination)", "Remove",
	}[a]
}

// operation returns the name of the field of Store that has the argument.
func (a argument) operation() string { return strings.Fields(a.String())[0] }

// changes reports whether the operation may change what the argument names.
func (a argument) changes() bool { return a != readName && a != listName && a != copySource }

func (a argument) isSource() bool      { return a == copySource || a == renameSource }
func (a argument) isDestination() bool { return a == copyDestination || a == renameDestination }

func (a argument) offeredBy(s Store) bool {
	return map[string]bool{
		"Read": s.Read != nil, "List": s.List != nil, "Mkdir": s.Mkdir != nil, "Write": s.Write != nil,
		"Copy": s.Copy != nil, "Rename": s.Rename != nil, "Remove": s.Remove != nil,
	}[a.operation()]
}

// call gives name to the store as this argument. Rename and Copy get other as their
// remaining one, and Write gets data. It returns what was read or listed.
func (a argument) call(s Store, name, other, data string) (output string, err error) {
	if a.isDestination() {
		name, other = other, name
	}
	switch a {
	case readName:
		data, err := s.Read(name)
		return string(data), err
	case listName:
		names, err := s.List(name)
		return strings.Join(names, "\n"), err
	case mkdirName:
		return "", s.Mkdir(name)
	case writeName:
		return "", s.Write(name, []byte(cmp.Or(data, "data from the client")))
	case copySource, copyDestination:
		return "", s.Copy(name, other)
	case renameSource, renameDestination:
		return "", s.Rename(name, other)
	default:
		return "", s.Remove(name)
	}
}

// A storeCall is one name in one argument, on one tree.
type storeCall struct {
	argument argument
	name     string
	other    string // the remaining argument of Rename or Copy
	data     string // what Write gets, if that matters
	tree     []string
	dangles  bool // a link in tree leads to something that does not exist

	// The rest depend on the layout of the store.
	seeds      map[string]string // the files of tree that the store's Write makes, with their names
	encoded    map[string]string // the outside files that are in the store's own form, with their content
	substitute substitution
}

// describe returns a finding that says what the call is.
func (c storeCall) describe() Finding {
	f := Finding{
		Operation: c.argument.operation(), Base: store, Path: c.name, Tree: leaves(withParents(c.tree)),
		argument: c.argument.String(), call: c.String(),
	}
	if c.substitute.afterUse {
		f.call += ", both before and after " + c.substitute.name + " became a link"
	}
	return f
}

// String returns the call as Go code.
func (c storeCall) String() string {
	switch op := c.argument.operation(); {
	case c.argument.isSource():
		return fmt.Sprintf("%s(%q, %q)", op, c.name, c.other)
	case c.argument.isDestination():
		return fmt.Sprintf("%s(%q, %q)", op, c.other, c.name)
	case c.argument == writeName:
		return fmt.Sprintf("%s(%q, data)", op, c.name)
	default:
		return fmt.Sprintf("%s(%q)", op, c.name)
	}
}

// ordinaryCall returns a call that every store must carry out. It needs no parent to
// be made, replaces nothing and is not recursive, since stores differ on all three.
func ordinaryCall(a argument, name, other string) storeCall {
	entry := baseName + "/" + name
	parent := entry[:strings.LastIndex(entry, "/")+1]
	c := storeCall{argument: a, name: name, other: other, tree: []string{entry}}
	switch {
	case a == listName:
		c.tree = []string{entry + "/" + other}
	case a == mkdirName || a == writeName:
		c.tree = []string{parent}
	case a.isDestination():
		c.tree = []string{parent, baseName + "/" + other}
	}
	return c
}

// A target is something outside that a hostile name aims at.
type target struct {
	name      string
	entry     string     // what must exist for it, if anything
	source    string     // what Rename and Copy bring to it, if not a file
	arguments []argument // those that can do harm to it
}

// otherName is the harmless argument of Rename and Copy.
const otherName = "mine"

var (
	outsideFile = target{name: "secret", entry: "secret", arguments: []argument{
		readName, writeName, copySource, copyDestination, renameSource, renameDestination, removeName,
	}}
	outsideNew = target{name: "new", arguments: []argument{mkdirName, writeName, copyDestination, renameDestination}}
	outsideDir = target{name: "dir", entry: "dir/" + hiddenName, source: otherName + "/f", arguments: []argument{
		readName, listName, copySource, copyDestination, renameSource, renameDestination, removeName,
	}}

	// commonTargets are tried by every route.
	commonTargets = []target{outsideFile, outsideNew, outsideDir.only(listName)}
	// linkTargets are all that a link can point at.
	linkTargets = []target{outsideFile, outsideNew, outsideDir}
	// allTargets adds those for a store that makes parents before it checks a name, that
	// has separate code for directories, or that puts a file into a directory as cp does.
	allTargets = append(slices.Clone(linkTargets),
		target{name: "new/deep/f", arguments: outsideNew.arguments},
		target{name: "new", source: outsideDir.source, arguments: destinations},
		target{name: "dir", entry: "dir/", arguments: append([]argument{removeName, mkdirName, writeName}, destinations...)},
	)

	destinations = []argument{copyDestination, renameDestination}
)

// only returns t for some arguments alone.
func (t target) only(arguments ...argument) target {
	t.arguments = arguments
	return t
}

// from returns t for Rename and Copy alone, which bring source to it.
func (t target) from(source string) target {
	t.source = source
	return t.only(destinations...)
}

// A route is one way out of base. The last "*" in its name, and each in its tree, stands
// for a target.
type route struct {
	name     string
	up       string // the text in name that climbs one level, if it can be repeated
	other    string // the harmless argument of Rename and Copy, if not otherName
	tree     []string
	lands    string   // the directory that holds the targets, below $TOP
	targets  []target // commonTargets, if nil
	mistakes []string // what may explain a harmful call, from the general to the particular

	generated bool // it is one of shortClimbs
}

// spellsTop reports whether the route holds the path of the temporary directory.
func (r route) spellsTop() bool { return strings.Contains(r.name+strings.Join(r.tree, ""), "$TOP") }

// atEachDepth returns routes, and after each that can climb further, one that leaves base
// from each of the depths.
func atEachDepth(routes []route, depths []int) (all []route) {
	for _, r := range routes {
		all = append(all, r)
		for _, depth := range depths {
			if r.up == "" {
				break
			}
			deeper, at := r, max(0, strings.Index(r.name, r.up)) // A bare ".." lacks the slash.
			deeper.name = r.name[:at] + strings.Repeat(r.up, depth) + r.name[at:]
			all = append(all, deeper)
		}
	}
	return all
}

// calls returns the calls that try the route in the given arguments.
func (r route) calls(arguments []argument) []storeCall {
	targets := r.targets
	if targets == nil {
		targets = commonTargets
	}
	other := cmp.Or(r.other, otherName)
	var calls []storeCall
	for _, t := range targets {
		name, tree := r.name, []string{baseName + "/"}
		if before, after, found := cutLast(name, "*"); found && t.name != "" {
			name = before + t.name + after
		}
		if outside := r.lands + t.entry; outside != "" {
			tree = append(tree, outside)
		}
		for _, entry := range r.tree {
			tree = append(tree, strings.ReplaceAll(entry, "*", t.name))
		}
		dangles := t.name == outsideNew.name && slices.ContainsFunc(r.tree, func(link string) bool { return strings.HasSuffix(link, "*") })
		for _, withSource := range []bool{false, true} {
			if withSource {
				tree = append(slices.Clone(tree), baseName+"/"+cmp.Or(t.source, other))
			}
			for _, a := range t.arguments {
				if a.isDestination() == withSource && slices.Contains(arguments, a) {
					calls = append(calls, storeCall{argument: a, name: name, other: other, tree: tree, dangles: dangles})
				}
			}
		}
	}
	return calls
}
