package extract

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

var (
	errOtherMount = fault.Wrap(conflict("another mount or subvolume"), syscall.EXDEV)
	errLinkThere  = fault.Wrap(fault.Because(containment.ErrSymlink, "one has this name already"), syscall.EEXIST)
	errTempThere  = conflict("a staging directory or a temporary file")
	errFilled     = fault.Wrap(fault.Because(containment.ErrSymlink, "a merge takes links only into an empty directory, and this one no longer is"), syscall.EEXIST)
)

func conflict(what string) error { return fault.Because(fs.ErrExist, what+" is in the way") }

// A merge moves a staged tree into a directory that exists. It walks the tree twice,
// first to find conflicts and then to move, and keeps no list of files in between.
// Its names are relative to both the staging directory and the destination.
type merge struct {
	*destination
	user      int                 // the effective user, or -1 on a system without one
	probed    map[string]bool     // directories of the store that can receive entries
	tempLikes map[string][]string // see isTemporary
}

func (d *destination) mergeStaged() error {
	m := &merge{d, os.Geteuid(), map[string]bool{}, map[string][]string{}}
	checked, err := m.walk(m.check)
	if err != nil {
		return err
	}
	if err := d.seal(); err != nil {
		return err
	}
	if len(d.links) == 0 {
		moved, err := m.walk(m.move)
		if err == nil && moved < checked {
			err = d.fail(errDisturbed)
		}
		return halfway(err)
	}

	// The links were judged in the staged tree alone. Each merge keeps its staging
	// directory in the destination, so of two that overlap, at most one passes here.
	if occupied, err := d.hasEntries(); err != nil {
		return d.fail(err)
	} else if occupied {
		return d.fail(errFilled)
	}
	return halfway(m.moveWithLinks())
}

// halfway adds to the error of a merge that it had begun to move files.
func halfway(err error) error {
	var at *fs.PathError
	if errors.As(err, &at) {
		at.Err = fmt.Errorf("the merge stopped halfway: %w", at.Err)
	}
	return err
}

func (m *merge) from(name string) string { return path.Join(m.staging, name) }
func (m *merge) to(name string) string   { return path.Join(m.name, name) }

// walk calls step for the staged entries, and returns how many it saw. It enters
// only the directories that the store has too, since others are moved whole.
func (m *merge) walk(step func(name string, e fs.DirEntry) (shared bool, err error)) (seen int, _ error) {
	var failed error
	err := walkBelow(m.home, m.staging, func(name string, e fs.DirEntry) (descend bool, _ error) {
		seen++
		if descend, failed = step(name, e); descend {
			_, err := m.unlock(name)
			failed = m.failAt(name, err)
		}
		return descend, failed
	})
	return seen, cmp.Or(failed, m.fail(err))
}

// failAt is failure for a name below the destination, or for "." itself.
func (m *merge) failAt(name string, err error) error {
	if name == "." {
		return m.fail(err)
	}
	return failure(name, err)
}

// unlock lets the owner list, empty and move a staged directory. It returns the
// mode that the directory had.
func (m *merge) unlock(name string) (fs.FileMode, error) {
	fi, err := m.home.Lstat(m.from(name))
	if err != nil {
		return 0, err
	}
	mode := fi.Mode() &^ fs.ModeDir
	if mode&ownerAll != ownerAll {
		err = unlessRefused(m.home.Chmod(m.from(name), mode|ownerAll))
	}
	return mode, err
}

// check finds out whether move will work for an entry, and changes nothing.
func (m *merge) check(name string, e fs.DirEntry) (shared bool, err error) {
	if err := m.ctx.Err(); err != nil {
		return false, m.fail(err)
	}
	if shared, err = m.compare(name, e); shared || err != nil {
		return shared, m.failAt(name, err)
	}
	return false, m.failAt(path.Dir(name), m.probe(path.Dir(name)))
}

// move moves an entry into the store, unless it is a directory that is there too.
func (m *merge) move(name string, e fs.DirEntry) (shared bool, err error) {
	if !e.IsDir() {
		return false, m.failAt(name, m.replace(name))
	}
	m.changed[m.to(path.Dir(name))] = true
	mode, err := m.unlock(name)
	if err == nil {
		err = renameDirectory(m.home, m.from(name), m.to(name))
	}
	if err == nil {
		return false, m.failAt(name, m.restrict(m.to(name), mode))
	}
	return m.sharedOrElse(name, e, err)
}

// sharedOrElse is for a directory that could not be added, with the error err. Looking
// at the store only now also finds a directory that another merge has just added.
func (m *merge) sharedOrElse(name string, e fs.DirEntry, err error) (shared bool, _ error) {
	shared, inTheWay := m.compare(name, e)
	if shared {
		return true, nil
	}
	return false, m.failAt(name, cmp.Or(inTheWay, err))
}

// replace moves a staged file into the store, over the file of that name if any.
func (m *merge) replace(name string) error {
	if err := beforeStep(); err != nil {
		return err
	}
	m.changed[m.to(path.Dir(name))] = true
	err := m.home.Rename(m.from(name), m.to(name))
	if runtime.GOOS != "windows" || !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// Windows does not rename over a read-only file.
	old, statErr := m.home.Lstat(m.to(name))
	if statErr != nil || old.Mode() != 0o444 || m.home.Chmod(m.to(name), 0o666) != nil {
		return err
	}
	if err = m.home.Rename(m.from(name), m.to(name)); err != nil {
		_ = m.home.Chmod(m.to(name), old.Mode())
	}
	return err
}

// compare reports whether a staged entry is a directory that the store has too. A
// conflict with what the store has is an error.
func (m *merge) compare(name string, staged fs.DirEntry) (shared bool, err error) {
	old, err := m.home.Lstat(m.to(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	switch temporary, err := m.isTemporary(name); {
	case err != nil:
		return false, err
	case sys.KindOf(old) == sys.Symlink:
		return false, errLinkThere
	case temporary:
		return false, errTempThere // Its files would change after Inspect has seen them.
	case old.IsDir() && !staged.IsDir():
		return false, conflict("a directory")
	case old.IsDir():
		return true, nil
	case sys.KindOf(old) != sys.Regular:
		return false, fault.Wrap(containment.ErrNotRegular, conflict("a device, FIFO or socket"))
	case staged.IsDir():
		return false, conflict("a file")
	}
	// Where the system cannot tell, the rename fails instead, and nothing is lost.
	if err := m.checkNotMounted(m.to(name)); unlessGone(err) != nil && !errors.Is(err, errors.ErrUnsupported) {
		return false, err
	}
	return false, m.checkSticky(name, old)
}

// checkSticky fails if the sticky bit of its directory protects the file old. Only
// root and the owners of the two may replace it then, which probe cannot show.
func (m *merge) checkSticky(name string, old fs.FileInfo) error {
	if m.user <= 0 || int(sys.InfoOf(old).Owner) == m.user {
		return nil
	}
	dir, err := m.home.Lstat(m.to(path.Dir(name)))
	if err == nil && dir.Mode()&fs.ModeSticky != 0 && int(sys.InfoOf(dir).Owner) != m.user {
		return syscall.EPERM
	}
	return err
}

// isTemporary reports whether name, which exists in the store, is the unpublished
// work of this call or of another.
//
// FAT, NTFS and Samba also find such an entry by a short name like CONTAI~1.TMP,
// which is easy to guess. A name of that shape is ordinary only if the directory
// lists it. Each directory is listed once.
func (m *merge) isTemporary(name string) (bool, error) {
	dir, base := split(name)
	if !isShortTemp(base) {
		return false, nil // No member has a temporary name.
	}
	if _, ok := m.tempLikes[dir]; !ok {
		names, err := m.firstNames(m.to(dir), -1)
		if err != nil {
			return false, err
		}
		names = slices.Clone(slices.DeleteFunc(names, func(name string) bool { return !isShortTemp(name) }))
		slices.Sort(names)
		m.tempLikes[dir] = names
	}
	_, listed := slices.BinarySearch(m.tempLikes[dir], base)
	return !listed, nil
}

func isShortTemp(base string) bool {
	return len(base) <= len("CONTAI~1.TMP") && strings.Contains(base, "~") && strings.EqualFold(path.Ext(base), ".tmp")
}

// probe moves an empty file into dir and removes it. Nothing less shows that the
// real moves can be made, since modes, access lists and mounts all have a say.
func (m *merge) probe(dir string) error {
	if m.probed[dir] {
		return nil
	}
	m.probed[dir] = true
	here, there := m.from(confine.TempName()), m.to(path.Join(dir, confine.TempName()))
	if err := m.home.WriteFile(here, nil, 0o600); err != nil {
		return err
	}
	if err := m.home.Rename(here, there); errors.Is(err, syscall.EXDEV) {
		return errOtherMount
	} else if err != nil {
		return err
	}
	return m.removeTemporary(there)
}
