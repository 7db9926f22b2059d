//go:build !linux || containment_portable || containment_bsd

package confine

import (
	"io/fs"
	"os"
)

// These back ends know no ACLs, and cannot bypass the cache of a file server's client.

func (Entry) acl() (acl, error)  { return acl{}, nil }
func (Entry) refresh()           {}
func setACL(*os.File, acl) error { return nil }

// info leaves it to the caller to find the entry by name, since it takes O_PATH to
// get a FileInfo of package os from a bare descriptor.
func (Entry) info() (fs.FileInfo, error) { return nil, ErrNeedsResolve }
