package jail

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// A request is one call of a method. It carries a decision out on the resolved
// name, and follows no link. A link that turns up there was swapped in after the
// decision, so the request starts over.
type request struct {
	jail      *Jail
	lists     bool      // it shows the entries of a directory
	locked    bool      // the request holds jail.renaming
	committed bool      // the caller's code has run, so the request cannot start over
	decided   *decision // the latest decision
	due       dueSteps  // the steps of Deny that are due where the path leads
	ifKind    byKind    // what is denied there, should another kind of entry have been swapped in
}

// do runs op where path leads, if that use is allowed there. Inside the roots, it
// fails as package os would.
func (j *Jail) do(path string, use usage, op operation) error {
	r := request{jail: j}
	return r.do(path, use, op)
}

func (r *request) do(path string, use usage, op operation) error {
	if use.reads() {
		if answered, err := r.tryFastRead(path, op); answered {
			return err
		}
	}
	return r.decideAndDo(path, use, op)
}

func (r *request) decideAndDo(path string, use usage, op operation) error {
	return r.retry(func() error {
		if use.makesDirs() {
			r.holdOffRenames()
		}
		d, err := r.jail.policy.decide(path, use)
		switch r.decided = d; {
		case err != nil:
			return walk.OSCause(err)
		case d.doubted && !r.locked:
			r.holdOffRenames()
			return sys.ErrChanged // Decide again, now that the answer will hold.
		case d.doubted && !use.makesDirs() && d.lacksWhatItNeeds():
			return syscall.ENOENT // If the name appeared now, it could be another entry's short name.
		case use.writesFile() && !use.makesDirs() && d.end().kind == sys.Directory && !d.slash:
			// A directory may lead to a read-only root. If a build removed it now,
			// op would create a file in its place.
			if use == useCreate {
				return syscall.EEXIST
			}
			return confine.NotRegular(sys.Directory)
		}
		r.due, r.ifKind = d.here().due, d.here().ifKind
		return d.act(d.nearestHeld(d.last()), d.last(), func(files *containment.Root, name string) error {
			return op(files, d.withSlash(name))
		})
	})
}

// lacksWhatItNeeds reports whether the entry to read, or the directory to write in, is missing.
func (d *decision) lacksWhatItNeeds() bool {
	return d.end().kind == sys.Missing && (d.use.reads() || d.components[d.last()-1].kind == sys.Missing)
}

// decideAgain repeats the decision of a Put to a doubtful name, once its content is
// written. Meanwhile, "ENV~1" may have become the short name of a new ".env".
func (r *request) decideAgain(path string) error {
	first := r.decided
	if !first.doubted {
		return nil
	}
	for range sys.MaxRaces {
		d, err := r.jail.policy.decide(path, useWrite)
		if treeChanged(err) {
			continue
		}
		if err != nil {
			return walk.OSCause(err)
		}
		// The file will be published in the directory of the first decision.
		if i := d.last() - 1; i >= 0 && i == first.last()-1 && d.upTo(i) == first.upTo(i) && d.components[i].id == first.components[i].id {
			return nil
		}
	}
	return sys.ErrRaces
}

// rename moves an entry with move, if both of its paths may be removed. It acts
// from the deepest root that contains both, if there is one.
func (r *request) rename(oldpath, newpath string, move func(files *containment.Root, oldname, newname string) error) error {
	return r.retry(func() error {
		r.holdOffRenames() // A link could be renamed into either path.
		from, err := r.jail.policy.decide(oldpath, useRename)
		if err != nil {
			return walk.OSCause(err)
		}
		to, err := r.jail.policy.decide(newpath, useRename)
		if err != nil {
			return walk.OSCause(err)
		}
		if err := checkMove(from, to); err != nil {
			return err
		}
		// If only the letter case is to change, the decision has the old spelling.
		if typed := filepath.Base(newpath); strings.EqualFold(typed, to.end().name) {
			to.end().name = typed
		}
		base := from.nearestHeld(min(from.last(), to.last()) - 1)
		for base > 0 && from.components[base].held != to.components[base].held {
			base = from.nearestHeld(base - 1)
		}
		if base == 0 && from.compare(&from.realPath, 0, &to.realPath, 0) != same {
			return syscall.EXDEV
		}
		return from.act(base, from.last(), func(files *containment.Root, oldname string) error {
			return move(files, from.withSlash(oldname), to.withSlash(to.between(base, to.last())))
		})
	})
}

// retry runs attempt until the tree holds still for it, and puts off the effect
// of Close until then.
func (r *request) retry(attempt func() error) error {
	if err := r.jail.closer.Begin(); err != nil {
		return err
	}
	defer r.jail.closer.End()
	defer r.allowRenames()
	for range sys.MaxRaces {
		if err := attempt(); r.committed || !treeChanged(err) {
			return err
		}
	}
	return sys.ErrRaces
}

// commit must be called before the request runs any of the caller's code, such as
// the source of a Put. That code cannot run twice, its errors mean nothing to the
// jail, and it may call Rename.
func (r *request) commit() {
	r.committed = true
	r.allowRenames()
}

// holdOffRenames keeps the jail's clients from moving anything, and from making
// directories, until the request ends or commits. Two kinds of request need that:
//
//   - A rename. Windows and WASI would follow a link that is swapped into its path,
//     and checkMove relies on a regular file not becoming a directory.
//   - One with a doubtful name. The directory of "ENV~1" could be swapped for one in
//     which that is ".env", or a missing "OUTPUT~1" could become the short name of a
//     new directory that leads to a read-only root.
func (r *request) holdOffRenames() {
	if !r.locked {
		r.jail.renaming.Lock()
		r.locked = true
	}
}

func (r *request) allowRenames() {
	if r.locked {
		r.locked = false
		r.jail.renaming.Unlock()
	}
}

// openAndAllowRenames lets a request for a doubtful directory end its hold on renames
// before its long work starts. The directory is opened, so that its name need not be
// looked up again. The result is nil if there is no hold, or no such directory.
func (r *request) openAndAllowRenames(files *containment.Root, name string) *containment.Root {
	if !r.locked {
		return nil
	}
	dir, err := files.OpenRoot(name)
	if err != nil {
		return nil
	}
	r.allowRenames()
	return dir
}

func (d *decision) withSlash(name string) string {
	if d.slash {
		return name + string(os.PathSeparator)
	}
	return name
}

// treeChanged reports whether err shows that the tree changed during a request.
func treeChanged(err error) bool {
	return errors.Is(err, sys.ErrChanged) || errors.Is(err, fault.ErrSymlink)
}
