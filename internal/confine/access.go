package confine

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"runtime"
	"slices"

	"github.com/containment/containment/internal/sys"
)

// access is who may use a file. Put passes it on from the file that it replaces,
// as far as it is allowed to, and never so that anybody gains.
type access struct {
	sys.Info
	acl []byte // It is Linux's system.posix_acl_access, or nil.
}

// accessToKeep returns the access of the file e, or nil if that is not to be
// trusted: in a directory like /tmp, anyone may have planted a file for all to read.
func accessToKeep(e Entry, old sys.Info) (*access, error) {
	dir, err := e.sibling(".").Lstat()
	if err != nil {
		return nil, err
	}
	if dir.Perm&fs.ModeSticky != 0 && old.Owner != dir.Owner && int(old.Owner) != os.Geteuid() {
		return nil, nil
	}
	a := &access{Info: old}
	a.Perm = old.Perm.Perm()
	switch a.acl, err = e.acl(); {
	case refused(err): // An ACL that cannot be read may shut out anyone but the owner.
		a.Perm &= 0o700
	case errors.Is(err, fs.ErrNotExist):
		return nil, ErrNeedsResolve
	case err != nil:
		return nil, err
	}
	return a, nil
}

// refused reports whether the caller or the file system may not do something.
func refused(err error) bool { return errors.Is(err, fs.ErrPermission) || unsupported(err) }

// permForAnyGroup returns permission bits by which nobody gains, whatever group the
// file has and without its ACL: each gets only what all but the owner had.
func (a *access) permForAnyGroup() fs.FileMode {
	common := a.Perm >> 3 & a.Perm & 0o7
	for entry := range aclEntries(a.acl) {
		common &= fs.FileMode(entry[aclPerm])
	}
	return a.Perm&0o700 | common<<3 | common
}

// giveTo applies a to a file that was made with permForAnyGroup. The owner comes
// last, because whoever gives a file away may no longer change it.
func (a *access) giveTo(f *os.File) error {
	if err := f.Chown(-1, int(a.Group)); err != nil && !refused(err) && runtime.GOOS != "windows" {
		return err
	}
	fi, err := f.Stat()
	if err != nil {
		return err
	}
	now := sys.InfoOf(fi)
	perm, acl := a.Perm, a.acl
	if now.Group != a.Group {
		perm, acl = a.forAnotherGroup()
	}
	// With an ACL, the group's bits are its mask. Without it they would be the group's own.
	if err := setACL(f, acl); refused(err) {
		perm = a.permForAnyGroup()
	} else if err != nil {
		return err
	}
	// Mounts that fix the mode refuse chmod, which does no harm unless it opens the file wider.
	if err := f.Chmod(perm); err != nil && (!refused(err) || now.Perm&^a.Perm&0o077 != 0) {
		return err
	}
	if now.Owner != a.Owner {
		if err := f.Chown(int(a.Owner), -1); !refused(err) {
			return err
		}
	}
	return nil
}

// An ACL is a header of four bytes, and then entries of eight: a tag and permission
// bits, each of 16 bits with the low byte first, and an id.
const (
	aclTag, aclPerm              = 0, 2
	aclOwningGroup, aclOtherUser = 0x04, 0x20
)

func aclEntries(acl []byte) iter.Seq[[]byte] { return slices.Chunk(acl[min(4, len(acl)):], 8) }

// forAnotherGroup returns the bits and the ACL for a file that could not keep its
// group. The users and groups that the ACL names keep what they had.
func (a *access) forAnotherGroup() (fs.FileMode, []byte) {
	perm, acl := a.permForAnyGroup(), slices.Clone(a.acl)
	for entry := range aclEntries(acl) {
		if entry[aclTag] == aclOwningGroup || entry[aclTag] == aclOtherUser {
			entry[aclPerm] = byte(perm & 0o7)
		}
	}
	if acl != nil {
		perm |= a.Perm & 0o070
	}
	return perm, acl
}
