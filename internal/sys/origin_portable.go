//go:build !(linux || darwin || freebsd || netbsd || openbsd) || containment_portable

package sys

import "os"

// OriginOf returns an open directory as the start of a walk. Here that is a
// path, which locate finds; it is ErrChanged if that leads to another directory.
func OriginOf(dir *os.File, locate func() (Origin, error)) (Origin, error) {
	origin, err := locate()
	if err != nil {
		return Origin{}, err
	}
	held, err := dir.Stat()
	if err != nil {
		return Origin{}, err
	}
	if found, err := os.Stat(origin.path); err != nil || !os.SameFile(held, found) {
		return Origin{}, ErrChanged
	}
	return origin, nil
}
