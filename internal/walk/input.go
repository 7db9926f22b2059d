package walk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/winpath"
)

// MaxInput is the length in bytes of the longest path or name accepted.
const MaxInput = 32767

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

// CheckText refuses what is no path on any system.
func CheckText(s string) error {
	switch {
	case s == "":
		return errEmpty
	case len(s) > MaxInput:
		return errTooLong
	case strings.IndexByte(s, 0) >= 0:
		return errNUL
	}
	return nil
}

// parse splits off a volume and leaves text whose only separator is "/". On
// Unix that changes nothing.
func parse(text string) (volume, rest string, err error) {
	if onWindows {
		return winpath.Parse(text)
	}
	return "", text, nil
}

// collapse reads typed text as Go does on WASI, where package syscall collapses
// ".." before the host sees a path. The host reads a link's target literally.
func collapse(text string) string {
	if runtime.GOOS != "wasip1" || !climbs(text) {
		return text
	}
	return winpath.Collapse(text)
}

// ParseName checks an untrusted name and returns it as Name takes it: relative,
// with "/" as its only separator. Under chroot, an absolute name starts at the
// root.
func ParseName(name string, chroot bool) (string, error) {
	if err := CheckText(name); err != nil {
		return "", err
	}
	volume, rest, err := parse(collapse(name))
	switch {
	case volume != "" || errors.Is(err, winpath.ErrNoVolume):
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

// parsePath is parse for a path as a program gives it to the OS.
func parsePath(path string) (volume, rest string, err error) {
	if err := CheckText(path); err != nil {
		return "", "", err
	}
	if onWindows && !winpath.Verbatim(path) {
		// Windows itself says what `C:x`, `\x`, `NUL` and `x.` stand for.
		slash := EndsInSlash(path)
		if path, err = filepath.Abs(path); err != nil {
			return "", "", fault.Wrap(fault.ErrInvalidName, err)
		}
		if slash {
			path += `\`
		}
	}
	volume, rest, err = parse(collapse(path))
	if err != nil {
		return "", "", fault.Wrap(fault.ErrInvalidName, err)
	}
	return volume, rest, nil
}

// Volume returns the volume that path is spelled on, or "".
func Volume(path string) string {
	volume, _, _ := parsePath(path)
	return volume
}
