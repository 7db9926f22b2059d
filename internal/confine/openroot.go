package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// OpenDir makes r the directory dir. Every failure is ErrBadRoot.
func (r *Root) OpenDir(dir string) error {
	base, err := walk.OpenBase(dir)
	if err != nil {
		return err
	}
	if r.tree, err = openTree(dir, base.Origin()); err != nil {
		return fault.Wrap(fault.ErrBadRoot, err)
	}
	r.path, r.shares = cmp.Or(base.Origin().Real, dir), base.Shares
	if !filepath.IsAbs(r.path) { // Join must not depend on a later Chdir.
		if cwd, err := syscall.Getwd(); err == nil {
			r.path = sys.Join(cwd, dir)
		}
	}
	r.Closer.Open(r.tree.close)
	return nil
}

// OpenSub makes r the directory that name leads to in parent, when read with mode.
// Its open files are named after shown.
func (r *Root) OpenSub(parent *Root, name, shown string, mode Mode) error {
	return parent.do(name, mode, FollowFinal, func(name string, _ Mode) (err error) {
		if r.tree, err = parent.tree.sub(name, shown); err == nil {
			r.path, r.shares = joinHost(parent.path, name), parent.shares
			r.Closer.Open(r.tree.close)
		}
		return err
	})
}

// joinHost appends a name to a host path, with the separator of the host.
func joinHost(dir, name string) string {
	switch {
	case name == ".":
		return dir
	case !pathtext.EndsInSlash(dir):
		return dir + string(os.PathSeparator) + filepath.FromSlash(name)
	}
	return dir + filepath.FromSlash(name)
}
