package confine

import "syscall"

const (
	// ONoFollow is O_NOFOLLOW.
	ONoFollow = syscall.O_NOFOLLOW

	neverBlock = 0
)
