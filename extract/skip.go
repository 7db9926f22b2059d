package extract

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"

	"github.com/containment/containment/internal/fault"
)

// skippable marks the refusal of a member for what it is. Options.Skip is asked
// about these errors and no others.
type skippable struct{ error }

// skip leaves out a member that has not been staged, or returns the refusal.
func (s *stage) skip(m *member, name string, refusal error) error {
	// A member below a link is refused for where it is, whatever else it is.
	_, err := s.root.Lstat(cmp.Or(name, "."))
	err = aboutParents(err)
	isFree := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isFree {
		return err
	}
	if err := s.askSkip(m.name, refusal); err != nil {
		return err
	}
	switch {
	case m.kind == regular:
		return s.discard(m)
	case m.kind == symlink && isFree:
		s.skippedLinks[strings.Clone(name)] = true
		return s.countName(name)
	}
	return nil
}

// exclude leaves out a member, whatever it is. It counts toward the limits.
func (s *stage) exclude(m *member) error {
	if err := s.countEntry(); err != nil || m.kind != regular {
		return err
	}
	return s.discard(m)
}

// askSkip returns nil if Options.Skip leaves the member out, and else the refusal.
func (s *stage) askSkip(member string, refusal error) error {
	switch {
	case s.Skip == nil:
		return curedBy(refusal, "Skip")
	case s.Skip(member, fault.Path(op, member, refusal)):
		return nil
	}
	return refusal
}

// isBelowSkippedLink reports whether the archive puts name below a symbolic link
// that was left out. Its author meant the member for wherever that link leads.
func (s *stage) isBelowSkippedLink(name string) bool {
	for len(s.skippedLinks) > 0 && name != "." {
		if name, _ = split(name); s.skippedLinks[name] {
			return true
		}
	}
	return false
}
