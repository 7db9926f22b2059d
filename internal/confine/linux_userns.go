//go:build linux && !containment_portable && !containment_bsd

package confine

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/containment/containment/internal/sys"
)

// A user namespace shows every owner and group that it does not map as one overflow id,
// usually 65534. The namespace may map that id too, and then chown to it succeeds and
// gives the file to somebody else.

// overflowIDs caches what findOverflowID returns for owners and for groups. A process with
// several threads cannot change its user namespace.
var overflowIDs atomic.Pointer[[2]uint32]

// realOwners returns the owner and the group of a file, with noID for one that may stand
// for somebody who is not mapped.
func realOwners(info sys.Info) (owner, group uint32, err error) {
	overflow := overflowIDs.Load()
	if overflow == nil {
		overflow = new([2]uint32)
		for i, kind := range [...]string{"uid", "gid"} {
			if overflow[i], err = findOverflowID(kind); err != nil {
				return noID, noID, err
			}
		}
		overflowIDs.Store(overflow)
	}
	owner, group = info.Owner, info.Group
	if owner == overflow[0] {
		owner = noID
	}
	if group == overflow[1] {
		group = noID
	}
	return owner, group, nil
}

// findOverflowID returns noID if all ids of the kind are mapped. Where /proc is missing or
// closed, it assumes that some are not.
func findOverflowID(kind string) (uint32, error) {
	ranges, err := os.ReadFile("/proc/self/" + kind + "_map")
	if strings.HasSuffix(string(ranges), " 4294967295\n") || sys.IsServerFault(err) {
		return noID, err
	}
	id := uint32(65534)
	setting, err := os.ReadFile("/proc/sys/kernel/overflow" + kind)
	if err == nil {
		_, err = fmt.Sscan(string(setting), &id)
	}
	return id, sys.UnlessNameError(err)
}
