package containment

import (
	"cmp"
	"path/filepath"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// Resolve returns where path lands: an absolute path with no link in it. Unlike
// filepath.EvalSymlinks, it follows a dangling link and appends a tail that does
// not exist yet. It fails with [ErrUnresolved] or [ErrInvalidName]; on Windows,
// a link to a share that path does not itself name is [ErrEscapes].
func Resolve(path string) (string, error) {
	if walk.ProveReal(path) {
		return filepath.Clean(path), nil
	}
	w, err := walk.Path(path, walk.Options{Shares: []string{walk.Volume(path)}})
	if err != nil {
		return "", fault.Path("resolve", path, err)
	}
	return w.Abs(), nil
}

// Rel returns where path lands as a link-free name under base, or "." for base
// itself. Its errors are those of [Check].
func Rel(base, path string) (string, error) {
	if name, ok := walk.ProveLinkFree(base, path); ok {
		return filepath.Clean(name), nil
	}
	w, err := walkUnder("rel", base, path, nil)
	if err != nil {
		return "", err
	}
	return filepath.FromSlash(w.Name()), nil
}

// Join replaces filepath.Join(base, name) for an untrusted name. The result is
// absolute: the real path of the parent, and then the last component as typed,
// so that removing it removes a link and not the link's target. A last
// component of "." or ".." is resolved.
//
// Both that entry and what it resolves to lie strictly below base, which makes
// the result safe to open, create, rename or delete. Besides the errors of
// [Check], a name for base itself is [ErrIsRoot], an absolute name is
// [ErrEscapes], and a result too long for the OS is [ErrUnresolved].
//
// No string can stay safe while others change the tree; there, use [Root].
func Join(base, name string) (string, error) {
	parsed, err := pathtext.ParseName(name, false)
	if err != nil {
		return "", fault.Path("join", name, err)
	}
	if path := base + "/" + parsed; walk.ProveRealBelow(base, path) {
		return filepath.Clean(path), nil
	}

	b, err := walk.OpenBase(base)
	if err == nil {
		err = b.Locate()
	}
	if err != nil {
		return "", fault.Path("join", base, err)
	}
	w, err := walk.Name(b.Origin(), parsed, walk.Options{Shares: b.Shares})
	if err != nil {
		return "", fault.Path("join", name, err)
	}
	if w.AtRoot() {
		return "", fault.Path("join", name, ErrIsRoot)
	}
	path := filepath.Join(b.Real, cmp.Or(w.Entry, w.Name()))
	if len(path) > sys.PathMax() {
		return "", fault.Path("join", name, fault.Wrap(ErrUnresolved, syscall.ENAMETOOLONG))
	}
	return path, nil
}
