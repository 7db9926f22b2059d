// Package pathtext holds the rules about the text of paths and names. It does no
// I/O, so Windows's rules too can be applied and tested on every host.
package pathtext

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"github.com/containment/containment/internal/fault"
)

// MaxLen is the length in bytes of the longest path or name accepted.
const MaxLen = 32767

const onWindows = runtime.GOOS == "windows"

var (
	errEmpty    = fault.Because(fault.ErrInvalidName, "is empty")
	errTooLong  = fault.Because(fault.ErrInvalidName, "is too long: more than 32767 bytes")
	errNUL      = fault.Because(fault.ErrInvalidName, `contains NUL '\x00'`)
	errAbsolute = fault.Because(fault.ErrEscapes, "the name is absolute")
	errFSName   = fault.Because(fault.ErrInvalidName, "is not a valid io/fs path")

	// ErrDotEntry refuses to take away what a name without EndsInEntry leads to.
	ErrDotEntry = fault.Because(fault.ErrInvalidName, `ends in "." or "..", which is no entry of its own`)
)

// Check refuses what is no path on any system.
func Check(s string) error {
	switch {
	case s == "":
		return errEmpty
	case len(s) > MaxLen:
		return errTooLong
	case strings.IndexByte(s, 0) >= 0:
		return errNUL
	}
	return nil
}

// ParseTarget splits the volume off a link's target, and leaves text whose only
// separator is "/". On Unix that changes nothing.
func ParseTarget(target string) (volume, rest string, err error) {
	if onWindows {
		return splitWindows(target)
	}
	return "", target, nil
}

// ParseTyped is ParseTarget for text that a program gives to the OS. Windows
// collapses each ".." in such text before it looks at a file, and on WASI Go's
// package syscall does.
func ParseTyped(text string) (volume, rest string, err error) {
	switch {
	case onWindows:
		return ParseWindows(text)
	case runtime.GOOS == "wasip1" && HasDotDot(text):
		return "", collapse(text), nil
	}
	return "", text, nil
}

// ParseName checks an untrusted name and returns it as Name takes it: relative,
// with "/" as its only separator. Under chroot, an absolute name starts at the
// root.
func ParseName(name string, chroot bool) (string, error) {
	if err := Check(name); err != nil {
		return "", err
	}
	volume, rest, err := ParseTyped(name)
	switch {
	case volume != "" || errors.Is(err, ErrNoVolume):
		return "", errAbsolute
	case err != nil:
		return "", fault.Wrap(fault.ErrInvalidName, err)
	case rest[0] != '/':
		return rest, nil
	case !chroot:
		return "", errAbsolute
	}
	if rest = strings.TrimLeft(rest, "/"); rest == "" {
		return ".", nil
	}
	return rest, nil
}

// CheckFSName applies the rules of io/fs, where a backslash is never a separator.
func CheckFSName(name string) error {
	if !fs.ValidPath(name) || onWindows && strings.Contains(name, `\`) {
		return errFSName
	}
	return nil
}

// EndsInSlash reports whether name ends in a separator.
func EndsInSlash(name string) bool { return name != "" && os.IsPathSeparator(name[len(name)-1]) }

// EndsInEntry reports whether name has a last component other than "." and "..".
func EndsInEntry(name string) bool {
	for EndsInSlash(name) {
		name = name[:len(name)-1]
	}
	start := len(name)
	for start > 0 && !os.IsPathSeparator(name[start-1]) {
		start--
	}
	last := name[start:]
	return last != "" && last != "." && last != ".."
}

// HasDotDot reports whether path has a ".." component.
func HasDotDot(path string) bool {
	return strings.Contains(path, "..") && HasComponent(path, func(c string) bool { return c == ".." })
}

// HasComponent reports whether match accepts a component of path.
func HasComponent(path string, match func(string) bool) bool {
	for c := range strings.SplitSeq(path, "/") {
		if match(c) {
			return true
		}
	}
	return false
}
