package extract

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
)

const (
	bufferSize = 64 << 10

	// progressStep is how many bytes of one member pass between reports.
	progressStep = 16 * bufferSize
)

var (
	errIsDestination = fault.Because(containment.ErrIsRoot, "only a directory can stand for the destination itself")
	errThroughLink   = fault.Because(containment.ErrSymlink, "it would be written through a link")
	errThroughFile   = fault.Wrap(fault.Because(ErrFormat, "it lies below an earlier file"), syscall.ENOTDIR)
	errOverDirectory = fault.Wrap(fault.Because(ErrFormat, "it has the name of a directory that holds earlier members"), syscall.EEXIST)
)

// A stage writes members into the staging directory. What is there already it
// asks the file system, which alone knows when two spellings are one name.
type stage struct {
	Options
	ctx  context.Context
	dest *destination
	root *containment.Root // the staging directory; it follows no link

	// Members come directory by directory, so the last one is kept open.
	dir     *containment.Root
	dirName string

	entries int
	bytes   int64
	kept    int // bytes of names in memory
	buf     []byte

	implied map[string]bool // directories that are counted, but not yet listed
	listed  []listedDir
	links   []stagedLink
}

func openStage(ctx context.Context, d *destination, o Options) (*stage, error) {
	root, err := d.home.OpenChild(d.staging)
	if err != nil {
		return nil, err
	}
	return &stage{
		Options: o, ctx: ctx, dest: d, root: root, dir: root, dirName: ".",
		buf: make([]byte, bufferSize), implied: map[string]bool{".": true},
	}, nil
}

func (s *stage) close() {
	_ = s.dir.Close()
	_ = s.root.Close()
}

func (s *stage) add(m *member) error {
	if err := cmp.Or(s.ctx.Err(), m.refusal); err != nil {
		return err
	}
	name, err := place(m.path, s.StripComponents)
	if err != nil {
		return err
	}
	if m.kind == directory && s.implied[name] {
		delete(s.implied, name)
	} else if err := s.count(); err != nil {
		return err
	}
	if m.umasked {
		m.perm &= s.dest.usual
	}

	switch {
	case name == "" && m.kind == directory:
		return nil
	case name == "" && m.kind == regular:
		return s.copy(m, "", func([]byte) error { return nil })
	case m.kind == directory:
		err = s.addDirectory(m, name)
	case m.kind == regular && name == ".":
		err = errIsDestination
	case m.kind == regular:
		err = s.addFile(m, name)
	case name == "", name == ".":
		err = cmp.Or(s.admitLink(m), errIsDestination)
	case m.kind == symlink:
		err = s.addSymlink(m, name)
	default:
		err = s.addHardLink(m, name)
	}
	if err == nil {
		s.report(name)
	}
	return err
}

func (s *stage) report(name string) {
	if s.Progress != nil && name != "" {
		s.Progress(name, s.bytes)
	}
}

func (s *stage) count() error {
	if s.entries == s.MaxEntries {
		return tooManyEntries(s.MaxEntries)
	}
	s.entries++
	return nil
}

// keep accounts for a name that stays in memory.
func (s *stage) keep(name string) error {
	if s.kept += len(name); s.kept > maxKept {
		return errKept
	}
	return nil
}

// enter makes name the open directory, and makes it and its parents if need be.
func (s *stage) enter(name string) error {
	if name == s.dirName {
		return nil
	}
	dir, err := s.root, error(nil)
	if name != "." {
		dir, err = s.root.OpenRoot(name)
	}
	switch {
	case errors.Is(err, containment.ErrSymlink):
		return errThroughLink
	case errors.Is(err, syscall.ENOTDIR):
		return errThroughFile
	case errors.Is(err, fs.ErrNotExist):
		dir, err = s.imply(name)
	}
	if err != nil {
		return err
	}
	if s.dir != s.root {
		_ = s.dir.Close()
	}
	s.dir, s.dirName = dir, name
	return nil
}

// imply makes and opens a directory that no member has listed.
func (s *stage) imply(name string) (*containment.Root, error) {
	parent, base := split(name)
	if err := cmp.Or(s.count(), s.keep(name)); err != nil {
		return nil, err
	}
	if err := s.enter(parent); err != nil {
		return nil, err
	}
	if err := s.dir.Mkdir(base, fs.ModePerm); err != nil {
		return nil, err
	}
	s.implied[name] = true
	return s.dir.OpenChild(base)
}

// create calls try, which makes the entry base of s.dir or fails with
// fs.ErrExist. An earlier member of that name is removed, never written to: it
// may be a link, or share its content with another name.
func (s *stage) create(name string, try func(base string) error) error {
	parent, base := split(name)
	if err := s.enter(parent); err != nil {
		return err
	}
	if err := try(base); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := s.dir.Remove(base); errors.Is(err, fs.ErrExist) {
		return errOverDirectory
	} else if err != nil {
		return err
	}
	return try(base)
}

func (s *stage) addFile(m *member, name string) error {
	var f *os.File
	err := s.create(name, func(base string) (err error) {
		f, err = s.dir.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, m.perm)
		return err
	})
	if err != nil {
		return err
	}
	if dated, err := s.fill(f, m, name); dated || err != nil {
		return err
	}
	_, base := split(name)
	return setTime(s.dir, base, m.mtime)
}

// fill writes a member to f, and closes f. It reports whether it set the time.
func (s *stage) fill(f *os.File, m *member, name string) (dated bool, err error) {
	defer func() { err = cmp.Or(err, f.Close()) }() // Also when Progress panics.
	var size int64
	err = s.copy(m, name, func(data []byte) (err error) {
		if !m.sparse || !allZero(data) {
			_, err = f.WriteAt(data, size)
		}
		size += int64(len(data))
		return err
	})
	if err == nil && m.sparse {
		err = f.Truncate(size)
	}
	if err == nil && m.perm&^s.dest.usual != 0 { // The umask took some bits.
		err = whereSupported(f.Chmod(m.perm))
	}
	return trySetModTime(f, "", m.mtime), err
}

// copy passes the content of a member to write, within MaxBytes.
func (s *stage) copy(m *member, name string, write func([]byte) error) error {
	room := s.MaxBytes - s.bytes
	for done := int64(0); ; {
		n, err := 0, s.ctx.Err()
		for err == nil && n < len(s.buf) {
			var more int
			more, err = m.body.Read(s.buf[n:])
			n += more
		}
		ended := err == io.EOF //nolint:errorlint // Only the bare value is the end.
		if err != nil && !ended {
			return err
		}
		// Both readers fail unless the size is as claimed. So a claim can shorten a
		// refusal, though only the count can accept.
		if done += int64(n); done > room || !ended && m.size > room {
			return exceeds(s.MaxBytes, "bytes")
		}
		s.bytes += int64(n)
		if err := write(s.buf[:n]); err != nil || ended {
			return err
		}
		if done%progressStep == 0 {
			s.report(name)
		}
	}
}
