//go:build !linux || containment_portable || containment_bsd

package confine

import "os"

// These back ends know no ACLs, and cannot bypass the cache of a file server's client.

func (Entry) acl() (acl, error)  { return acl{}, nil }
func (Entry) refresh()           {}
func setACL(*os.File, acl) error { return nil }
