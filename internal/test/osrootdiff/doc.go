// Package osrootdiff has no code. Its tests put the same calls through os.Root and
// containment.Root, and hold the list of differences in docs/migrating.md to what happens.
package osrootdiff
