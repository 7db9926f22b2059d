// Package walk gives a path its meaning. It is the only code in the module that
// follows a link or applies a "..".
//
// This file holds the rules, in the order in which they apply. start.go has the
// entry points, position.go keeps track of where a walk stands, base.go
// recognizes the root, and fastpath.go lets the kernel accept the common cases.
package walk

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

const (
	maxLinks       = 40   // This is Linux's limit on the links in one lookup.
	maxTargetSteps = 4096 // The targets of those links may have this many components in all.

	// ShortName is a length that fits every file system in use; eCryptfs, the
	// tightest, takes 143 bytes. About a longer name the file system is asked.
	ShortName = 128
)

var (
	errMissingParent = errors.New(`".." comes after a component that does not exist`)
	errTargetSteps   = fault.Wrap(errors.New("the targets of its links have more than 4096 components"), syscall.ELOOP)
)

// A walker reads one path or name.
type walker struct {
	Position
	Options
	base        Base   // the root, or zero if the walk may land anywhere
	isName      bool   // the input is an untrusted name, and not a path
	pending     []text // a stack of what is left to read, with the input at the bottom
	links       int
	targetSteps int
	unsure      error // a fault of the server that may have kept the root from being recognized
}

// run reads input one component at a time, from the current position.
func (w *walker) run(input string) error {
	w.push(text{rest: input, isInput: true})
	for tryKernel := true; len(w.pending) > 0; {
		if tryKernel && w.finishIfLinkFree() {
			return nil
		}
		name, from := w.next()
		wasInside := w.Inside()
		// A name must be inside after each of its own components. Only the target of
		// a link may pass through the outside.
		if w.isName && from.isInput && !wasInside {
			return fault.ErrEscapes
		}
		target, err := w.step(name, from)
		if w.Visit != nil {
			if err := w.Visit(&w.Position, Step{name, from.isInput, target, err != nil}); err != nil {
				return err
			}
		}
		if err == nil && target != "" {
			err = w.follow(target)
		}
		if err != nil {
			return w.fail(err)
		}
		// The kernel is worth asking again after a link, and on entering the root.
		tryKernel = target != "" || !wasInside
	}
	if kind := w.Here().Kind; w.Slash && kind != sys.Directory && kind != sys.Missing {
		return w.fail(syscall.ENOTDIR)
	}
	if w.hasEscaped() {
		return fault.ErrEscapes
	}
	return nil
}

// step applies one component. For a link that is to be followed, it returns the
// target and stays in the link's directory.
func (w *walker) step(name string, from text) (target string, err error) {
	if !from.isInput {
		w.targetSteps++
	}
	if w.targetSteps > maxTargetSteps {
		return "", errTargetSteps
	}
	staysHere := name == "." || name == ".." && w.Chroot && w.AtRoot()
	switch kind := w.Here().Kind; {
	case kind == sys.Missing:
		return "", w.appendMissing(name)
	case kind != sys.Directory:
		return "", syscall.ENOTDIR
	case staysHere:
		w.markJunction(from)
		_, err := w.lookup(".") // The kernel demands permission to search here.
		return "", err
	case name == "..":
		return "", w.up(from)
	}

	info, err := w.lookup(name)
	final := len(w.pending) == 0
	keepLink := final && w.NoFollow && !w.Slash
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", w.appendMissing(name)
	case err != nil:
		return "", err
	case info.Kind != sys.Symlink || keepLink:
		w.down(name, info)
		w.recognizeRoot()
		return "", nil
	case onWindows:
		if err := w.beforeWindowsLink(info, from); err != nil {
			return "", err
		}
	}
	return w.readLink(name, info, final)
}

// pinning reports whether the walk holds each directory open before it looks into
// it. It does so inside a root that is itself held open.
func (w *walker) pinning() bool { return w.base.origin.IsOpen() && w.Inside() }

func (w *walker) lookup(name string) (sys.Info, error) {
	if w.pinning() {
		if err := w.cursor.Pin(); err != nil {
			return sys.Info{}, err
		}
	}
	if w.Revalidate {
		w.cursor.Revalidate(name)
	}
	return w.cursor.Lookup(name)
}

// appendMissing takes a component as typed, once one did not exist. It refuses
// "..", because the missing component could yet become a link to anywhere.
func (w *walker) appendMissing(name string) error {
	if name == ".." {
		return errMissingParent
	}
	// The cursor is in the last directory that exists, and so on the file system
	// that would hold the name.
	if w.Missing > 0 && len(name) > ShortName {
		if _, err := w.cursor.Lookup(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	w.Missing++
	if name != "." {
		w.down(name, sys.Info{Kind: sys.Missing})
	}
	return nil
}

// up applies a "..", and checks that it leads back to where the walk came from.
func (w *walker) up(from text) error {
	// A client's link may climb outside only through the root's own ancestors. If
	// "../bob/x/../../alice/f" worked, it would show that bob has an x.
	if from.isClientLink && !w.Inside() {
		if err := w.checkAboveRoot(); err != nil {
			return err
		}
	}
	if w.current().isJunction {
		return errAmbiguousOnWindows
	}
	// The directory that is left must be pinned as well as the one that is reached.
	if w.pinning() {
		if err := w.cursor.Pin(); err != nil {
			return err
		}
	}
	parent, err := w.cursor.Up(w.pinning() && !w.AtRoot())
	if err != nil {
		return err
	}
	if want := w.parentID(); want.Known() && parent.ID != want {
		return sys.ErrChanged // The directory was moved while the walk stood in it.
	}
	w.pop(parent)
	w.recognizeRoot()
	return nil
}

func (w *walker) readLink(name string, link sys.Info, final bool) (string, error) {
	if w.NoLinks {
		return "", fault.ErrSymlink
	}
	if w.links++; w.links > maxLinks {
		return "", syscall.ELOOP
	}
	target, err := w.cursor.Follow(name, link, w.Here(), final)
	switch {
	case errors.Is(err, sys.ErrMagicLink) && w.Trusted: // Its text is used.
	case errors.Is(err, sys.ErrMagicLink):
		return "", fault.Wrap(err, syscall.ELOOP)
	case err != nil:
		return "", err
	case target == "":
		return "", syscall.ENOENT
	case leadsToNTObject(link, target):
		return "", fault.ErrEscapes
	}
	return target, nil
}

// follow puts a link's target before whatever remains to be read.
func (w *walker) follow(target string) error {
	volume, rest, err := pathtext.ParseTarget(target)
	if err != nil {
		return fault.ErrEscapes // Windows would read it as a device or the like.
	}
	w.push(text{rest: rest, isClientLink: w.isName && w.Inside()})
	switch {
	case !strings.HasPrefix(rest, "/"):
		return nil
	case w.Chroot:
		w.startAtRoot()
		return nil
	}
	return w.startAtTop(volume)
}

// fail turns the error of a step into the error of the walk. Whatever was wrong
// with a name outside the root, the caller learns only that the path escapes.
func (w *walker) fail(err error) error {
	cause := err
	if errors.Is(err, errMissingParent) {
		cause = syscall.ENOENT
	}
	switch {
	case !sys.BlamesName(cause):
		return err // A fault of the server says nothing about the path.
	case w.hasEscaped():
		return fault.ErrEscapes
	case errors.Is(err, fault.ErrSymlink), errors.Is(err, fault.ErrEscapes):
		return err
	}
	return &LookupError{Cause: cause, reason: fault.Wrap(fault.ErrUnresolved, err)}
}

// hasEscaped is false for a walk that has no root, and so may land anywhere.
func (w *walker) hasEscaped() bool { return w.base.ID.Known() && !w.Inside() }
