package jail

import (
	"cmp"
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/expand"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// A usage is what a request does with its path.
type usage uint8

const (
	useRead     usage = iota
	useReadLink       // reads, and does not follow a final link
	useWrite          // creates or changes a file
	useNoFollow       // is useWrite, and does not follow a final link
	useCreate         // creates a file, or fails if anything has its name
	useParents        // creates the directories that useWrite would need
	useMkdir          // creates directories
	useRemove         // removes the entry itself
	useRename         // moves or replaces the entry itself
)

func (u usage) reads() bool { return u == useRead || u == useReadLink }

func (u usage) writesFile() bool {
	return u == useWrite || u == useNoFollow || u == useCreate || u == useParents
}

func (u usage) makesDirs() bool { return u == useMkdir || u == useParents }

func (u usage) unlinks() bool { return u == useRemove || u == useRename }

func (u usage) followsFinalLink() bool { return u == useRead || u == useWrite || u.makesDirs() }

// A decision follows the walker through the path of one request.
type decision struct {
	verdictPath
	use   usage
	slash bool // the path ends in a slash, and so demands a directory

	// probing is set while the walker follows a link that lies in the jail and has a
	// ".." after a name. If "../bob/x/../../proj/f" worked, it would show that bob has an x.
	probing bool

	// blocked lists the roots on whose way the walker met something other than a
	// directory.
	blocked []*rootRule

	links []openLink // the links whose targets the walker is reading, the innermost last
}

// An openLink is a link that is being followed. Deny applies to a path as typed too,
// so the steps that are due below the link's name pass to the place where it lands.
type openLink struct {
	left int // the components of its target that are still to come
	due  dueSteps
}

// decide resolves path and applies every rule. The decision is never nil.
func (p *policy) decide(path string, use usage) (*decision, error) {
	d := &decision{verdictPath: verdictPath{nameFinder: &nameFinder{policy: p}}, use: use}
	d.components, d.verdicts = make([]component, 0, 16), make([]verdict, 0, 16)
	defer d.probe.close()
	err := d.resolve(path)
	if sys.IsServerFault(d.err) || d.err != nil && d.mayTell() {
		return d, d.err
	}
	if errors.Is(err, errOutside) || errors.Is(err, ErrReadOnly) {
		// If a writable root has gone, report that fault of the server instead of the refusal.
		for _, r := range d.blocked {
			if r.Access == Write {
				err = cmp.Or(p.checkInPlace(r), err)
			}
		}
	}
	if err == errOutside { //nolint:errorlint // Any other ErrEscapes has its wording.
		marker := ""
		if len(d.verdicts) > 0 {
			marker = d.here().cacheMarker
		}
		err = p.errEscapes(path, use, marker)
	}
	return d, err
}

// absolute checks the text of a request's path, and starts it at the project if
// it is relative.
func (p *policy) absolute(path string) (string, error) {
	switch err := cmp.Or(checkNotation(path), pathtext.Check(path)); {
	case err != nil:
		return "", err
	case filepath.IsAbs(path):
		return path, nil
	}
	return p.underProject(path)
}

// checkNotation refuses a path that would be taken as relative, though it was not meant to be.
func checkNotation(path string) error {
	switch {
	case expand.StartsAtHome(path):
		return errTilde
	case expand.IsForeign(path):
		return errNotation
	}
	return nil
}

// underProject makes a relative path absolute.
func (p *policy) underProject(path string) (string, error) {
	// On Windows, `\x` and `C:x` would start at the working directory's drive.
	if _, err := pathtext.ParseName(path, false); err != nil {
		return "", err
	}
	return under(p.project.root.Path, path), nil
}

// under puts the real path dir before a relative path. On Unix it must not clean
// the path, since "link/.." is not ".". Windows cleans every path itself, except
// below `\\?\Volume{...}`, where a volume that is mounted on a folder lies.
func under(dir, path string) string {
	if runtime.GOOS != "windows" {
		return strings.TrimSuffix(dir, "/") + "/" + path
	}
	joined := filepath.Join(dir, path)
	if pathtext.EndsInSlash(path) && !pathtext.EndsInSlash(joined) {
		joined += `\`
	}
	return joined
}

// checkInPlace fails with ErrBadRoot unless the path of r leads to the directory
// that is held, or to a real directory that was made in its place.
func (p *policy) checkInPlace(r *rootRule) error {
	if r.path.end().held.isInPlace() {
		return nil
	}
	in := nameFinder{policy: p}
	defer in.probe.close()
	now, err := in.follow(r.Path)
	switch err = cmp.Or(in.err, err); {
	case sys.IsServerFault(err):
		return fault.Wrap(fault.ErrBadRoot, err)
	case err != nil, now.end().kind != sys.Directory, in.compare(&now.realPath, now.last(), &r.path, r.path.last()) != same:
		return errGone(r)
	}
	return nil
}

// resolve walks the path, and returns the first refusal or failure.
func (d *decision) resolve(typed string) error {
	p := d.policy
	if trimmed := strings.TrimRightFunc(typed, isSeparator); d.use.unlinks() && trimmed != filepath.VolumeName(typed) {
		// A slash must not turn the removal of a link into that of its target.
		typed, d.slash = trimmed, trimmed != typed
	}
	full, err := p.absolute(typed)
	if err == nil && !filepath.IsAbs(typed) {
		err = p.checkInPlace(p.project.root)
	}
	if err != nil {
		return err
	}
	options := walk.Options{Shares: p.shares, NoFollow: !d.use.followsFinalLink(), Visit: d.visit}
	if p.anywhere != nil {
		options.Shares = append(slices.Clip(options.Shares), walk.Volume(full))
	}

	w, failure := walk.Path(full, options)
	var lookup *walk.LookupError
	if failure != nil && !errors.As(failure, &lookup) {
		return failure // The text is bad, the share is foreign, visit refused, or the server failed.
	}
	d.catchUp(w)
	d.closeLinks(true)
	switch {
	case !d.mayTell():
		return errOutside
	case errors.Is(failure, sys.ErrChanged):
		return sys.ErrChanged
	}
	if err := d.denied(); err != nil {
		return err
	}
	// The real path of "new/." is that of "new", which must not become a file.
	isMissing := d.end().kind == sys.Missing
	d.slash = d.slash || w.Slash || isMissing && !pathtext.EndsInEntry(typed)
	d.doubted = d.doubted || d.here().ifKind != byKind{}
	if isMissing && d.use != useRename { // checkMove knows what kind of entry arrives there.
		if err := d.here().ifKind.refusalAs(d.slash || d.use == useMkdir); err != nil {
			return err
		}
	}
	if err := cmp.Or(d.checkAccess(failure == nil), failure); err != nil {
		return err
	}
	if d.use.unlinks() && !pathtext.EndsInEntry(typed) {
		return pathtext.ErrDotEntry
	}
	return nil
}

// mayTell reports whether the current position lies in the jail, so that an error may
// say what is there.
func (d *decision) mayTell() bool { return len(d.verdicts) > 0 && d.inside(d.use.reads()) }

// catchUp brings the judged path to the position of the walker, which has taken
// at most one step since the last call.
func (d *decision) catchUp(w *walk.Position) {
	levels := w.Levels()
	if d.cut(min(len(d.components), len(levels))); len(d.components) == 0 {
		d.volume = filepath.VolumeName(w.Abs())
	}
	for _, l := range levels[len(d.components):] {
		d.add(&d.realPath, l.Name, l.Info)
		d.addVerdict(l.Name)
		d.noteBlocked(&d.verdictPath)
	}
}

// noteBlocked records the writable roots that are missing at the end of path, or
// that something other than a directory stands in the way of.
func (d *decision) noteBlocked(path *verdictPath) {
	switch path.end().kind {
	case sys.Directory:
	case sys.Missing:
		for _, r := range d.policy.writable {
			if path.endsIn(r) != different {
				d.blocked = append(d.blocked, r)
			}
		}
	default:
		d.blocked = append(d.blocked, path.rootsBehind()...)
	}
}

// visit checks the components that do not stay in the real path: a directory that
// ".." leaves, a link, and a component that fails. resolve checks the others.
func (d *decision) visit(w *walk.Position, s walk.Step) error {
	d.probing = d.probing && !s.Typed
	if d.closeLinks(s.Typed); len(d.links) > 0 {
		d.links[len(d.links)-1].left--
	}
	if s.Component == ".." {
		if len(d.components) == 0 {
			d.catchUp(w) // The top is its own parent.
		}
		if err := d.checkClimb(s.Typed); err != nil {
			return err
		}
	}
	depth := len(d.components)
	d.catchUp(w)

	if (s.Target != "" || s.Failed) && s.Component != "." && s.Component != ".." {
		if err := d.checkPassed(s); err != nil {
			return err
		}
	}
	if !s.Failed && s.IsAbsoluteLink() {
		d.cut(0)
		return nil
	}
	// In a writable root, a client could swap this directory for a link, and have
	// the next lookup tell it what exists outside.
	if v := d.here(); len(d.components) > depth && v.root != nil && v.root.Access == Write && !v.isRoot && d.end().kind == sys.Directory {
		return w.Pin()
	}
	return nil
}

// checkPassed applies Deny to a link that is followed, or to a component that
// fails.
func (d *decision) checkPassed(s walk.Step) error {
	var info sys.Info
	if s.Target != "" {
		info.Kind = sys.Symlink
	}
	entry := verdictPath{realPath: d.realPath, nameFinder: d.nameFinder}
	entry.add(&entry.realPath, s.Component, info)
	d.noteBlocked(&entry)
	target := strings.FieldsFunc(s.Target[len(filepath.VolumeName(s.Target)):], isSeparator)
	if !s.Failed {
		d.links = append(d.links, openLink{left: len(target)})
	}
	if !d.mayTell() {
		return nil
	}
	d.probing = d.probing || climbsBack(target)
	v := *d.here()
	denial := entry.applyDeny(&v, s.Component)
	if !s.Failed {
		d.links[len(d.links)-1].due = v.due
	}
	return cmp.Or(d.denied(), denial.err())
}

// closeLinks hands the steps of the links that have landed to the current position.
// If all is set, every link has.
func (d *decision) closeLinks(all bool) {
	for last := len(d.links) - 1; last >= 0 && (all || d.links[last].left == 0); last-- {
		if due := d.links[last].due; len(due) > 0 && len(d.verdicts) > 0 {
			// A line applies to the project alone, and a "!" opens nothing under another name.
			v, steps := d.here(), d.policy.deny.steps
			lent := due.without(func(i int) bool {
				return v.due.has(i) || steps[i].rule.file != nil && (!v.inProject || steps[i].rule.negated)
			})
			if len(lent) > 0 {
				v.due, v.unsure = v.due.union(lent), true
			}
		}
		d.links = d.links[:last]
	}
}

// checkClimb decides on a ".." at the current position. typed is set if the client
// wrote it, and not a link. Outside the roots, a ".." that works would show that the
// directory exists.
func (d *decision) checkClimb(typed bool) error {
	switch {
	case d.inside(!typed && d.use.reads()):
		return d.denied()
	case typed, d.probing && !d.leadsToRoot(&d.realPath):
		return errOutside
	}
	return nil
}

// climbsBack reports whether target has a ".." after a name. Leading ones only
// pass through the link's own ancestors.
func climbsBack(target []string) bool {
	named := false
	for _, name := range target {
		if name == ".." && named {
			return true
		}
		named = named || name != ".." && name != "."
	}
	return false
}

// checkAccess decides on the current position, which lies inside the jail. landed is
// set if the walk reached the end of the path, and did not fail on the way.
func (d *decision) checkAccess(landed bool) error {
	v := d.here()
	switch {
	case d.use.reads():
		if c, ok := d.cacheHere(); ok && v.root == nil && !v.inLinkTarget {
			return d.policy.admit(c)
		}
	case v.root == nil:
		return errAdmitted
	case landed && v.isRoot && d.use.unlinks():
		return errIsRoot(v.root)
	case v.root.Access != Write:
		return errReadOnly(v.root)
	case v.temporary && d.use != useRemove:
		return errTemporary
	case landed && (d.use.unlinks() || d.use.writesFile() && d.end().kind != sys.Directory):
		// A read-only root is named first, since dropping only the other would not help.
		roots := d.rootsBehind()
		if i := slices.IndexFunc(roots, func(r *rootRule) bool { return r.Access == Read }); i >= 0 {
			return errProtected(roots[i])
		} else if len(roots) > 0 {
			return errProtected(roots[len(roots)-1])
		}
	}
	return nil
}

// checkMove refuses a rename that could uncover a denied path or create one. A
// directory or link may move only between places in which the same steps of Deny are
// due, so that all below it keeps its verdict. What a rule names outright does not
// move even as a file, which another process could swap for a directory.
func checkMove(from, to *decision) error {
	a, b := from.here(), to.here()
	if rule := cmp.Or(a.leadsTo, b.leadsTo); rule != nil {
		return rule.errOnTheWay()
	}
	kind := from.end().kind
	if kind == sys.Missing {
		return cmp.Or(a.ifKind.refusalAs(from.slash), error(syscall.ENOENT))
	}
	if err := b.ifKind.refusalAs(kind == sys.Directory); err != nil || kind == sys.Regular {
		return err
	}
	for _, step := range a.due.union(b.due) {
		if a.unsure || b.unsure || !a.due.has(step) || !b.due.has(step) {
			return from.policy.deny.steps[step].rule.errOnTheWay()
		}
	}
	return nil
}
