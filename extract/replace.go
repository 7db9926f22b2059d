package extract

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

var errImmovable = fault.Because(errors.ErrUnsupported, "the destination cannot be exchanged: it is a mount point, or lies in a lower layer of an overlay")

// replaceWithStaged publishes the staged tree, whether or not the destination
// exists. Other calls can make and remove the destination meanwhile.
func (d *destination) replaceWithStaged() error {
	if err := d.seal(); err != nil {
		return err
	}
	for range sys.MaxRaces {
		exists, err := d.existsIn(d.home, d.name)
		switch {
		case err != nil:
			return d.fail(err)
		case exists:
			if err := d.checkOldTree(); err != nil {
				return err
			}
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

// exchange gives the staged tree the destination's name, and the old tree the staging
// directory's, under which close removes it.
func (d *destination) exchange() error {
	// Within one parent, a directory can be renamed whatever its mode. So the new tree
	// is complete before it is seen, and the old one need not be touched.
	if parent := path.Dir(d.name); parent != path.Dir(d.staging) {
		beside := path.Join(parent, confine.TempName())
		if err := d.home.Rename(d.staging, beside); err != nil {
			return err
		}
		d.staging = beside
	}
	if err := d.finishDirectory(d.staging, d.mode, time.Time{}); err != nil {
		return err
	}
	if err := beforeStep(); err != nil {
		return err
	}
	home := (*confine.Root)(d.home)
	err := home.AtMovable(d.staging, func(staged confine.Entry) error {
		return home.AtMovable(d.name, func(old confine.Entry) error { return d.exchangeDirectories(staged, old) })
	})
	if errors.Is(err, syscall.EXDEV) || errors.Is(err, syscall.EBUSY) {
		return fault.Wrap(errImmovable, err)
	}
	d.replaced = err == nil
	return err
}

// exchangeDirectories takes the exchange back unless old is still a directory. The system
// would exchange a file or a link too, and it would be removed.
func (d *destination) exchangeDirectories(staged, old confine.Entry) error {
	if err := staged.Exchange(old); err != nil {
		return err
	}
	taken, err := staged.Lstat()
	switch {
	case errors.Is(err, fs.ErrNotExist), taken.Kind == sys.Directory: // A sweep may have removed it.
		return nil
	case taken.Kind == sys.Symlink:
		err = errLinkThere
	case err == nil:
		err = syscall.EEXIST
	}
	if failed := staged.Exchange(old); failed != nil {
		d.staging = "" // It names what must not be removed.
		return fmt.Errorf("the new tree is in place, and what was there has a temporary name: %w", asServersFault(failed))
	}
	return err
}
