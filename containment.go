// Package containment keeps untrusted paths inside one directory, the root. Use it
// wherever a service joins a client's input onto a directory.
//
// # Which call to use
//
//   - To know that an id is one directory entry, call [SafeSegment] or
//     [CheckSegment]. To store an upload under any name, call [SanitizeSegment].
//   - To open, write or remove what a client names, use a [Root]. Only a Root stays
//     safe while other processes change the tree.
//   - To get a path for another program or library, call [Join] in place of
//     filepath.Join.
//   - To know whether a path that you already have is inside, call [Contained],
//     [Check] or [Rel].
//   - To turn an object key or a URL path into a name, call [FromVirtualPath] or
//     [FromURLPath].
//   - To report a refusal, call [HTTPStatus] for a client, [Explain] for an
//     operator, and [OSError] for code that expects the errors of package os.
//
// Three optional packages build on this one:
//
//   - [github.com/containment/containment/jail] confines an agent's file tools to
//     several roots, some of them read-only.
//   - [github.com/containment/containment/extract] unpacks a tar or zip archive,
//     either whole or not at all.
//   - [github.com/containment/containment/containmenttest] tests your own guard or
//     store with hostile names and trees.
//
// # What a path means
//
// A path is read as the kernel reads it: from left to right, with each link
// followed before the next ".." is applied. Nothing is cleaned first, except on
// Windows and WASI, which do so themselves. A dangling link is followed too, since a
// write would land on its target. From the first missing component on, the rest is
// taken as typed and may not hold a "..". Whatever cannot be resolved is refused. The
// root is recognized by its identity, so any spelling of it will do.
//
// This documentation distinguishes paths from names. A path is what a program gives
// to the OS. It is absolute or relative to the working directory, and only where it
// lands counts. A name comes from someone untrusted. It is relative to the root, and
// must be inside the root after each of its components.
//
// Input of more than 32,767 bytes is refused.
package containment

import (
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/walk"
)

// Contained reports whether path, as far as it exists, lands on the directory
// base or below it. It is Check(base, path) == nil. If you have a client's name and
// no path yet, use [Join], which makes the path and also refuses base itself.
//
// base is trusted, and so are its links. Never build it from a client's input: for a
// tenant's directory, use [Root.OpenChild].
//
// Pass the very string that the OS will get. filepath.Join and filepath.Clean
// turn "link/../x" into "x", which is a different file.
//
// The answer is a snapshot: another process can swap a directory for a link
// before the path is used. [Root] closes that race.
func Contained(base, path string) bool { return Check(base, path) == nil }

// Check is [Contained] with the reason: [ErrEscapes], [ErrUnresolved],
// [ErrInvalidName] or [ErrBadRoot]. A missing base is also [ErrNoRoot].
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
