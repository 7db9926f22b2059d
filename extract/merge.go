package extract

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
)

var (
	errLinkThere    = fault.Wrap(fault.Because(containment.ErrSymlink, "one has this name already"), syscall.EEXIST)
	errStagingThere = conflict("a staging directory")
)

func conflict(what string) error { return fault.Because(fs.ErrExist, what+" is in the way") }

// A merge is the plan for moving a staged tree into a directory that exists. Its
// names are relative to both.
type merge struct {
	*destination
	ctx       context.Context
	self      fs.FileInfo // the staging directory
	moves     []move
	receivers []string // the directories that moves go into
}

// A move is of one file, or of a whole directory that the store lacks.
type move struct {
	name string
	mode fs.FileMode
}

func (d *destination) mergeStaged(ctx context.Context) error {
	self, err := d.home.Lstat(d.staging)
	if err != nil {
		return d.fail(err)
	}
	m := &merge{destination: d, ctx: ctx, self: self}
	if err := m.plan("."); err != nil {
		return err
	}
	for _, dir := range m.receivers {
		if err := m.probe(dir); err != nil {
			return m.failAt(dir, err)
		}
	}
	if err := ctx.Err(); err != nil {
		return d.fail(err)
	}
	for _, mv := range m.moves {
		if mv.mode.IsDir() {
			err = d.moveDirectory(m.from(mv.name), m.to(mv.name), mv.mode&^fs.ModeDir)
		} else {
			err = d.home.Rename(m.from(mv.name), m.to(mv.name))
		}
		if err != nil {
			return m.failAt(mv.name, err)
		}
	}
	return nil
}

func (m *merge) from(name string) string { return path.Join(m.staging, name) }
func (m *merge) to(name string) string   { return path.Join(m.name, name) }

func (m *merge) failAt(name string, err error) error {
	if name == "." {
		return m.fail(err)
	}
	return fault.Path(op, name, err)
}

// plan compares a staged directory with the one of its name in the store.
func (m *merge) plan(dir string) error {
	err := setMode(m.home, m.from(dir), ownerAll) // It is only emptied, not moved.
	var entries []fs.DirEntry
	if err == nil {
		entries, err = m.home.ReadDir(m.from(dir))
	}
	if err != nil {
		return m.failAt(dir, err)
	}
	receives := false
	for _, e := range entries {
		name := path.Join(dir, e.Name())
		staged, shared, err := m.compare(name, e)
		switch {
		case err != nil:
			return m.failAt(name, err)
		case shared:
			if err := m.plan(name); err != nil {
				return err
			}
		default:
			m.moves, receives = append(m.moves, move{name, staged}), true
		}
	}
	if receives {
		m.receivers = append(m.receivers, dir)
	}
	return nil
}

// compare returns the mode of a staged entry, and whether it is a directory that
// the store has too. A conflict is an error.
func (m *merge) compare(name string, e fs.DirEntry) (mode fs.FileMode, shared bool, err error) {
	if err := m.ctx.Err(); err != nil {
		return 0, false, err
	}
	staged, err := e.Info()
	if err != nil {
		return 0, false, err
	}
	old, err := m.home.Lstat(m.to(name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err != nil:
	case old.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 && m.isLink(name):
		err = errLinkThere
	case old.IsDir() && !staged.IsDir():
		err = conflict("a directory")
	case old.IsDir() && (os.SameFile(old, m.self) || confine.IsTempName(e.Name())):
		// Files would change there after Inspect has seen them. Windows has a short
		// name for it too, which is easy to guess.
		err = errStagingThere
	case old.IsDir():
		shared = true
	case old.Mode().Type()&^fs.ModeIrregular != 0:
		err = fault.Wrap(containment.ErrNotRegular, conflict("a device, FIFO or socket"))
	case staged.IsDir():
		err = conflict("a file")
	}
	return staged.Mode(), shared, err
}

// isLink tells a junction from other entries that Windows calls irregular.
func (m *merge) isLink(name string) bool {
	_, err := m.home.Readlink(m.to(name))
	return err == nil
}

// probe moves an empty file into dir and removes it. Nothing less shows that the
// real moves can be made: modes, access lists and mounts all have a say.
func (m *merge) probe(dir string) error {
	name := confine.TempName()
	if err := m.home.WriteFile(m.from(name), nil, 0o600); err != nil {
		return err
	}
	there := m.to(path.Join(dir, name))
	if err := m.home.Rename(m.from(name), there); err != nil {
		return err
	}
	return m.home.Remove(there)
}
