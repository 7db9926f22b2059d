//go:build (darwin || freebsd || netbsd || openbsd || (linux && containment_bsd)) && !containment_portable

package sys

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// OSearch opens a directory for lookups. Here it must be readable, since not
	// all of these systems have O_SEARCH.
	OSearch = unix.O_RDONLY

	errFileType = syscall.Errno(79) // This is EFTYPE on macOS and all the BSDs.
)

// mayFollow refuses nothing, since these kernels follow every link.
func (*Cursor) mayFollow(_, _ string, _, _ Info, _ bool) error { return nil }
