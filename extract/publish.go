package extract

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
)

// beforeStep comes before each change by which a file or a link is published or taken
// back. Tests set it, to stop there.
var beforeStep = func() error { return nil }

// publish puts the staged tree in its place, and makes that durable.
func (d *destination) publish() error {
	if err := d.syncStaged(); err != nil {
		return d.fail(err)
	}
	place := d.addStaged
	if d.replace {
		place = d.replaceWithStaged
	}
	if err := place(); err != nil {
		return err
	}
	d.published = true
	finished, synced := d.finishTop(), d.syncChanged()
	risk := "a power cut could undo that"
	if synced != nil && d.replaced { // The old tree may be the only one on the disk.
		risk, d.staging = risk+", so the old one is kept as "+d.staging, ""
	}
	return cmp.Or(d.inPlaceBut(risk, synced), d.inPlaceBut("its top lacks its mode or time", finished))
}

// addStaged publishes the staged tree as a new directory, or merges it into one.
func (d *destination) addStaged() error {
	exists, err := d.existsIn(d.home, d.name)
	if err != nil {
		return d.fail(err)
	}
	if exists {
		return d.mergeStaged()
	}
	if err := d.seal(); err != nil {
		return err
	}
	if err = d.rename(); errors.Is(err, fs.ErrExist) {
		// Another call has just made the destination.
		if exists, err = d.existsIn(d.home, d.name); exists {
			return d.mergeStaged()
		} else if err == nil {
			err = errDisturbed
		}
	}
	return d.fail(err)
}

// seal is the last step before anything is published. A RemoveAll of a directory
// above the staged entries, or a sweep for old temporary files, may have removed some
// without making any write fail, so they are counted.
//
// Before that the staging directory gets a new name. A sweep that knows only the old
// name has then lost it, and one that is inside has the time of the count to show.
func (d *destination) seal() error {
	if err := d.ctx.Err(); err != nil || d.sealed {
		return d.fail(err)
	}
	fresh := confine.TempName()
	if err := d.home.Rename(d.staging, fresh); err != nil {
		return d.fail(err)
	}
	d.staging = fresh
	if err := d.count(); err != nil {
		return d.fail(err)
	}
	d.sealed = true
	return d.restrictDirectories()
}

// rename publishes the staging directory as a destination that does not exist.
func (d *destination) rename() error {
	// A rename rewrites the directory's "..", for which the owner must be able to write.
	err := d.finishDirectory(d.staging, d.mode|ownerAll, time.Time{})
	if err == nil && d.mode&ownerAll != ownerAll && d.replace && d.top == nil && runtime.GOOS != "windows" {
		// By the time of the chmod, the name may be that of another call's tree.
		d.top, err = d.home.Open(d.staging)
	}
	switch {
	case err != nil:
	case strings.Contains(d.name, "/"):
		err = d.renameWithParents()
	default:
		err = renameDirectory(d.home, d.staging, d.name)
	}
	if err == nil {
		d.staging, d.renamed = "", true
	}
	return err
}

// finishTop gives a published tree's top what the staging directory could not have: a mode
// that keeps it from being moved, and a time by which a sweep would take it for a leftover.
func (d *destination) finishTop() (err error) {
	if !d.renamed && !d.replaced {
		return nil
	}
	d.changed[d.name] = true
	switch {
	case d.top != nil:
		err = restrictOpen(d.top, d.mode)
	case d.renamed:
		err = d.restrict(d.name, d.mode)
	}
	if err == nil && !d.mtime.IsZero() {
		err = setTime(d.home, d.name, d.mtime)
	}
	return unlessGone(err)
}

// renameWithParents is for a destination whose parents were missing. They are made
// around the tree in a second temporary directory, and appear together with it. So
// a failure leaves none behind, and removes none that another call has come to use.
func (d *destination) renameWithParents() error {
	outer := confine.TempName()
	if err := d.home.Mkdir(outer, ownerAll); err != nil {
		return err
	}
	defer func() { _ = d.removeTemporary(outer) }()
	inner := outer + "/" + d.name
	err := d.home.MkdirAll(path.Dir(inner), fs.ModePerm)
	if err == nil {
		err = d.home.Rename(d.staging, inner)
	}
	if err != nil {
		return err
	}
	// Other calls may have made some of the same parents. Each try goes deeper.
	for top, _, _ := strings.Cut(d.name, "/"); ; {
		if err = renameDirectory(d.home, outer+"/"+top, top); !errors.Is(err, fs.ErrExist) {
			break
		}
		next, failed := firstMissing(d.home, d.name)
		if failed != nil || len(next) <= len(top) {
			err = cmp.Or(failed, err)
			break
		}
		top = next
	}
	if err != nil {
		_ = d.home.Rename(inner, d.staging) // A merge can still use it, or close removes it.
	}
	return err
}

// renameDirectory moves a directory to a name that must be free. Where that cannot
// be atomic it looks first, and a race could at worst replace an empty directory.
func renameDirectory(root *containment.Root, from, to string) error {
	if err := root.RenameNew(from, to); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if _, err := root.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or[error](err, syscall.EEXIST)
	}
	return root.Rename(from, to)
}

// restrict gives a directory that has been moved a mode that would have kept it
// from being moved. Any other mode it has already.
func (d *destination) restrict(name string, mode fs.FileMode) error {
	if mode&ownerAll == ownerAll {
		return nil
	}
	return d.finishDirectory(name, mode, time.Time{})
}

// restrictOpen is restrict for a directory that is held open.
func restrictOpen(dir *os.File, mode fs.FileMode) error {
	fi, err := dir.Stat()
	if err != nil {
		return err
	}
	return unlessRefused(dir.Chmod(mode | fi.Mode()&fs.ModeSetgid))
}
