// Package osrootdiff has no code. Its tests put the same calls through os.Root and
// containment.Root, and hold the list of differences in README.md to what happens.
package osrootdiff
