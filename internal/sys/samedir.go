package sys

import (
	"path/filepath"
	"slices"
	"strings"
)

// SameDir reports whether a and b, which have equal IDs, are one directory.
// Equal IDs do not prove that: every btrfs subvolume has the number 256, and
// through NFS or FUSE they all share one device.
//
// A file handle settles it where the system gives one. Elsewhere the two count as
// one directory if their names do not tell them apart and all their attributes,
// down to the time of their last change, are equal.
func SameDir(a, b Origin) bool {
	same, known := SameHandle(a, b)
	// FUSE can give each letter case of one name a handle of its own.
	otherCase := a.Real != b.Real && strings.EqualFold(a.Real, b.Real)
	if same || known && !otherCase {
		return same
	}
	return !listedApart(a, b) && sameAttributes(a, b)
}

// listedApart reports whether one directory lists both of the names in which the
// real paths of a and b last differ.
//
// On one mount a directory has one name, so two listed names lead to two
// directories. Another letter case of a name is found, but is not listed.
func listedApart(a, b Origin) bool {
	if onDifferentMounts(a, b) {
		return false
	}
	for filepath.Base(a.Real) == filepath.Base(b.Real) && isBelowTop(a.Real) {
		a.Real, b = filepath.Dir(a.Real), b.Parent()
	}
	if !isBelowTop(a.Real) || !isBelowTop(b.Real) {
		return false
	}
	nameA, nameB := filepath.Base(a.Real), filepath.Base(b.Real)

	var parent Cursor
	parent.Start(b.Parent())
	defer parent.Close()
	if _, err := parent.Lookup(nameA); err != nil {
		return ServerFault(err) != nil
	}
	names, err := parent.list()
	if err != nil {
		return !strings.EqualFold(nameA, nameB)
	}
	return slices.Contains(names, nameA) && slices.Contains(names, nameB)
}

func isBelowTop(path string) bool { return path != "" && filepath.Dir(path) != path }

// sameAttributes looks at a before and after b, so that a write to one directory
// cannot make it seem two. If a never holds still, the answer is no.
func sameAttributes(a, b Origin) bool {
	for range MaxRaces {
		before, errBefore := a.Stat()
		other, errOther := b.Stat()
		after, errAfter := a.Stat()
		switch {
		case errBefore != nil || errOther != nil || errAfter != nil:
			return false
		case other == before || other == after:
			return true
		case before == after:
			return false
		}
	}
	return false
}
