//go:build !windows && !js

package confine

import "syscall"

// ONoFollow is O_NOFOLLOW.
const ONoFollow = syscall.O_NOFOLLOW
