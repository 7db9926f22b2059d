package sys

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

// SameDir is CompareDirs for a caller to whom "different" is the safe answer.
func SameDir(a, b Origin) bool {
	same, _ := CompareDirs(a, b)
	return same
}

// CompareDirs reports whether a and b, which have equal IDs, are one directory.
// Equal IDs do not prove that: every btrfs subvolume has the number 256, and
// through NFS or FUSE they all share one device.
//
// A file handle settles it where the system gives one. Elsewhere the two count as
// one directory if their names do not tell them apart and all their attributes,
// down to the time of their last change, are equal. If there is no answer, the error is
// a fault of the server or ErrChanged.
func CompareDirs(a, b Origin) (bool, error) {
	same, known := SameHandle(a, b)
	// FUSE can give each letter case of one name a handle of its own.
	otherCase := a.Real != b.Real && strings.EqualFold(a.Real, b.Real)
	if same || known && !otherCase {
		return same, nil
	}
	if apart, err := listedApart(a, b); apart || err != nil {
		return false, err
	}
	return sameAttributes(a, b)
}

// listedApart reports whether one directory lists both of the names in which the
// real paths of a and b last differ.
//
// On one mount a directory has one name, so two listed names lead to two
// directories. Another letter case of a name is found, but is not listed.
func listedApart(a, b Origin) (bool, error) {
	if onDifferentMounts(a, b) {
		return false, nil
	}
	path := a.Real
	var below []string
	for filepath.Base(path) == filepath.Base(b.Real) && isBelowTop(path) {
		below, path, b = append(below, filepath.Base(path)), filepath.Dir(path), b.Parent()
	}
	if !isBelowTop(path) || !isBelowTop(b.Real) {
		return false, nil
	}
	nameA, nameB := filepath.Base(path), filepath.Base(b.Real)

	// An open directory may have been renamed, and then its old name proves nothing.
	var parent Cursor
	parent.Start(b.Parent())
	defer parent.Close()
	for _, name := range slices.Backward(append(below, nameA)) {
		if info, err := parent.Lookup(name); info.Kind != Directory {
			return false, UnlessNameError(err)
		}
		parent.Enter(name)
	}
	if same, err := sameAttributes(a, parent.Origin()); !same && !errors.Is(err, ErrChanged) {
		return false, err
	}
	parent.Start(b.Parent())
	names, err := parent.list()
	if err != nil {
		return !strings.EqualFold(nameA, nameB), UnlessNameError(err)
	}
	return slices.Contains(names, nameA) && slices.Contains(names, nameB), nil
}

func isBelowTop(path string) bool { return path != "" && filepath.Dir(path) != path }

// sameAttributes looks at a before and after b, so that a write to one directory
// cannot make it seem two. If a never holds still, the error is ErrChanged.
func sameAttributes(a, b Origin) (bool, error) {
	for range MaxRaces {
		before, errBefore := a.Stat()
		other, errOther := b.Stat()
		after, errAfter := a.Stat()
		switch err := cmp.Or(errBefore, errOther, errAfter); {
		case err != nil:
			return false, UnlessNameError(err)
		case other == before || other == after:
			return true, nil
		case before == after, other.ID != before.ID:
			return false, nil
		}
	}
	return false, ErrChanged
}
