package confine

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// A Root is the inside of a containment.Root, and a pointer to one converts to the
// other. So no field may be exported or embedded. Its errors hold no name yet.
type Root struct {
	closer Closer
	mode   Mode
	tree   *tree
	name   string   // the caller's spelling of the directory
	path   string   // the host path that led to the directory when it was opened
	shares []string // the Windows volumes that path leads to
}

// Use is what an operation does with the last component of its name.
type Use uint8

// These are the uses.
const (
	KeepFinal   Use = iota // acts on the entry itself, without trailing slashes
	FollowFinal            // follows a link
	createFinal            // follows a link, and makes a file if nothing is there
	createTail             // follows a link, and makes all the directories that are missing
)

// do is how every operation finds its file. op first gets the name as typed. If the
// back end cannot vouch for that, the walker rewrites the name without links, and
// op gets the result, in which the back end follows nothing. So a fault in the
// walker cannot open anything outside.
//
// do also keeps changes away from temporary names. For that it must see where every
// link leads, so it lets the back end follow none.
func (r *Root) do(name string, mode Mode, use Use, op func(name string, mode Mode) error) error {
	if err := r.closer.Begin(); err != nil {
		return err
	}
	defer r.closer.End()
	name, err := pathtext.ParseName(name, mode&Chroot != 0)
	if err != nil {
		return err
	}
	if use == KeepFinal {
		name = strings.TrimRight(name, "/")
	}
	try := func(name string, mode Mode) error {
		switch {
		case mode&Unreserved != 0:
			return op(name, mode)
		case IsTemporary(name):
			return ErrReserved
		}
		return op(name, mode|NoLinks)
	}
	err = try(name, mode)
	for races := 0; err == ErrNeedsResolve || races < secondLooks && needsSecondLook(err); races++ { //nolint:errorlint // It is never wrapped.
		if races == sys.MaxRaces {
			return sys.ErrRaces
		}
		var linkFree string
		if linkFree, err = r.rewrite(name, mode, use, errors.Is(err, syscall.ESTALE)); err == nil {
			err = try(linkFree, mode|resolved)
		}
	}
	for last, ok := err.(final); ok; last, ok = err.(final) { //nolint:errorlint // It is never wrapped.
		err = last.error
	}
	if err == ErrNeedsResolve { //nolint:errorlint // As above.
		return sys.ErrRaces
	}
	return err
}

// A final error comes from an op that must not run again, whatever the error is. It
// may hold nil.
type final struct{ error }

// secondLooks bounds the walks after an error that may also be lasting.
const secondLooks = 3

// needsSecondLook reports whether a walk may cure or explain err. ESTALE comes from
// a directory that another NFS client has replaced. EOVERFLOW may be exfat's answer
// to a name, which a lookup tells from its other causes.
func needsSecondLook(err error) bool {
	return errors.Is(err, syscall.ESTALE) || errors.Is(err, syscall.EOVERFLOW)
}

// rewrite returns name without links, or the error that the OS would give for it.
func (r *Root) rewrite(name string, mode Mode, use Use, revalidate bool) (string, error) {
	base, err := r.base()
	if err != nil {
		return "", walk.OSCause(err)
	}
	opt := walkOptions(mode)
	opt.NoFollow, opt.Revalidate = use == KeepFinal, revalidate
	// With O_CREAT, the kernel answers EISDIR as soon as it finds a slash after a
	// last component whose directory exists.
	wasInDir, slashAfterLast := true, false
	if use == createFinal {
		opt.Visit = func(at *walk.Position, _ walk.Step) error {
			slashAfterLast = slashAfterLast || at.Slash && wasInDir
			wasInDir = at.Here().Kind == sys.Directory
			return nil
		}
	}
	end, err := base.Name(name, opt)
	switch {
	case errors.Is(err, sys.ErrChanged):
		return "", ErrNeedsResolve
	case err != nil && !errors.Is(err, fault.ErrUnresolved):
		return "", err
	case slashAfterLast:
		return "", syscall.EISDIR
	case end.Missing > 1 && use != createTail: // A parent is missing.
		return "", syscall.ENOENT
	case err != nil:
		return "", walk.OSCause(err)
	}
	return end.Name(), nil
}

func (r *Root) base() (walk.Base, error) {
	origin, err := r.tree.origin()
	if err != nil {
		return walk.Base{}, err
	}
	return walk.HeldBase(origin, r.path, r.shares)
}

func walkOptions(mode Mode) walk.Options {
	return walk.Options{NoLinks: mode&NoLinks != 0, Chroot: mode&Chroot != 0}
}

// At runs op on the directory entry that name leads to. op may run several times,
// and must have changed nothing when it returns ErrNeedsResolve.
func (r *Root) At(name string, use Use, op func(Entry) error) error {
	return r.at(name, r.mode, use, op)
}

// AtAnyName is At with KeepFinal for reading or removing an entry, which may be a
// temporary one.
func (r *Root) AtAnyName(name string, op func(Entry) error) error {
	return r.at(name, r.mode|Unreserved, KeepFinal, op)
}

func (r *Root) at(name string, mode Mode, use Use, op func(Entry) error) error {
	return r.do(name, mode, use, func(name string, mode Mode) error {
		e, err := r.tree.entry(name, mode)
		if err != nil {
			return err
		}
		defer e.close()
		return op(e)
	})
}

// AtTarget runs op on what name leads to, once that was seen to be no link.
func (r *Root) AtTarget(name string, op func(Entry) error) error {
	return r.At(name, FollowFinal, func(e Entry) error {
		info, err := e.Lstat()
		if err != nil {
			return err
		}
		if info.Kind == sys.Symlink {
			return ErrNeedsResolve
		}
		return op(e)
	})
}

// AtRemovable is AtAnyName for an operation that removes the entry.
func (r *Root) AtRemovable(name string, op func(Entry) error) error {
	return r.atEntry(name, r.mode|Unreserved, op)
}

// AtMovable is At for either name of a rename.
func (r *Root) AtMovable(name string, op func(Entry) error) error { return r.atEntry(name, r.mode, op) }

// atEntry refuses a name that ends in "." or "..", by which op would take away a
// directory that the name does not spell.
func (r *Root) atEntry(name string, mode Mode, op func(Entry) error) error {
	if pathtext.EndsInEntry(name) {
		return r.at(name, mode, KeepFinal, op)
	}
	end, err := r.Resolve(name)
	switch {
	case err == nil && end.AtRoot():
		return fault.ErrIsRoot
	case err == nil, errors.Is(err, fault.ErrUnresolved), errors.Is(err, fault.ErrSymlink):
		return pathtext.ErrDotEntry
	}
	return err
}

// withBase runs a function of the walker on name, with the errors of Check.
func (r *Root) withBase(name string, op func(base walk.Base, name string, opt walk.Options) error) error {
	return r.do(name, r.mode|Unreserved, FollowFinal, func(name string, mode Mode) error {
		base, err := r.base()
		if err != nil {
			return err
		}
		return op(base, name, walkOptions(mode))
	})
}

// Resolve walks name to its end.
func (r *Root) Resolve(name string) (end *walk.Position, err error) {
	err = r.withBase(name, func(base walk.Base, name string, opt walk.Options) (err error) {
		end, err = base.Name(name, opt)
		return err
	})
	return end, err
}

// Trace walks name, following links whatever the mode, and shows each step to visit.
func (r *Root) Trace(name string, visit func(*walk.Position, walk.Step) error) error {
	return r.withBase(name, func(base walk.Base, name string, _ walk.Options) error {
		_, err := base.Name(name, walk.Options{Visit: visit})
		return err
	})
}

var errMoved = fault.Because(fault.ErrBadRoot, "its path no longer leads to the directory that was opened")

// Join returns a host path for name, if the root's path still leads to the root.
func (r *Root) Join(name string) (path string, err error) {
	err = r.withBase(name, func(held walk.Base, name string, opt walk.Options) error {
		found, err := walk.OpenBase(r.path)
		if err != nil {
			return err
		}
		realPath, err := found.RealPath()
		if err != nil {
			return err
		}
		if found.ID != held.ID || !sys.SameDir(held.Origin(), found.Origin()) {
			return errMoved
		}
		path, err = held.Join(realPath, name, opt)
		return err
	})
	return path, err
}

// Stat describes name, which it follows if use is FollowFinal.
func (r *Root) Stat(typed string, use Use) (fi fs.FileInfo, err error) {
	err = r.do(typed, r.mode|Unreserved, use, func(name string, mode Mode) (err error) {
		fi, err = r.tree.stat(name, mode, typed, use == FollowFinal)
		return err
	})
	return fi, err
}

// Origin returns the root's directory, which is valid until the root is closed.
func (r *Root) Origin() sys.Origin {
	origin, _ := r.tree.origin() // Without descriptors, it is the path that the root once had.
	return origin
}
