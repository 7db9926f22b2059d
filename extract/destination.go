package extract

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
)

var errWholeRoot = fault.Wrap(fault.Because(containment.ErrIsRoot, "only a merge can go there"), syscall.EEXIST)

// A destination is the place in the store that an archive goes to.
type destination struct {
	shown string // the caller's spelling
	merge bool

	// home is the nearest directory above the destination that exists, or the root
	// for "."; it follows no link. The names are relative to it.
	home    *containment.Root
	name    string
	staging string
	undo    []string // parents that were made, until the tree is published

	usual fs.FileMode // of a new directory here, after the umask
	mode  fs.FileMode // for the destination itself
	mtime time.Time
}

// prepare checks dir and makes the staging directory.
func prepare(root *containment.Root, dir string, merge bool) (*destination, error) {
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
	if name == "." && !merge {
		return nil, errWholeRoot
	}

	d := &destination{shown: dir, merge: merge}
	above, rest := split(filepath.ToSlash(name))
	for {
		if d.home, err = root.OpenRoot(above); !errors.Is(err, fs.ErrNotExist) || above == "." {
			break
		}
		var base string
		above, base = split(above)
		rest = base + "/" + rest
	}
	if err != nil {
		return nil, err
	}
	d.name = rest
	if _, err = d.exists(); err == nil {
		err = d.makeStaging()
	}
	if err != nil {
		_ = d.close()
		return nil, err
	}
	return d, nil
}

// makeStaging makes a directory that other users cannot enter, and learns the
// umask from one inside it: reading the umask would change it for a moment.
func (d *destination) makeStaging() error {
	name := confine.TempName()
	if err := d.home.Mkdir(name, ownerAll); err != nil {
		return err
	}
	d.staging = name
	probe := name + "/probe"
	if err := d.home.Mkdir(probe, fs.ModePerm); err != nil {
		return err
	}
	fi, err := d.home.Lstat(probe)
	if err != nil {
		return err
	}
	d.usual, d.mode = fi.Mode().Perm(), fi.Mode()&^fs.ModeDir
	return d.home.Remove(probe)
}

func (d *destination) fail(err error) error { return fault.Path(op, d.shown, err) }

// exists reports whether there is a directory to merge into. Anything else that
// has the destination's name is an error.
func (d *destination) exists() (bool, error) {
	fi, err := d.home.Lstat(d.name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case !d.merge || !fi.IsDir():
		return false, syscall.EEXIST
	}
	return true, nil
}

// publish puts the staged tree in its place.
func (d *destination) publish(ctx context.Context) error {
	exists, err := d.exists()
	if exists {
		return d.mergeStaged(ctx)
	}
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		err = d.rename()
	}
	return d.fail(err)
}

func (d *destination) rename() error {
	for i := range len(d.name) {
		if d.name[i] != '/' {
			continue
		}
		if err := d.home.Mkdir(d.name[:i], fs.ModePerm); err == nil {
			d.undo = append(d.undo, d.name[:i])
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := setTime(d.home, d.staging, d.mtime); err != nil {
		return err
	}
	if err := d.moveDirectory(d.staging, d.name, d.mode); err != nil {
		return err
	}
	d.staging, d.undo = "", nil
	return nil
}

// moveDirectory moves a directory and gives it mode. A rename rewrites its "..",
// which needs write permission, so a mode without that comes afterwards.
func (d *destination) moveDirectory(from, to string, mode fs.FileMode) error {
	if err := setMode(d.home, from, mode|ownerAll); err != nil {
		return err
	}
	if err := d.home.Rename(from, to); err != nil || mode&ownerAll == ownerAll {
		return err
	}
	err := setMode(d.home, to, mode)
	if err != nil {
		_ = d.home.Rename(to, from)
	}
	return err
}

// close removes whatever was not published.
func (d *destination) close() error {
	defer func() { _ = d.home.Close() }()
	for _, parent := range slices.Backward(d.undo) {
		_ = d.home.Remove(parent) // It stays if someone else has come to use it.
	}
	if d.staging == "" || d.home.RemoveAll(d.staging) == nil {
		return nil
	}
	d.unlock(d.staging)
	return d.home.RemoveAll(d.staging)
}

// unlock makes a directory, and all below it, removable.
func (d *destination) unlock(name string) {
	_ = d.home.Chmod(name, ownerAll)
	entries, _ := d.home.ReadDir(name)
	for _, e := range entries {
		if e.IsDir() {
			d.unlock(path.Join(name, e.Name()))
		}
	}
}
