package containment

import (
	"path/filepath"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/walk"
)

// Resolve returns where path lands: an absolute path with no link in it. Unlike
// filepath.EvalSymlinks, it follows a dangling link and appends a tail that does
// not exist yet. It fails with [ErrUnresolved] or [ErrInvalidName]; on Windows,
// a link to a share that path does not itself name is [ErrEscapes].
func Resolve(path string) (string, error) {
	if realPath, ok := walk.ProveRealPath(path); ok {
		return realPath, nil
	}
	end, err := walk.Path(path, walk.Options{Shares: []string{walk.Volume(path)}})
	if err != nil {
		return "", fault.Path("resolve", path, err)
	}
	return end.Abs(), nil
}

// Rel returns where path lands as a link-free name under base, or "." for base
// itself. Its errors are those of [Check].
func Rel(base, path string) (string, error) {
	if name, ok := walk.ProveName(base, path); ok {
		return filepath.Clean(name), nil
	}
	end, err := walkUnder("rel", base, path)
	if err != nil {
		return "", err
	}
	return filepath.FromSlash(end.Name()), nil
}

// Join replaces filepath.Join(base, name) for an untrusted name. The result is
// absolute: the real path of the parent, and then the last component as typed,
// so that removing it removes a link and not the link's target. A last
// component of "." or ".." is resolved. To judge a whole path that you already
// have, use [Contained].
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
	if path, ok := walk.ProveJoin(base, parsed); ok {
		return path, nil
	}
	root, err := walk.OpenBase(base)
	if err != nil {
		return "", fault.Path("join", base, err)
	}
	realPath, err := root.RealPath()
	if err != nil {
		return "", fault.Path("join", base, err)
	}
	path, err := root.Join(realPath, parsed, walk.Options{})
	return path, fault.Path("join", name, err)
}
