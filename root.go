package containment

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// Root gives access to the files in one directory tree, and to no others,
// whatever another process does to the tree. It has every method of os.Root, and
// is safe for concurrent use, Close included.
//
// A name is relative to the root and must be inside it after each of its
// components. A link's target may be absolute or pass outside, if it lands
// inside. A name that escapes is [ErrEscapes] and changes nothing. Inside the
// root, a method fails as the function in package os would.
//
// Lstat, Readlink, Lchown, Link, Symlink, Mkdir, Remove, RemoveAll, Rename,
// PutNew and O_EXCL do not follow a final link, so one that leads out can be
// seen and removed. A trailing slash makes only Lstat and Lchown follow it.
//
// Out of scope are mounts below the root, hard links that already exist, a
// directory that is moved out of the root while in use, and child processes.
// With GOOS=js no call can resist a race. On Windows and WASI, a link swapped in
// at the right moment can redirect Chmod, Chtimes, Rename, Link and Symlink to
// another place inside the root, even under [NoSymlinks], and can make an error
// or [Root.Resolve] tell of something outside.
type Root struct {
	tree   *sys.Tree
	name   string
	how    sys.How
	shares []string

	// state is twice the number of calls in progress, plus one once closed.
	state atomic.Int64
}

// An Option changes what names mean in a [Root].
type Option func(*options)

type options struct{ how sys.How }

// NoSymlinks refuses to follow any link, in any component, with [ErrSymlink].
// Links can still be made, read, renamed and removed.
func NoSymlinks() Option { return func(o *options) { o.how |= sys.NoLinks } }

// Chroot makes the root "/", as suits an image or a container's tree: absolute
// names and targets start there, and ".." stops there.
func Chroot() Option { return func(o *options) { o.how |= sys.InRoot } }

func apply(opts []Option) sys.How {
	var o options
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	return o.how
}

// OpenRoot opens the directory dir, following links in it as the OS does. Every
// failure is [ErrBadRoot].
func OpenRoot(dir string, opts ...Option) (*Root, error) {
	base, err := walk.OpenBase(dir)
	if err != nil {
		return nil, fault.Path("open", dir, err)
	}
	tree, err := sys.OpenTree(dir, func() (sys.Origin, error) {
		err := base.Locate()
		return base.Origin(), err
	})
	if err != nil {
		if !errors.Is(err, ErrBadRoot) {
			err = fault.Wrap(ErrBadRoot, err)
		}
		return nil, fault.Path("open", dir, err)
	}
	return &Root{tree: tree, name: dir, how: apply(opts), shares: base.Shares}, nil
}

// OpenRoot opens the directory name as a Root of its own, with the same options.
// Links are followed; for a tenant's directory use [Root.OpenChild].
func (r *Root) OpenRoot(name string) (*Root, error) {
	sub, err := r.openSub(name, r.how)
	return sub, fault.Path("open", name, err)
}

// OpenChild opens one real directory of the root as a Root of its own, with the
// same options. The segment must pass [SafeSegment], and a link is [ErrSymlink],
// so one tenant's name never leads to another's files.
func (r *Root) OpenChild(segment string) (*Root, error) {
	if err := checkEntry(segment); err != nil {
		return nil, fault.Path("open", segment, err)
	}
	sub, err := r.openSub(segment, sys.NoLinks)
	return sub, fault.Path("open", segment, err)
}

// With opens the same directory again, with exactly these options. The two are
// closed separately.
func (r *Root) With(opts ...Option) (*Root, error) {
	sub, err := r.openSub(".", r.how)
	if err != nil {
		return nil, fault.Path("open", ".", err)
	}
	sub.name, sub.how = r.name, apply(opts)
	return sub, nil
}

func (r *Root) openSub(name string, how sys.How) (*Root, error) {
	sub := &Root{name: r.name, how: r.how, shares: r.shares}
	if name != "." {
		sub.name = strings.TrimSuffix(r.name, string(os.PathSeparator)) + string(os.PathSeparator) + name
	}
	err := r.doAs(name, how, followFinal, func(name string, _ sys.How) (err error) {
		sub.tree, err = r.tree.Sub(name, sub.name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return sub, nil
}

// Name returns the name of the directory as it was opened. It may be called
// after Close.
func (r *Root) Name() string { return r.name }

// Close closes the root. Calls in progress finish, and later ones fail with
// fs.ErrClosed. Files and Roots that were opened through it stay open.
func (r *Root) Close() error {
	if r.state.Or(1) == 0 && r.tree != nil {
		r.tree.Close()
	}
	return nil
}

func (r *Root) acquire() error {
	for {
		state := r.state.Load()
		if state&1 != 0 || r.tree == nil {
			return fs.ErrClosed
		}
		if r.state.CompareAndSwap(state, state+2) {
			return nil
		}
	}
}

func (r *Root) release() {
	if r.state.Add(-2) == 1 {
		r.tree.Close()
	}
}

// Resolve returns where name lands as a link-free name, or "." for the root. A
// tail that does not exist is appended. Its errors are those of [Check], and
// [ErrSymlink]. The answer is a snapshot.
func (r *Root) Resolve(name string) (string, error) {
	w, err := r.locate(name)
	if err != nil {
		return "", fault.Path("resolve", name, err)
	}
	return filepath.FromSlash(w.Name()), nil
}
