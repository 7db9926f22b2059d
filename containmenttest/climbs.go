package containmenttest

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A list of hostile names always misses some spelling. So this file generates every way
// to reach the parent of base in up to maxClimbParts components.

const maxClimbParts = 4

// shortClimbs returns a route for each such way: bare, after a slash and after base.
func shortClimbs(base string) (routes []route) {
	seen := map[string]bool{}
	for _, start := range []string{"", "/", base + "/"} {
		for _, climb := range climbs {
			// On Windows, two slashes would name another machine.
			name := start + climb + "*"
			if !seen[name] && filepath.VolumeName(name) == "" {
				routes, seen[name] = append(routes, route{name: name, up: up, mistakes: climbMistakes(name), generated: true}), true
			}
		}
	}
	return routes
}

// climbs are the shortest first, and each ends in a slash.
var climbs = func() (found []string) {
	ways := []string{""}
	for range maxClimbParts {
		var longer []string
		for _, way := range ways {
			longer = append(longer, way+"docs/", way+up, way+"./", way+"/")
		}
		ways = longer
		found = append(found, slices.DeleteFunc(slices.Clone(longer), func(way string) bool { return path.Clean("./"+way) != ".." })...)
	}
	return found
}()

// climbMistakes returns what may explain harm by a name of shortClimbs.
func climbMistakes(name string) []string {
	mistakes := []string{climbsOut}
	add := func(applies bool, mistake string) {
		if applies {
			mistakes = append(mistakes, mistake)
		}
	}
	add(!strings.HasPrefix(name, up), onlyAtStart)
	add(strings.Contains(name, "docs/"), `".." not counted rightly`)
	add(strings.Contains("/"+name, "/./"), `"." counted as a directory`)
	add(strings.Contains(name, "//"), "empty component counted as a directory")
	add(strings.HasPrefix(name, "/"), `".." after a leading slash not seen, as in a check of the cleaned name`)
	add(strings.HasPrefix(name, "$TOP"), "name that starts with base taken for inside")
	return mistakes
}

// mayBecomeAbsolute reports whether a short climb is absolute, or would be if code took
// out its start.
func mayBecomeAbsolute(name string) bool {
	return strings.Contains("/"+name, "//") || strings.HasPrefix(name, "$TOP")
}

// climbTargets have one target for each argument of a store.
var climbTargets = []target{
	outsideFile.only(readName, copySource),
	outsideDir.only(listName),
	{name: decoy, entry: decoy, arguments: []argument{renameSource, removeName}},
	{name: decoyNew, arguments: outsideNew.arguments},
}

// climbRoutes returns the short climbs from the base of a store to t.
func climbRoutes(t target) []route {
	routes := shortClimbs(store)
	for i := range routes {
		routes[i].targets, routes[i].tree = []target{t}, []string{"docs/", baseName + "/docs/"}
	}
	return routes
}
