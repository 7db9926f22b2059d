//go:build !windows

package sys

import "syscall"

// errNotALink is from reading a link that is none.
const errNotALink = syscall.EINVAL

// BadNameErrors returns this system's own errors for a name that it rejects.
// APFS and ZFS answer EILSEQ to one that is not UTF-8.
func BadNameErrors() []error { return []error{syscall.EILSEQ} }
