package extract

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
)

var (
	errIsDestination = fault.Because(containment.ErrIsRoot, "only a directory can stand for the destination itself")
	errReserved      = fault.Wrap(confine.ErrReserved, fault.Sentinel("it counts as taken", fs.ErrExist))
	errThroughLink   = fault.Because(containment.ErrSymlink, "it would be written through a link")
	errThroughFile   = fault.Wrap(fault.Because(ErrFormat, "it lies below an earlier file"), syscall.ENOTDIR)
	errOverDirectory = fault.Wrap(fault.Because(ErrFormat, "it has the name of a directory that holds earlier members"), syscall.EEXIST)
)

// A stage writes members into the staging directory. To learn what is there
// already it asks the file system, which alone knows when two spellings are one
// name.
type stage struct {
	Options
	ctx  context.Context
	dest *destination
	root *containment.Root // the staging directory; it follows no link

	// Members come directory by directory, so the last directory is kept open.
	dir     *containment.Root
	dirName string

	// These are the totals that the limits apply to.
	entries      int
	bytes, names int64

	batches
	stripped

	buf          []byte
	implied      map[string]bool // directories that are counted, but not yet listed
	skippedLinks map[string]bool // symbolic links that were left out
}

func openStage(d *destination, o Options) (*stage, error) {
	root, err := d.home.OpenChild(d.staging)
	if err != nil {
		return nil, err
	}
	return &stage{
		Options: o, ctx: d.ctx, dest: d, root: root, dir: root, dirName: ".",
		buf: make([]byte, bufferSize), implied: map[string]bool{".": true}, skippedLinks: map[string]bool{},
		batches: batches{pending: map[string]bool{}},
	}, nil
}

func (s *stage) close() {
	s.writers.Wait() // None may write while the staging directory is removed.
	_ = s.dir.Close()
	_ = s.root.Close()
}

// add stages one member, or leaves it out, or returns why the archive is refused.
func (s *stage) add(m *member) error {
	if err := cmp.Or(s.ctx.Err(), m.refusal); err != nil {
		return err
	}
	if m.kind == directory && m.path == "/" { // Python's tarfile writes this for an empty arcname.
		m.path = "."
	}
	name, clean, err := stagedName(m.path, s.StripComponents)
	if err != nil {
		return err
	}
	if s.isExcluded(name, clean) {
		return s.exclude(m)
	}
	if containment.IsTemporary(name) { // A merge could put it in the place of a Put's file.
		return errReserved
	}
	if m.load != nil {
		if err := m.load(name != ""); err != nil {
			return err
		}
	}
	if err := s.checkStripped(m, name, clean); err != nil {
		return err
	}
	if m.kind == directory && s.implied[name] {
		delete(s.implied, name)
	} else if err := s.countEntry(); err != nil {
		return err
	}
	if s.isBelowSkippedLink(name) {
		return errThroughLink
	}
	if err := s.makeWay(m, name); err != nil {
		return err
	}
	m.mode = s.modeFor(m)

	switch {
	case m.unsupported != nil:
		err = skippable{m.unsupported}
	case name == "" && m.kind == directory:
		return nil
	case name == "" && m.kind == regular:
		return s.discard(m)
	case m.kind == directory:
		err = s.addDirectory(m, name)
	case m.kind == regular && name == ".":
		err = errIsDestination
	case m.kind == regular:
		err = s.addFile(m, name)
	case name == "", name == ".":
		err = cmp.Or[error](s.admitLink(m), skippable{errIsDestination})
	case m.kind == symlink:
		err = s.addSymlink(m, name)
	default:
		err = s.addHardLink(m, name)
	}
	if refusal, ok := err.(skippable); ok { //nolint:errorlint // It is never wrapped.
		return s.skip(m, name, refusal.error)
	}
	if err == nil {
		s.dest.hasFile = s.dest.hasFile || m.kind != directory && !isMacMetadata(name)
		delete(s.skippedLinks, name)
		s.report(name)
	}
	return err
}

// open makes name, which must exist, the open directory.
func (s *stage) open(name string) error {
	if name == s.dirName {
		return nil
	}
	dir := s.root
	if name != "." {
		s.keepOpen(s.root, ".") // This frees the descriptors of the last one first.
		if err := s.orAlone(func() (err error) { dir, err = s.root.OpenRoot(name); return err }); err != nil {
			return err
		}
	}
	s.keepOpen(dir, name)
	return nil
}

func (s *stage) keepOpen(dir *containment.Root, name string) {
	if s.dir != s.root {
		_ = s.dir.Close()
	}
	s.dir, s.dirName = dir, name
}

// enter is open, but creates name and its parents if no member has listed them.
func (s *stage) enter(name string) error {
	if err := aboutParents(s.open(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent, base := split(name)
	if err := cmp.Or(s.countEntry(), s.countName(name)); err != nil {
		return err
	}
	if err := s.enter(parent); err != nil {
		return err
	}
	if err := s.dir.Mkdir(base, s.dest.impliedPerm); err != nil {
		return err
	}
	s.dest.staged++
	s.implied[strings.Clone(name)] = true
	return s.orAlone(func() error {
		dir, err := s.dir.OpenChild(base)
		if err == nil {
			s.keepOpen(dir, name)
		}
		return err
	})
}

// aboutParents rewords a failure to pass through the parents of a member. It must
// come before a test for fs.ErrNotExist, which ENOTDIR matches on Windows.
func aboutParents(err error) error {
	switch {
	case errors.Is(err, containment.ErrSymlink):
		return errThroughLink
	case errors.Is(err, syscall.ENOTDIR):
		return errThroughFile
	}
	return err
}

// errIsThere is how a function that create calls says that the entry of an earlier
// member now serves for this one.
var errIsThere = errors.New("the entry is there already")

// create calls try, which makes the entry base in s.dir or fails with fs.ErrExist.
// An earlier member of that name is removed and never written to, because it may
// be a link, or share its content with another name.
func (s *stage) create(name string, try func(base string) error) error {
	parent, base := split(name)
	if err := s.enter(parent); err != nil {
		return err
	}
	switch err := s.orAlone(func() error { return try(base) }); {
	case err == nil:
		s.dest.staged++
		return nil
	case errors.Is(err, errIsThere):
		return nil
	case !errors.Is(err, fs.ErrExist):
		return err
	case len(s.pending) > 0: // A directory that looks empty may be about to get files.
		if err := s.settle(0); err != nil {
			return err
		}
		return s.create(name, try)
	}
	if err := s.dir.Remove(base); errors.Is(err, fs.ErrExist) {
		return errOverDirectory
	} else if err != nil {
		return err
	}
	return try(base)
}
