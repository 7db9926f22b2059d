package confine

import (
	"encoding/binary"
	"io/fs"
	"iter"
	"slices"
	"strings"
)

// These are the extended attributes in which Linux shows an ACL.
const (
	posixACL = "system.posix_acl_access"
	nfs4ACL  = "system.nfs4_acl"
	cifsACL  = "system.cifs_acl"
)

// An acl is the access control list of a file. Its value is empty if there is none.
type acl struct{ attribute, value string }

// outranksMode reports whether the ACL alone decides, as on a file server and on Windows. The
// mode may then be invented, so narrowing it cannot make up for a lost ACL.
func (a acl) outranksMode() bool { return a.attribute != "" && a.attribute != posixACL }

// repeatsMode reports whether an NFSv4 ACL names nobody but the three classes of a
// mode. It starts with the number of its entries, and each name follows its length.
func (a acl) repeatsMode() bool {
	classes := 0
	for _, who := range []string{"\x00\x06OWNER@", "\x00\x06GROUP@", "\x00\x09EVERYONE@"} {
		classes += strings.Count(a.value, who)
	}
	return a.attribute == nfs4ACL && len(a.value) >= 4 && binary.BigEndian.Uint32([]byte(a.value)) == uint32(classes)
}

// A POSIX ACL is a header of four bytes, and then entries of eight: a tag and
// permission bits, each of 16 bits with the low byte first, and an id.
const (
	aclTag, aclPerm              = 0, 2
	aclOwningGroup, aclOtherUser = 0x04, 0x20
)

func posixEntries(value []byte) iter.Seq[[]byte] { return slices.Chunk(value[min(4, len(value)):], 8) }

// least returns permission bits that every entry grants.
func (a acl) least() fs.FileMode {
	least := fs.FileMode(0o7)
	switch {
	case a.repeatsMode():
	case a.outranksMode():
		least = 0
	default:
		for entry := range posixEntries([]byte(a.value)) {
			least &= fs.FileMode(entry[aclPerm])
		}
	}
	return least
}

// withUnnamed returns a POSIX ACL that gives perm to the owning group and to others.
// The users and groups that it names keep what they had.
func (a acl) withUnnamed(perm fs.FileMode) acl {
	value := []byte(a.value)
	for entry := range posixEntries(value) {
		if entry[aclTag] == aclOwningGroup || entry[aclTag] == aclOtherUser {
			entry[aclPerm] = byte(perm)
		}
	}
	return acl{a.attribute, string(value)}
}
