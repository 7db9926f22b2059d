//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package sys

import "os"

// OriginOf returns an open directory as the start of a walk, valid until it is
// closed.
func OriginOf(dir *os.File, _ func() (Origin, error)) (Origin, error) {
	return Origin{fd: int(dir.Fd())}, nil
}
