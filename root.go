package containment

import (
	"os"
	"path/filepath"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
)

// Root gives access to the files in one directory tree, and to no others,
// whatever another process does to the tree. It has every method of os.Root, and
// is safe for concurrent use, Close included. It holds the directory and not its
// path, so it goes on using that directory after a rename.
//
// A name is relative to the root and must be inside it after each of its
// components. A link's target may be absolute or pass outside, if it lands
// inside. A name that escapes is [ErrEscapes] and changes nothing. Inside the
// root, a method fails as the function in package os would.
//
// Lstat, Readlink, Lchown, Link, Symlink, Mkdir, Remove, RemoveAll, Rename,
// RenameNew, PutNew, WalkDir and O_EXCL do not follow a final link, so one that
// leads out can be seen and removed. A trailing slash makes only Lstat, Lchown and
// WalkDir follow it.
//
// A Root does not guard against mounts below the root, hard links that already
// exist, a directory that is moved out of the root while in use, or child
// processes. With GOOS=js no call can resist a race. On Windows and WASI, a link
// swapped in at the right moment can redirect Chmod, Chtimes, Rename, Link and
// Symlink to another place inside the root, even under [NoSymlinks], and can make
// an error or [Root.Resolve] tell of something outside.
type Root confine.Root

// dir returns r with the methods that do the work. The jail and package extract
// reach those by the same conversion.
func (r *Root) dir() *confine.Root { return (*confine.Root)(r) }

// An Option changes what names mean in a [Root].
type Option func(*options)

type options struct{ mode confine.Mode }

// NoSymlinks refuses to follow any link, in any component, with [ErrSymlink].
// Links can still be made, read, renamed and removed.
func NoSymlinks() Option { return func(o *options) { o.mode |= confine.NoLinks } }

// Chroot makes the root "/", as suits an image or a container's tree: absolute
// names and targets start there, and ".." stops there.
func Chroot() Option { return func(o *options) { o.mode |= confine.Chroot } }

func modeOf(opts []Option) confine.Mode {
	var o options
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	return o.mode
}

// OpenRoot opens the directory dir, following links in it as the OS does. Every
// failure is [ErrBadRoot], and a missing dir is also [ErrNoRoot]. dir must not hold
// untrusted input: for a tenant's directory, open the parent and call [Root.OpenChild].
func OpenRoot(dir string, opts ...Option) (*Root, error) {
	r, err := confine.Open(dir, modeOf(opts))
	return (*Root)(r), fault.Path("open", dir, err)
}

// OpenInRoot opens the file name in the directory dir for reading, as
// os.OpenInRoot does. It is [OpenRoot], [Root.Open] and [Root.Close] in one call.
func OpenInRoot(dir, name string, opts ...Option) (*os.File, error) {
	r, err := OpenRoot(dir, opts...)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.Open(name)
}

// OpenRoot opens the directory name as a Root of its own, with the same options.
// It follows links, so for a tenant's directory use [Root.OpenChild].
func (r *Root) OpenRoot(name string) (*Root, error) {
	return r.openSub(name, r.dir().Mode(), r.dir().Mode())
}

// OpenChild opens one real directory of the root as a Root of its own, with the
// same options. The segment must pass [SafeSegment], and a link is [ErrSymlink],
// so one tenant's name never leads to another's files. For a trusted name with several
// components or a link, use [Root.OpenRoot].
func (r *Root) OpenChild(segment string) (*Root, error) {
	if err := checkEntry(segment); err != nil {
		return nil, fault.Path("open", segment, err)
	}
	return r.openSub(segment, confine.NoLinks, r.dir().Mode())
}

// With opens the same directory again, with exactly these options. The two are
// closed separately.
func (r *Root) With(opts ...Option) (*Root, error) {
	return r.openSub(".", r.dir().Mode(), modeOf(opts))
}

// openSub reads name with the mode lookup, and gives the new Root the mode own.
func (r *Root) openSub(name string, lookup, own confine.Mode) (*Root, error) {
	sub, err := r.dir().Sub(name, lookup, own)
	return (*Root)(sub), fault.Path("open", name, err)
}

// Name returns the name of the directory as it was opened. It may be called
// after Close.
func (r *Root) Name() string { return r.dir().Name() }

// Close closes the root. Calls in progress finish, and later ones fail with
// fs.ErrClosed. Files and Roots that were opened through it stay open.
func (r *Root) Close() error {
	r.dir().Close()
	return nil
}

// Resolve returns where name lands as a link-free name, or "." for the root. A
// tail that does not exist is appended. Its errors are those of [Check], and
// [ErrSymlink]. The answer is a snapshot.
func (r *Root) Resolve(name string) (string, error) {
	end, err := r.dir().Resolve(name)
	if err != nil {
		return "", fault.Path("resolve", name, err)
	}
	return filepath.FromSlash(end.Name()), nil
}

// Join returns an absolute host path for name, for a child process or a library
// that wants one. It is the function [Join] under the options of r, and like that
// it gives a snapshot, which another process can invalidate.
//
// Under [Chroot], a final link that the host would follow to another place is
// replaced by its target. Join fails with [ErrBadRoot] if the path by which r was
// opened no longer leads to the directory that r holds.
func (r *Root) Join(name string) (string, error) {
	path, err := r.dir().Join(name)
	return path, fault.Path("join", name, err)
}
