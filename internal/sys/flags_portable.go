//go:build !windows && !js && (!(linux || darwin || freebsd || netbsd || openbsd) || containment_portable)

package sys

import "syscall"

// ONoFollow is O_NOFOLLOW.
const ONoFollow = syscall.O_NOFOLLOW
