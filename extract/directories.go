package extract

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/containment/containment/internal/confine"
)

// listedDir is a directory member. Its mode and time are set at the end, because
// the mode could keep later members out, and later members would change the time.
type listedDir struct {
	name  string
	depth int
	mode  fs.FileMode
	mtime time.Time
}

func (s *stage) addDirectory(m *member, name string) error {
	if name == "." {
		s.dest.mode, s.dest.mtime = m.mode, m.mtime
		return nil
	}
	if err := s.countName(name); err != nil {
		return err
	}
	// A name from a pax header is part of that header, which may be large.
	s.dest.listed = append(s.dest.listed, listedDir{strings.Clone(name), strings.Count(name, "/"), m.mode, m.mtime})
	return s.create(name, func(base string) error {
		err := s.dir.Mkdir(base, mkdirPerm(m.mode))
		if errors.Is(err, fs.ErrExist) {
			if fi, err := s.dir.Lstat(base); err != nil {
				return err
			} else if fi.IsDir() {
				return errIsThere
			}
		}
		return err
	})
}

// finishDirectories gives the listed directories their times and their modes, with
// the bits of extra added. Children come before their parents, and of members with
// one name the last wins.
func (d *destination) finishDirectories(extra fs.FileMode) error {
	slices.SortStableFunc(d.listed, func(a, b listedDir) int { return b.depth - a.depth })
	for _, dir := range d.listed {
		if err := d.ctx.Err(); err != nil {
			return d.fail(err)
		}
		// A link that was then skipped can have replaced it. seal finds any other loss.
		if err := d.finishDirectory(d.staging+"/"+dir.name, dir.mode|extra, dir.mtime); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return failure(dir.name, err)
		}
	}
	return nil
}

// restrictDirectories takes from the owner what the archive denies the owner. It
// comes last, since such a directory may be impossible to list or to empty.
func (d *destination) restrictDirectories() error {
	isNeeded := false
	for _, dir := range d.listed {
		if dir.mode&ownerAll != ownerAll {
			isNeeded, d.changed[path.Join(d.name, dir.name)] = true, true // Its mode is not on the disk yet.
		}
	}
	if !isNeeded {
		return nil
	}
	return d.finishDirectories(0)
}

// finishDirectory sets the mode of a staged directory and, unless it is zero, the
// time. The setgid bit that a directory inherits from the store stays.
func (d *destination) finishDirectory(name string, mode fs.FileMode, mtime time.Time) error {
	fi, err := d.home.Lstat(name)
	if err != nil || !fi.IsDir() { // A later member can have replaced the directory.
		return err
	}
	if mode |= fi.Mode() & fs.ModeSetgid; fi.Mode() != fs.ModeDir|mode {
		err = d.home.Chmod(name, mode)
		if err != nil && unlessRefused(err) == nil {
			err = nil
			if perm := mkdirPerm(mode); !d.fixedModes && fi.Mode().Perm() != perm&d.unmasked {
				err = d.remake(name, perm)
			}
		}
	}
	if err != nil || mtime.IsZero() {
		return err
	}
	return setTime(d.home, name, mtime)
}

// remake replaces a staged directory by a new one with the same entries. Where
// chmod is refused, that is the only way to change its permissions, and a private
// directory must not be published as a readable one.
func (d *destination) remake(name string, perm fs.FileMode) (err error) {
	old := path.Join(path.Dir(name), confine.TempName())
	if err := d.home.Rename(name, old); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, d.home.RemoveAll(old)) }()
	if err := d.home.Mkdir(name, perm); err != nil {
		return err
	}
	return walkBelow(d.home, old, func(entry string, _ fs.DirEntry) (descend bool, err error) {
		return false, d.home.Rename(old+"/"+entry, name+"/"+entry)
	})
}
