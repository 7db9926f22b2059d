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
	return !listedApart(a, b) && compareAttributes(a, b) == alike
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
	path := a.Real
	var below []string
	for filepath.Base(path) == filepath.Base(b.Real) && isBelowTop(path) {
		below, path, b = append(below, filepath.Base(path)), filepath.Dir(path), b.Parent()
	}
	if !isBelowTop(path) || !isBelowTop(b.Real) {
		return false
	}
	nameA, nameB := filepath.Base(path), filepath.Base(b.Real)

	// An open directory may have been renamed, and then its old name proves nothing.
	var parent Cursor
	parent.Start(b.Parent())
	defer parent.Close()
	for _, name := range slices.Backward(append(below, nameA)) {
		if info, err := parent.Lookup(name); info.Kind != Directory {
			return UnlessNameError(err) != nil
		}
		parent.Enter(name)
	}
	if compareAttributes(a, parent.Origin()) == unlike {
		return false
	}
	parent.Start(b.Parent())
	names, err := parent.list()
	if err != nil {
		return !strings.EqualFold(nameA, nameB)
	}
	return slices.Contains(names, nameA) && slices.Contains(names, nameB)
}

func isBelowTop(path string) bool { return path != "" && filepath.Dir(path) != path }

// A likeness is the result of compareAttributes.
type likeness uint8

const (
	undecided likeness = iota
	alike
	unlike
)

// compareAttributes looks at a before and after b, so that a write to one directory
// cannot make it seem two. If a never holds still, there is no answer.
func compareAttributes(a, b Origin) likeness {
	for range MaxRaces {
		before, errBefore := a.Stat()
		other, errOther := b.Stat()
		after, errAfter := a.Stat()
		switch {
		case errBefore != nil || errOther != nil || errAfter != nil:
			return unlike
		case other == before || other == after:
			return alike
		case before == after, other.ID != before.ID:
			return unlike
		}
	}
	return undecided
}
