package extract

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"syscall"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

var errImmovable = fault.Because(errors.ErrUnsupported, "the destination cannot be exchanged: it is a mount point, or lies in a lower layer of an overlay")

// replaceWithStaged publishes the staged tree, whether or not the destination
// exists. Other calls can make and remove the destination meanwhile.
func (d *destination) replaceWithStaged() error {
	if err := d.checkNoMountsBelow(); err != nil {
		return err
	}
	if err := d.seal(); err != nil {
		return err
	}
	for range sys.MaxRaces {
		exists, err := d.existsIn(d.home, d.name)
		switch {
		case err != nil:
			return d.fail(err)
		case exists:
			if err := d.exchange(); !errors.Is(err, fs.ErrNotExist) {
				return d.fail(err)
			}
		default:
			if err := d.rename(); !errors.Is(err, fs.ErrExist) {
				return d.fail(err)
			}
		}
	}
	return d.fail(errDisturbed)
}

// checkNoMountsBelow refuses to replace a tree with a volume in it, such as one for
// uploads. The volume would go with the old tree, and be emptied. What cannot be listed
// is passed over, since another call may be removing it.
func (d *destination) checkNoMountsBelow() error {
	return d.home.WalkDir(d.name, func(name string, e fs.DirEntry, err error) error {
		if err == nil && name != d.name && e.IsDir() && isMountPoint(d.home, name) {
			return failure(name[len(d.name)+1:], errMountPoint)
		}
		return nil
	})
}

// exchange gives the staged tree the destination's name, and the old tree the staging
// directory's, under which close removes it.
func (d *destination) exchange() error {
	// Within one parent, a directory can be renamed whatever its mode. So the new tree
	// is complete before it is seen, and the old one need not be touched.
	if parent := path.Dir(d.name); parent != path.Dir(d.staging) {
		beside := path.Join(parent, confine.TempName())
		if err := renameTemporary(d.home, d.staging, beside); err != nil {
			return err
		}
		d.staging = beside
	}
	if err := d.finishDirectory(d.staging, d.mode, d.mtime); err != nil {
		return err
	}
	if err := beforeStep(); err != nil {
		return err
	}
	home := (*confine.Root)(d.home)
	err := home.AtMovable(d.staging, func(staged confine.Entry) error {
		return home.AtMovable(d.name, func(old confine.Entry) error { return exchangeDirectories(staged, old) })
	})
	if errors.Is(err, syscall.EXDEV) || errors.Is(err, syscall.EBUSY) {
		return fault.Wrap(errImmovable, err)
	}
	d.replaced = err == nil
	return err
}

// exchangeDirectories takes the exchange back if old has become a file or a link since
// it was looked at. The system would exchange those too, and they would be removed.
func exchangeDirectories(staged, old confine.Entry) error {
	if err := staged.Exchange(old); err != nil {
		return err
	}
	switch taken, _ := staged.Lstat(); taken.Kind {
	case sys.Symlink:
		return cmp.Or(staged.Exchange(old), errLinkThere)
	case sys.Regular, sys.Special:
		return cmp.Or[error](staged.Exchange(old), syscall.EEXIST)
	}
	return nil
}

// oldTreeLeft is the error for an old tree that cannot be removed. It does not wrap
// the cause, which would be taken for a refusal of the request.
func (d *destination) oldTreeLeft(cause error) error {
	return d.fail(fmt.Errorf("the new tree is in place, but a part of the old one is left: %s", cause.Error()))
}
