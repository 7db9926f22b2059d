package extract

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

var errLeaves = fault.Because(containment.ErrEscapes, "it leaves the destination")

// stagedLink is a symbolic link. Only the finished tree gives it a meaning, since a
// later member can change where it leads.
type stagedLink struct {
	name   string // below the destination
	member string // as the archive spells it
	climbs int    // a guess at how many levels above its directory it reaches
	steps  int    // how many components of targets its walk took
}

// checkLinks walks each link in the finished tree. One step outside refuses it,
// because out there names will mean something else once the tree has been renamed.
//
// Skipped links are removed only after all have been walked. A link that passes
// through a refused link is refused too, so the removal changes no accepted one.
func (s *stage) checkLinks() error {
	type refusedLink struct {
		stagedLink
		err error
	}
	var (
		accepted []stagedLink
		refused  []refusedLink
	)
	steps := linkSteps
	for _, link := range s.dest.links {
		steps += linkStepsEach
		err := s.checkLink(&link, &steps)
		if err == nil {
			if link.steps > 0 { // Otherwise a later member has replaced it.
				accepted = append(accepted, link)
			}
			continue
		}
		if errors.Is(err, sys.ErrChanged) || !errors.Is(err, containment.ErrEscapes) && !errors.Is(err, containment.ErrUnresolved) {
			return failure(link.member, err)
		}
		if refused = append(refused, refusedLink{link, err}); s.Skip == nil {
			break
		}
	}
	s.dest.links = accepted
	for _, link := range refused {
		if err := s.skipStagedLink(link.stagedLink, link.err); err != nil {
			return failure(link.member, err)
		}
	}
	return nil
}

// checkLink walks one link, and takes the steps through targets from *steps.
//
// A link that stays inside some directory of the tree stays inside the tree. So the
// walk starts only as far above the link as the link seems to need, and the cost
// does not grow with its depth. If the link leaves that directory, the walk starts
// again higher up, and in the end at the top.
func (s *stage) checkLink(link *stagedLink, steps *int) error {
	wasAtStart := true
	visit := func(at *walk.Position, step walk.Step) error {
		// The second test does not rest on inode numbers, which some file systems repeat.
		if !at.Inside() || wasAtStart && step.Component == ".." {
			return errLeaves
		}
		wasAtStart = at.AtRoot()
		switch {
		case step.Typed && at.Here().Kind == sys.Missing:
			return sys.ErrChanged // A link that cannot be found has not been checked.
		case step.Typed:
			return s.ctx.Err()
		}
		if *steps, link.steps = *steps-1, link.steps+1; *steps < 0 || link.steps > maxLinkSteps {
			return errSteps
		}
		return nil
	}
	for climbs := link.climbs; ; climbs = 2*climbs + 1 {
		start, rest := splitAbove(link.name, climbs)
		if err := s.open(start); errors.Is(err, containment.ErrSymlink) {
			return sys.ErrChanged // Every parent of a member was a real directory.
		} else if err != nil {
			return err
		}
		wasAtStart, link.steps = true, 0
		if err := (*confine.Root)(s.dir).Trace(rest, visit); start == "." || !errors.Is(err, containment.ErrEscapes) {
			return err
		}
	}
}

// splitAbove cuts name at the directory that lies levels above its parent, or at
// the top if that comes first.
func splitAbove(name string, levels int) (dir, rest string) {
	for dir, _ = split(name); dir != "."; dir, _ = split(dir) {
		if levels--; levels < 0 {
			return dir, name[len(dir)+1:]
		}
	}
	return ".", name
}

// skipStagedLink removes a link that the check refused, or returns the refusal.
func (s *stage) skipStagedLink(link stagedLink, refusal error) error {
	target, err := s.root.Readlink(link.name)
	if errors.Is(err, fs.ErrNotExist) && s.Skip != nil {
		return nil // The archive has two links of this name, and the first was skipped.
	}
	if err == nil {
		err = s.askSkip(link.member, aboutTarget(filepath.ToSlash(target), refusal))
	}
	if err != nil {
		return err
	}
	s.dest.staged--
	return s.root.Remove(link.name)
}
