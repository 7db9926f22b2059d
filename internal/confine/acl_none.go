//go:build !windows && (!linux || containment_portable || containment_bsd)

package confine

import "os"

// These back ends know no ACLs. That of macOS takes getattrlist to read, which x/sys lacks.

func (Entry) acl() (acl, labels, error) { return acl{}, labels{}, nil }
func setACL(*os.File, acl) error        { return nil }
