//go:build unix

package confine

import "syscall"

const (
	// ONoFollow is O_NOFOLLOW.
	ONoFollow = syscall.O_NOFOLLOW

	// neverBlock covers a FIFO or a terminal that is found where a file is needed.
	neverBlock = syscall.O_NONBLOCK | syscall.O_NOCTTY
)
