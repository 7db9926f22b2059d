package extract

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
)

var (
	errMountPoint = fault.Wrap(conflict("a mount point"), syscall.EBUSY)
	errEmpty      = fault.Because(fs.ErrInvalid, "the new tree has no files, and would replace one that is not empty; if that is meant, remove the destination first")
)

// checkOldTree refuses to exchange a tree for one without files, or if it has a mount in it. A
// volume for uploads, or a mounted file of settings, would go with the old tree.
func (d *destination) checkOldTree() error {
	// Another call that makes this check may have locked a directory again.
	isPassing := func(err error) bool { return lacksDescriptors(err) || errors.Is(err, syscall.EACCES) }
	err := confine.Retry(isPassing, d.walkOldTree)
	if err == nil || errors.Is(err, errEmpty) || errors.Is(err, errMountPoint) {
		return err
	}
	return d.fail(fmt.Errorf("cannot tell whether it holds a mount: %w", asServersFault(err)))
}

func (d *destination) walkOldTree() (err error) {
	var unlocked []func() error
	defer func() {
		for _, lock := range slices.Backward(unlocked) {
			err = cmp.Or(err, lock())
		}
	}()
	return d.home.WalkDir(d.name, func(name string, e fs.DirEntry, err error) error {
		if err == nil && name != d.name {
			if d.staged == 0 || !d.hasFile && !e.IsDir() && !isMacMetadata(name) {
				return d.fail(errEmpty)
			}
			if err = d.checkNotMounted(name); errors.Is(err, errMountPoint) {
				return failure(name[len(d.name)+1:], err)
			}
		}
		if err == nil && e.IsDir() {
			err = d.unlockToList(name, e, &unlocked)
		}
		if unlessGone(err) != nil {
			return fmt.Errorf("%s: %w", fault.QuoteShort(name), fault.StripPath(err))
		}
		return nil
	})
}

// checkNotMounted returns errMountPoint if something is mounted on name.
func (d *destination) checkNotMounted(name string) error {
	return (*confine.Root)(d.home).AtAnyName(name, func(e confine.Entry) error {
		mounted, err := e.IsMountPoint()
		if err == nil && mounted {
			return errMountPoint
		}
		return err
	})
}

// unlockToList lets the owner look into a directory whose mode forbids that, or else one
// archive could make the destination irreplaceable. It notes how to undo the change.
func (d *destination) unlockToList(name string, e fs.DirEntry, undo *[]func() error) error {
	const ownerList = 0o500
	fi, err := e.Info()
	if err != nil || fi.Mode()&ownerList == ownerList {
		return err
	}
	if _, err := d.firstNames(name, 1); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	*undo = append(*undo, func() error {
		now, err := d.home.Lstat(name)
		if err == nil && os.SameFile(now, fi) && now.Mode() != fi.Mode() {
			err = d.home.Chmod(name, fi.Mode())
		}
		return unlessGone(err)
	})
	return d.home.Chmod(name, fi.Mode()|ownerList)
}
