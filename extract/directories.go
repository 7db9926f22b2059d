package extract

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
)

// ownerAll is what a directory needs to be filled, listed, moved and removed.
const ownerAll fs.FileMode = 0o700

// listedDir is a directory member. Its mode and time wait until the end, since
// the one could keep later members out and they would change the other.
type listedDir struct {
	name  string
	depth int
	perm  fs.FileMode
	mtime time.Time
}

func (s *stage) addDirectory(m *member, name string) error {
	if name == "." {
		s.dest.mode, s.dest.mtime = m.perm, m.mtime
		return nil
	}
	if err := s.keep(name); err != nil {
		return err
	}
	// A name from a pax header is part of that header, which may be large.
	s.listed = append(s.listed, listedDir{strings.Clone(name), strings.Count(name, "/"), m.perm, m.mtime})
	return s.create(name, func(base string) error {
		err := s.dir.Mkdir(base, fs.ModePerm)
		if errors.Is(err, fs.ErrExist) {
			if fi, _ := s.dir.Lstat(base); fi != nil && fi.IsDir() {
				return nil
			}
		}
		return err
	})
}

// settle gives the listed directories their times and their modes, with the bits
// of extra added. Children come before parents, and otherwise the last wins.
func (s *stage) settle(extra fs.FileMode) error {
	slices.SortStableFunc(s.listed, func(a, b listedDir) int { return b.depth - a.depth })
	for _, d := range s.listed {
		if err := s.ctx.Err(); err != nil {
			return s.dest.fail(err)
		}
		fi, err := s.root.Lstat(d.name)
		if err == nil && !fi.IsDir() {
			continue // A later member replaced it.
		}
		if err == nil && !fi.ModTime().Equal(d.mtime) {
			err = setTime(s.root, d.name, d.mtime)
		}
		if err == nil && fi.Mode() != fs.ModeDir|d.perm|extra {
			err = setMode(s.root, d.name, d.perm|extra)
		}
		if err != nil {
			return fault.Path(op, d.name, err)
		}
	}
	return nil
}

func setMode(root *containment.Root, name string, mode fs.FileMode) error {
	return whereSupported(root.Chmod(name, mode))
}

// setTime leaves the time alone if the system cannot hold mtime, as a 32-bit one
// cannot after 2038.
func setTime(root *containment.Root, name string, mtime time.Time) error {
	if err := root.Chtimes(name, time.Time{}, mtime); !errors.Is(err, syscall.ERANGE) {
		return whereSupported(err)
	}
	return nil
}

// whereSupported forgives a file system for having no modes or times.
func whereSupported(err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
