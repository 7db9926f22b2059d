package confine

import (
	"errors"
	"io/fs"
	"math"
	"os"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

var errCannotKeep = errors.New("the old file's ACL or security label cannot be kept")

// noID is an owner or a group that is not known. No file has it, and chown ignores it.
const noID = math.MaxUint32

// labels holds a file's label for SELinux and for Smack, where it has one.
type labels [2]string

// access is who may use a file. Put passes it on from the file that it replaces,
// as far as it is allowed to, and never so that anybody gains. The zero access
// stands for that of a new file.
type access struct {
	known        bool
	perm         fs.FileMode
	owner, group uint32
	acl          acl
	labels       labels
}

// accessToKeep returns the access of the entry e, which old describes. It is zero if
// that is missing or not to be trusted: in a directory like /tmp, anyone may have
// planted a file for all to read.
func accessToKeep(e Entry, old sys.Info) (access, error) {
	if old.Kind == sys.Missing {
		return access{}, nil
	}
	var err error
	if old.Owner, old.Group, err = realOwners(old); err != nil {
		return access{}, err
	}
	if int(old.Owner) != os.Geteuid() {
		dir, err := e.sibling(".").Lstat()
		isPlanted := dir.Perm&fs.ModeSticky != 0 && old.Owner != dir.Owner
		switch {
		case err != nil:
			return access{}, blameServer(err)
		case isPlanted && old.Owner == noID: // It may also be the caller's own secret.
			return access{known: true, perm: old.Perm & 0o700, owner: noID, group: noID}, nil
		case isPlanted:
			return access{}, nil
		}
	}
	return accessOf(e, old)
}

func accessOf(e Entry, old sys.Info) (access, error) {
	acl, labels, err := e.acl()
	a := access{true, old.Perm.Perm(), old.Owner, old.Group, acl, labels}
	switch {
	case refused(err) && acl.outranksMode():
		err = fault.Wrap(errCannotKeep, err)
	case refused(err): // An ACL that cannot be read may shut out anyone but the owner.
		a.perm, err = a.perm&0o700, nil
	case errors.Is(err, fs.ErrNotExist):
		err = ErrNeedsResolve
	}
	return a, err
}

// refused reports whether the caller or the file system may not do something.
func refused(err error) bool { return errors.Is(err, fs.ErrPermission) || unsupported(err) }

// permForAnyGroup returns permission bits by which nobody gains, whatever group the
// file has and without its ACL: each gets only what all but the owner had.
func (a access) permForAnyGroup() fs.FileMode {
	common := a.perm >> 3 & a.perm & a.acl.least()
	return a.perm&0o700 | common<<3 | common
}

// guard gives the empty file f the part of a for which its first mode cannot stand in.
func (a access) guard(f *os.File) error {
	if a.acl.outranksMode() {
		return a.giveTo(f)
	}
	return setLabels(f, a.labels)
}

// giveTo applies a to f. The owner comes last, because whoever gives a file away
// may no longer change it.
func (a access) giveTo(f *os.File) error {
	if err := setLabels(f, a.labels); err != nil {
		return err
	}
	now, err := a.giveGroupTo(f)
	if err != nil {
		return err
	}
	perm, list := a.perm, a.acl
	switch {
	case now.Group == a.group:
	case list.value == "", list.repeatsMode():
		perm, list = a.permForAnyGroup(), acl{}
	case list.outranksMode():
		return fault.Wrap(errCannotKeep, fs.ErrPermission)
	default: // With a POSIX ACL, the group's bits are its mask.
		perm, list = a.permForAnyGroup()|a.perm&0o070, list.withUnnamed(a.permForAnyGroup()&0o7)
	}
	if err := setACL(f, list); err != nil && !refused(err) {
		return err
	} else if err != nil && !list.repeatsMode() {
		perm = a.permForAnyGroup()
	}
	// Mounts that fix the mode refuse chmod, which does no harm unless it opens the file wider.
	if err := f.Chmod(perm); err != nil && (!refused(err) || now.Perm&^a.perm&0o077 != 0) {
		return err
	}
	if list.outranksMode() { // The chmod may have rewritten it.
		if err := setACL(f, list); err != nil {
			return fault.Wrap(errCannotKeep, err)
		}
	}
	if now.Owner != a.owner {
		if err := f.Chown(int(a.owner), -1); !refused(err) {
			return err
		}
	}
	return nil
}

// giveGroupTo gives f the group if it may, and describes f. The bits are narrowed
// first, since they were not meant for that group.
func (a access) giveGroupTo(f *os.File) (sys.Info, error) {
	fi, err := f.Stat()
	if err == nil && sys.InfoOf(fi).Group != a.group {
		if err = f.Chmod(a.permForAnyGroup()); err == nil || refused(err) {
			err = f.Chown(-1, int(a.group))
		}
		if err != nil && !refused(err) {
			return sys.Info{}, err
		}
		fi, err = f.Stat()
	}
	if err != nil {
		return sys.Info{}, err
	}
	return sys.InfoOf(fi), nil
}
