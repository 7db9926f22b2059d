package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// Open opens the directory dir. Every failure is ErrBadRoot.
func Open(dir string, mode Mode) (*Root, error) {
	base, err := walk.OpenBase(dir)
	if err != nil {
		return nil, err
	}
	r := &Root{mode: mode, name: dir, path: cmp.Or(base.Origin().Real, dir), shares: base.Shares}
	if r.tree, err = openTree(dir, base.Origin()); err != nil {
		return nil, fault.BadRoot(err)
	}
	if !filepath.IsAbs(r.path) { // Join must not depend on a later Chdir.
		if cwd, err := syscall.Getwd(); err == nil {
			r.path = sys.Join(cwd, dir)
		}
	}
	r.closer.Open(r.tree.close)
	return r, nil
}

// Sub opens the directory that name leads to when it is read with the mode lookup.
// The new Root has the mode own.
func (r *Root) Sub(name string, lookup, own Mode) (sub *Root, err error) {
	shown := r.name
	if name != "." {
		shown = strings.TrimSuffix(r.name, string(os.PathSeparator)) + string(os.PathSeparator) + name
	}
	err = r.do(name, lookup|r.mode&Unreserved, FollowFinal, func(name string, _ Mode) error {
		tree, err := r.tree.sub(name, shown)
		if err == nil {
			sub = &Root{mode: own, tree: tree, name: shown, path: joinHost(r.path, name), shares: r.shares}
			sub.closer.Open(tree.close)
		}
		return err
	})
	return sub, err
}

// Name returns the caller's spelling of the directory.
func (r *Root) Name() string { return r.name }

// Mode returns how the root reads names.
func (r *Root) Mode() Mode { return r.mode }

// Close releases the directory once the calls in progress have returned.
func (r *Root) Close() { r.closer.Close() }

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
