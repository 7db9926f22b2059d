package jail

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// use is what a request does with its path.
type usage uint8

// The uses. noFollow may be added to any of them.
const (
	useRead   usage = iota
	useWrite        // creates or changes a file
	useMkdir        // creates directories
	useUnlink       // removes or replaces the entry itself

	noFollow usage = 1 << 7
)

func (u usage) is(kind usage) bool { return u&^noFollow == kind }

func (u usage) writes() bool { return !u.is(useRead) }

// decision is one request on its way through the walker.
type decision struct {
	trail
	use     usage
	slash   bool  // the path demands a directory
	cause   error // the OS's error, if the walk failed inside
	probing bool  // the link being followed could be a probe of the host
}

// decide resolves path, and applies every rule.
func (p *policy) decide(path string, use usage) (*decision, error) {
	d := &decision{trail: trail{policy: p}, use: use}
	d.parts, d.standings = make([]part, 0, 16), make([]standing, 0, 16)
	full, err := p.Absolute(path)
	if err == nil && !filepath.IsAbs(path) && !p.project.isAt(p.project.root.Path) {
		err = errMoved
	}
	if err == nil {
		err = d.run(full, path)
	}
	if err == errOutside { //nolint:errorlint // Never wrapped.
		marker := ""
		if len(d.standings) > 0 {
			marker = d.here().marker
		}
		err = p.errEscapes(path, use, marker)
	}
	return d, err
}

// Absolute checks the text of a request's path, and starts it at the project if
// it is relative.
func (p *policy) Absolute(path string) (string, error) {
	switch err := pathtext.Check(path); {
	case err != nil:
		return "", err
	case startsAtHome(path):
		return "", errTilde
	case filepath.IsAbs(path):
		return path, nil
	}
	return p.underProject(path)
}

func (d *dir) isAt(path string) bool {
	info, err := sys.StatDir(path)
	return err == nil && info.ID == d.id
}

func (d *decision) run(full, typed string) error {
	opt := walk.Options{Shares: d.policy.shares, NoFollow: d.use&noFollow != 0 || d.use.is(useUnlink), Visit: d.visit}
	if d.policy.anywhere != nil {
		opt.Shares = append(slices.Clip(opt.Shares), walk.Volume(full))
	}
	trimmed := strings.TrimRightFunc(typed, isSeparator)
	if d.use.is(useUnlink) && trimmed != filepath.VolumeName(typed) {
		// A slash must not turn the removal of a link into that of its target.
		full, d.slash = full[:len(full)-len(typed)+len(trimmed)], trimmed != typed
	}

	w, failure := walk.Path(full, opt)
	var lookup *walk.LookupError
	failedLookup := errors.As(failure, &lookup)
	if errors.Is(failure, sys.ErrChanged) && (!failedLookup || d.mayTell()) {
		return sys.ErrChanged
	}
	if failure != nil && !failedLookup {
		return failure // Bad text, a foreign share, or a refusal by visit.
	}
	d.sync(w)
	if !d.mayTell() {
		return errOutside
	}
	if err := d.checkDeny(""); err != nil {
		return err
	}
	if err := d.checkAccess(failure == nil); err != nil {
		return err
	}
	if failure != nil {
		d.cause = lookup.Cause
		return failure
	}
	if d.use.is(useUnlink) && !pathtext.EndsInEntry(typed) {
		return pathtext.ErrDotEntry
	}
	d.slash = d.slash || w.Slash
	return nil
}

// mayTell reports whether the client may learn about the position.
func (d *decision) mayTell() bool { return len(d.parts) > 0 && d.inside(!d.use.writes()) }

// sync brings the trail to where w stands, which is one step away at most, or at
// the top of a volume.
func (d *decision) sync(w *walk.Position) {
	levels := w.Levels()
	d.cut(min(len(d.parts), len(levels)))
	if len(d.parts) == 0 || d.parts[0].id != levels[0].ID {
		d.cut(0)
		d.volume = filepath.VolumeName(w.Abs())
	}
	for _, l := range levels[len(d.parts):] {
		d.add(l.Name, l.Info)
		d.judge()
	}
}

// visit checks the components that do not stay in the real path: those that are
// left by "..", links, and one that fails. The rest are checked at the end.
func (d *decision) visit(w *walk.Position, s walk.Step) error {
	d.probing = d.probing && !s.Typed
	if s.Component == ".." {
		if len(d.parts) == 0 {
			d.sync(w) // The top is its own parent.
		}
		if err := d.checkClimb(s.Typed); err != nil {
			return err
		}
	}
	depth := len(d.parts)
	d.sync(w)

	if (s.Target != "" || s.Failed) && s.Component != "." && s.Component != ".." && d.mayTell() {
		if err := d.checkDeny(d.longName(s.Component)); err != nil {
			return err
		}
		d.probing = d.probing || climbsBack(s.Target)
	}
	if !s.Failed && s.Target != "" && (os.IsPathSeparator(s.Target[0]) || filepath.IsAbs(s.Target)) {
		d.cut(1)
	}
	// Here a client can swap a link in, and have the next lookup tell it what
	// exists outside.
	if here := d.here(); len(d.parts) > depth && here.root != nil && here.root.Access == Write && !here.at && d.end().kind == sys.Directory {
		return w.Pin()
	}
	return nil
}

// checkClimb decides on a ".." at the end of the trail. Outside, one that works
// shows that the directory exists.
func (d *decision) checkClimb(typed bool) error {
	switch {
	case d.inside(!typed && !d.use.writes()):
		return d.checkDeny("")
	case typed, d.probing && !d.policy.lineage[d.end().id]:
		return errOutside
	}
	return nil
}

// climbsBack reports whether target has a ".." after a name. Leading ones only
// pass through the link's own ancestors.
func climbsBack(target string) bool {
	named := false
	for name := range strings.FieldsFuncSeq(target, isSeparator) {
		if name == ".." && named {
			return true
		}
		named = named || name != ".." && name != "."
	}
	return false
}

// checkAccess decides on the position, which the client may know about. landed
// is set if that is the end of the path.
func (d *decision) checkAccess(landed bool) error {
	s := d.here()
	switch {
	case !d.use.writes():
		if c, ok := d.cacheHere(); ok && s.root == nil && !s.linked {
			return d.policy.admit(c)
		}
	case s.root == nil:
		return errAdmitted
	case landed && s.at && d.use.is(useUnlink):
		return errRoot(s.root)
	case s.root.Access != Write:
		return errReadOnly(s.root)
	case landed && (d.use.is(useUnlink) || d.use.is(useWrite) && d.end().kind != sys.Directory):
		return d.checkFixed()
	}
	return nil
}
