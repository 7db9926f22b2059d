package extract

import (
	"cmp"
	"errors"
	"io/fs"
	"runtime"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

var (
	errNoEarlier = fault.Because(containment.ErrNotRegular, "a hard link needs an earlier file or symbolic link")
	errExcluded  = fault.Because(containment.ErrNotRegular, "a hard link needs a member that is not excluded")
)

// targetError adds a link's target to the reason for refusing the link.
type targetError struct {
	target string
	err    error
}

func aboutTarget(target string, err error) error {
	return &targetError{fault.QuoteShort(target), fault.StripPath(err)}
}

func (e *targetError) Error() string { return "link to " + e.target + ": " + e.err.Error() }
func (e *targetError) Unwrap() error { return e.err }

// admitLink returns why the options refuse a link, wherever it leads.
func (s *stage) admitLink(m *member) error {
	what := "the member is one"
	if m.kind == hardLink {
		what = "nor is a hard link"
	}
	switch {
	case len(m.target) > maxText:
		return errTarget
	case s.dest.occupied:
		return skippable{fault.Because(containment.ErrSymlink, what+", and a merge takes links only into an empty directory")}
	case !s.AllowLinks:
		return skippable{curedBy(fault.Because(containment.ErrSymlink, what+", and links were not enabled"), "AllowLinks")}
	}
	return nil
}

func (s *stage) addSymlink(m *member, name string) error {
	if err := s.admitLink(m); err != nil {
		return err
	}
	// An absolute link is wrong in any tree, and so it is never made.
	if _, err := pathtext.ParseName(m.target, false); err != nil {
		return skippable{aboutTarget(m.target, err)}
	}
	if err := cmp.Or(s.countName(name), s.countName(m.name)); err != nil {
		return err
	}
	s.dest.links = append(s.dest.links, stagedLink{name: strings.Clone(name), member: strings.Clone(m.name), climbs: strings.Count(m.target, "..")})
	err := s.create(name, func(base string) error {
		if runtime.GOOS == "windows" {
			// The kind of link depends on the target, which may lie above s.dir.
			return s.root.Symlink(m.target, name)
		}
		return s.dir.Symlink(m.target, base)
	})
	if err != nil {
		return err
	}
	dir, err := s.dir.Open(".")
	if err != nil {
		return err
	}
	_, base := split(name)
	confine.TrySetModTime(dir, base, m.mtime) // Chtimes would set the time of the target.
	return dir.Close()
}

func (s *stage) addHardLink(m *member, name string) error {
	target, clean, err := stagedName(m.target, s.StripComponents)
	if errors.Is(err, ErrLimit) {
		return aboutTarget(m.target, err)
	}
	if s.skippedLinks[target] {
		m.kind = symlink // It is left out as one, so that no member can lie below it.
	}
	// GNU tar stores a file that it is given twice as a link to itself, which is no link.
	if target != name {
		if err := s.admitLink(m); err != nil {
			return err
		}
	}
	if err == nil && s.isExcluded(target, clean) {
		err = errExcluded
	}
	if err != nil {
		return skippable{aboutTarget(m.target, err)}
	}

	// Only this archive's members are staged, so whatever is found is an earlier one.
	old, err := s.root.Lstat(cmp.Or(target, "."))
	switch {
	case err != nil && !sys.BlamesName(err):
		return err
	case err == nil && old.Mode()&fs.ModeSymlink != 0:
		// A relative target means something else in another directory, so this becomes
		// a symbolic link of its own, and is checked as one.
		if m.target, err = s.root.Readlink(target); err != nil {
			return err
		}
		return s.addSymlink(m, name)
	case err != nil, !old.Mode().IsRegular():
		return skippable{aboutTarget(m.target, errNoEarlier)}
	case target == name:
		return nil
	}
	_, base := split(name)
	if err := s.countName(base); err != nil {
		return err
	}
	return s.create(name, func(string) error { return s.link(target, name) })
}

// link makes name a hard link to target. If a file has that name, it must not be
// removed first, because it may be the target under another spelling. Inode numbers
// cannot tell: some file systems repeat them, and some give each spelling its own.
// A rename over the file is right in both cases.
func (s *stage) link(target, name string) error {
	err := s.root.Link(target, name)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if fi, statErr := s.root.Lstat(name); statErr != nil || !fi.Mode().IsRegular() {
		return cmp.Or(statErr, err)
	}
	temp := confine.TempName()
	if err := s.root.Link(target, temp); err != nil {
		return err
	}
	// A rename between two names of one file does nothing, and leaves temp behind.
	return cmp.Or(s.root.Rename(temp, name), s.root.RemoveAll(temp), errIsThere)
}
