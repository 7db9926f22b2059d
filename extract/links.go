package extract

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

var errLeaves = fault.Because(containment.ErrEscapes, "it leaves the destination")

// stagedLink is a symbolic link, which only the finished tree gives a meaning.
type stagedLink struct{ name, member string }

// aboutTarget adds a link's target to the reason for refusing it.
func aboutTarget(target string, err error) error {
	if err == nil {
		return nil
	}
	return &targetError{fault.QuoteShort(target), fault.StripPath(err)}
}

type targetError struct {
	target string
	err    error
}

func (e *targetError) Error() string { return "link to " + e.target + ": " + e.err.Error() }
func (e *targetError) Unwrap() error { return e.err }

func (s *stage) admitLink(m *member) error {
	what := "the member is one"
	if m.kind == hardLink {
		what = "nor is a hard link"
	}
	switch {
	case s.Merge:
		return fault.Because(containment.ErrSymlink, what+", and a merge takes no links")
	case !s.AllowLinks:
		return fault.Because(containment.ErrSymlink, what+", and links were not enabled")
	case len(m.target) > maxText:
		return errTarget
	}
	return nil
}

func (s *stage) addSymlink(m *member, name string) error {
	if err := cmp.Or(s.admitLink(m), s.keep(name), s.keep(m.name)); err != nil {
		return err
	}
	// An absolute link is wrong in any tree, and so is never made.
	if _, err := pathtext.ParseName(m.target, false); err != nil {
		return aboutTarget(m.target, err)
	}
	s.links = append(s.links, stagedLink{strings.Clone(name), strings.Clone(m.name)})
	if err := s.create(name, func(string) error { return s.root.Symlink(m.target, name) }); err != nil {
		return err
	}
	dir, err := s.dir.Open(".")
	if err != nil {
		return err
	}
	_, base := split(name)
	trySetModTime(dir, base, m.mtime) // Chtimes would date the target.
	return dir.Close()
}

func (s *stage) addHardLink(m *member, name string) error {
	target, err := place(m.target, s.StripComponents)
	// GNU tar stores a file that it is given twice as a link to itself: no link.
	if err != nil || target != name {
		if err := cmp.Or(s.admitLink(m), aboutTarget(m.target, err)); err != nil {
			return err
		}
	}
	// Only this archive's members are staged, so a regular file is an earlier one.
	old, err := s.root.Lstat(target)
	if err != nil || !old.Mode().IsRegular() {
		return aboutTarget(m.target, fault.Because(containment.ErrNotRegular, "a hard link needs an earlier regular member"))
	}
	return s.create(name, func(base string) error {
		if fi, err := s.dir.Lstat(base); err == nil && os.SameFile(fi, old) {
			return nil
		}
		return s.root.Link(target, name)
	})
}

// checkLinks walks each link in the finished tree. One step outside refuses it:
// out there, names will mean something else once the tree has been renamed.
func (s *stage) checkLinks() error {
	if len(s.links) == 0 {
		return nil
	}
	steps := linkSteps
	visit := func(w *walk.Position, step walk.Step) error {
		if !w.Inside() {
			return errLeaves
		}
		if step.Typed && w.Here().Kind == sys.Missing {
			return sys.ErrChanged // What cannot be found has not been checked.
		}
		if step.Typed {
			return s.ctx.Err()
		}
		if steps--; steps < 0 {
			return errSteps
		}
		return nil
	}
	for _, link := range s.links {
		steps += linkStepsEach
		err := s.root.FS().(confine.Tracer).Trace(link.name, visit)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, containment.ErrUnresolved) {
			target, _ := s.root.Readlink(link.name)
			err = aboutTarget(target, err)
		}
		if err != nil {
			return fault.Path(op, link.member, err)
		}
	}
	return nil
}
