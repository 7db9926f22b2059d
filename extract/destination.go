package extract

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sort"
	"syscall"
	"time"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

var (
	errWholeRoot = curedBy(fault.Wrap(fault.Because(containment.ErrIsRoot, "only a merge can go there"), syscall.EEXIST), "Merge")
	errExists    = errors.New("the destination exists") // failure turns it into EEXIST.
)

// A destination is the place in the store that an archive goes to, together with
// the staging directory that holds the archive until then.
type destination struct {
	ctx   context.Context
	shown string // the caller's spelling

	merge, replace, noSync bool

	// home holds the staging directory, and follows no link. It is the destination
	// itself for a merge into one that exists, and otherwise the nearest directory
	// above it that exists. The two names are relative to home.
	home          *containment.Root
	name, staging string
	occupied      bool // a merge found entries in the destination

	// These describe how the file system treats a new directory.
	unmasked    fs.FileMode // the permission bits that the umask lets through
	fixedModes  bool        // it ignores the mode that is asked for, as vfat does
	impliedPerm fs.FileMode // what to ask for if the archive does not list the directory

	// These describe the staged tree.
	staged  int  // the number of its entries
	batched int  // how many of those a batch wrote
	hasFile bool // it has more than directories and what macOS adds to those
	listed  []listedDir
	links   []stagedLink
	mode    fs.FileMode // of the destination itself
	mtime   time.Time
	sealed  bool // it was found complete

	// These describe what has been published.
	published bool
	changed   map[string]bool // the directories of the store that have new entries or modes
	top       *os.File        // the staged tree's top, if its mode must wait until it is published
	renamed   bool            // staging has become the destination
	replaced  bool            // staging now names the old tree
}

// prepare checks dir and makes the staging directory.
func prepare(ctx context.Context, root *containment.Root, dir string, o Options) (*destination, error) {
	root, err := root.With(containment.NoSymlinks())
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	name, err := root.Resolve(dir)
	if errors.Is(err, containment.ErrSymlink) {
		if _, err := root.Readlink(dir); err == nil {
			return nil, errLinkThere
		}
	}
	if err != nil {
		return nil, err
	}
	if name = filepath.ToSlash(name); name == "." && o.Replace {
		return nil, containment.ErrIsRoot
	} else if name == "." && !o.Merge {
		return nil, errWholeRoot
	}
	if containment.IsTemporary(dir) {
		return nil, confine.ErrReserved
	}

	d := &destination{ctx: ctx, shown: dir, merge: o.Merge, replace: o.Replace, noSync: o.NoSync, impliedPerm: fs.ModePerm, changed: map[string]bool{}}
	if o.PlainModes {
		d.impliedPerm = plainExecutable
	}
	exists, err := d.existsIn(root, name)
	if err != nil {
		return nil, err
	}
	exists = exists && d.merge // A tree that is to be replaced has no part in staging.
	if exists {
		// Inside the destination, the files are on its mount and inherit its group. If
		// it cannot be written to, the merge may still add to directories below it.
		err = d.stageIn(root, name, ".")
	}
	if !exists || errors.Is(err, fs.ErrPermission) && name != "." {
		err = d.stageAbove(root, name)
	}
	if err != nil {
		return nil, err
	}
	if err := d.survey(exists); err != nil {
		_ = root.Close() // If descriptors have run out, clearing up needs this one.
		_ = d.close()
		return nil, err
	}
	return d, nil
}

// existsIn reports whether name is a directory to merge into or to replace. Anything else that
// has the name is an error.
func (d *destination) existsIn(root *containment.Root, name string) (bool, error) {
	fi, err := root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case !fi.IsDir():
		return false, syscall.EEXIST
	case !d.merge && !d.replace:
		return false, errExists
	}
	return true, nil
}

// firstMissing returns the first parent of name that does not exist, or else name.
// It bisects, because looking up each parent would take time quadratic in the depth.
func firstMissing(root *containment.Root, name string) (missing string, failed error) {
	var prefixes []string
	for i := range len(name) {
		if name[i] == '/' {
			prefixes = append(prefixes, name[:i])
		}
	}
	first := sort.Search(len(prefixes), func(i int) bool {
		_, err := root.Lstat(prefixes[i])
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failed = err
		}
		return err != nil
	})
	return append(prefixes, name)[first], failed
}

// stageAbove makes the staging directory in the nearest parent of name that exists.
func (d *destination) stageAbove(root *containment.Root, name string) error {
	missing, err := firstMissing(root, name)
	if err != nil {
		return err
	}
	home, base := split(missing)
	return d.stageIn(root, home, base+name[len(missing):])
}

// stageIn makes the staging directory in home. Other users cannot enter it.
func (d *destination) stageIn(root *containment.Root, home, name string) error {
	dir, err := (*confine.Root)(root).Sub(home, confine.NoLinks, confine.NoLinks|confine.Unreserved)
	if err != nil {
		return err
	}
	d.home = (*containment.Root)(dir)
	d.name, d.staging = name, confine.TempName()
	if err = d.home.Mkdir(d.staging, ownerAll); err != nil {
		_ = d.home.Close()
	}
	return err
}

// survey learns how the file system treats modes and, if the destination
// exists, whether that has entries. The umask is read from a new directory, because asking
// the system for it would change it for a moment.
func (d *destination) survey(exists bool) error {
	probe := d.staging + "/probe"
	if err := d.home.Mkdir(probe, fs.ModePerm); err != nil {
		return err
	}
	open, err := d.home.Lstat(probe)
	if err != nil {
		return err
	}
	private, err := d.home.Lstat(d.staging)
	if err != nil {
		return err
	}
	d.unmasked, d.fixedModes = open.Mode().Perm(), private.Mode().Perm()&^ownerAll != 0
	d.mode = d.impliedPerm & d.unmasked
	if err := d.home.Remove(probe); err != nil || !exists {
		return err
	}
	d.occupied, err = d.hasEntries()
	return err
}

// hasEntries reports whether the destination holds anything but the staging
// directory and the lost+found of a new volume. The latter counts as empty if only
// its owner, root, can look inside.
func (d *destination) hasEntries() (bool, error) {
	if d.name != "." {
		return true, nil // With the staging directory elsewhere, two merges could both find it empty.
	}
	names, err := d.firstNames(".", 3)
	if err != nil {
		return false, err
	}
	for _, name := range names {
		if name == "lost+found" {
			inside, err := d.firstNames(name, 1)
			if err == nil && len(inside) == 0 || errors.Is(err, syscall.EACCES) {
				continue
			}
			if err != nil && !sys.BlamesName(err) {
				return false, err
			}
		}
		if name != d.staging {
			return true, nil
		}
	}
	return false, nil
}

// firstNames returns up to n names in the directory dir, or all if n is negative.
func (d *destination) firstNames(dir string, n int) ([]string, error) {
	f, err := d.home.Open(dir + "/.")
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	names, err := f.Readdirnames(n)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return names, err
}

func (d *destination) fail(err error) error { return failure(d.shown, err) }

// close removes whatever was not published, or was replaced.
func (d *destination) close() error {
	defer func() { _, _ = d.top.Close(), d.home.Close() }() // Closing a nil file does nothing.
	if d.staging == "" {
		return nil
	}
	err := d.removeTemporary(d.staging)
	switch {
	case d.replaced:
		return d.inPlaceBut("a part of the old one is left in "+d.staging, err)
	case d.published:
		return d.inPlaceBut(d.staging+" is left", err)
	}
	return err
}

// removeTemporary removes a tree whatever its modes are, and enters no mount.
func (d *destination) removeTemporary(name string) error {
	// A call that was inside the old tree when it was replaced may still be adding to it.
	isPassing := func(err error) bool { return lacksDescriptors(err) || errors.Is(err, fs.ErrExist) }
	return confine.Retry(isPassing, func() error { return d.home.RemoveAll(name) })
}

// inPlaceBut returns the error of a step that comes after publishing, or nil for nil.
func (d *destination) inPlaceBut(what string, cause error) error {
	if cause == nil {
		return nil
	}
	return d.fail(fmt.Errorf("the new tree is in place, but %s: %w", what, asServersFault(cause)))
}

// walkBelow calls visit for the entries below dir, with names that are relative to
// dir. It enters a directory only if visit says so.
func walkBelow(root *containment.Root, dir string, visit func(name string, e fs.DirEntry) (descend bool, err error)) error {
	return root.WalkDir(dir, func(name string, e fs.DirEntry, err error) error {
		if err != nil || name == dir {
			return err
		}
		descend, err := visit(filepath.ToSlash(name[len(dir)+1:]), e)
		if err == nil && e.IsDir() && !descend {
			return fs.SkipDir
		}
		return err
	})
}
