// Package containment keeps untrusted paths inside a store root.
//
// # Which call to use
//
//   - One name that must be one directory entry: [SafeSegment], [CheckSegment].
//   - Opening, writing or removing what a client names: [Root]. It alone holds
//     while other processes change the tree.
//   - A path for another program or library, in place of filepath.Join: [Join].
//   - Whether a path that you already have is inside: [Contained], [Check], [Rel].
//   - An object key or a URL path as a name: [FromVirtualPath], [FromURLPath].
//   - Why something was refused: [Explain] for operators, [HTTPStatus] for clients.
//
// # What a path means
//
// Components are read literally from left to right, and a link is followed
// before the next ".." is read. Nothing is cleaned first, except on Windows and
// WASI, which do so themselves. A dangling link is followed, since a write would
// land on its target. From the first missing component on, the rest is taken as
// typed and may not hold a "..". Whatever cannot be resolved is refused. The root
// is recognized by its identity, not by its spelling.
//
// A path is what a program gives to the OS: absolute, or relative to the working
// directory. Only where it lands counts. A name comes from someone untrusted and
// is relative to the root. It must be inside after each of its components.
//
// Input of more than 32,767 bytes is refused.
package containment

import (
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/walk"
)

// Contained reports whether path, as far as it exists, lands on the directory
// base or below it. It is Check(base, path) == nil.
//
// Pass the very string that the OS will get. filepath.Join and filepath.Clean
// turn "link/../x" into "x", which is a different file.
//
// The answer is a snapshot: another process can swap a directory for a link
// before the path is used. [Root] closes that race.
func Contained(base, path string) bool { return Check(base, path) == nil }

// Check is [Contained] with the reason: [ErrEscapes], [ErrUnresolved],
// [ErrInvalidName] or [ErrBadRoot].
func Check(base, path string) error {
	if walk.ProveInside(base, path) {
		return nil
	}
	_, err := walkUnder("check", base, path)
	return err
}

// walkUnder walks path, which must land inside base.
func walkUnder(op, base, path string) (*walk.Position, error) {
	root, err := walk.OpenBase(base)
	if err != nil {
		return nil, fault.Path(op, base, err)
	}
	end, err := root.Contains(path, walk.Options{})
	return end, fault.Path(op, path, err)
}
