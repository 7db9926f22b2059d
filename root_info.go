package containment

import (
	"cmp"
	"io/fs"
	"syscall"
	"time"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
)

// Stat describes a file, following links.
func (r *Root) Stat(name string) (fs.FileInfo, error) {
	fi, err := r.dir().Stat(name, confine.FollowFinal)
	return fi, fault.Path("stat", name, err)
}

// Lstat describes a file or, if name ends in a link, the link.
func (r *Root) Lstat(name string) (fs.FileInfo, error) {
	use := confine.KeepFinal
	if pathtext.EndsInSlash(name) {
		use = confine.FollowFinal
	}
	fi, err := r.dir().Stat(name, use)
	return fi, fault.Path("lstat", name, err)
}

// Readlink returns the target of a link as it is stored, wherever that leads.
func (r *Root) Readlink(name string) (target string, err error) {
	err = r.dir().AtAnyName(name, func(e confine.Entry) (err error) {
		if target, err = e.Readlink(); !pathtext.EndsInSlash(name) {
			return err
		}
		if err == nil {
			return syscall.EINVAL // With a slash, the name is not the link's.
		}
		return cmp.Or(checkSlash(name, e), err)
	})
	if err != nil {
		return "", fault.Path("readlink", name, err)
	}
	return target, nil
}

// Chmod changes the mode of a file, following links.
func (r *Root) Chmod(name string, mode fs.FileMode) error {
	return fault.Path("chmod", name, r.dir().At(name, confine.FollowFinal, func(e confine.Entry) error { return e.Chmod(mode) }))
}

// Chown changes the owner and group of a file, following links.
func (r *Root) Chown(name string, uid, gid int) error {
	return fault.Path("chown", name, r.dir().AtTarget(name, func(e confine.Entry) error { return e.Lchown(uid, gid) }))
}

// Lchown changes the owner and group of a file or, if name ends in a link, of
// the link.
func (r *Root) Lchown(name string, uid, gid int) error {
	op := func(e confine.Entry) error { return e.Lchown(uid, gid) }
	if pathtext.EndsInSlash(name) {
		return fault.Path("lchown", name, r.dir().AtTarget(name, op))
	}
	return fault.Path("lchown", name, r.dir().At(name, confine.KeepFinal, op))
}

// Chtimes changes the access and modification times of a file, following links.
// A zero time leaves that time as it is.
func (r *Root) Chtimes(name string, atime, mtime time.Time) error {
	return fault.Path("chtimes", name, r.dir().AtTarget(name, func(e confine.Entry) error { return e.Chtimes(atime, mtime) }))
}
