package containment_test

import (
	"errors"
	"os"
	"path"
	"strings"
	"syscall"
)

// reference is the meaning of Check on Unix, written for reading. It has no fast
// path, takes no care against races, and knows nothing of Windows, magic links,
// repeated inode numbers, or the limits on real paths and on link targets.
// base and p are absolute. It returns "ok" or the name of
// the error. The corpus and the fuzz targets demand that Check agrees with it.
func reference(base, p string) string {
	root, err := os.Stat(base + "/.")
	if base == "" || err != nil {
		return "ErrBadRoot"
	}
	if p == "" || len(p) > 32767 || strings.Contains(p, "\x00") {
		return "ErrInvalidName"
	}

	here := "/" // This is a real path: it never has a link, a "." or a "..".
	inside := func() bool {
		for dir := here; ; dir = path.Dir(dir) {
			if fi, err := os.Lstat(dir); err == nil && os.SameFile(fi, root) {
				return true
			}
			if dir == "/" {
				return false
			}
		}
	}
	verdict := func(ifInside string) string {
		if inside() {
			return ifInside
		}
		return "ErrEscapes" // Nothing is told about the outside.
	}

	missing, links := false, 0
	for rest := strings.Split(p, "/"); len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]

		// From the first missing component on, the text is taken as it is.
		if missing {
			// A name that is too long for the file system could never be made.
			if _, err := os.Lstat(here + "/" + name); name == ".." || errors.Is(err, syscall.ENAMETOOLONG) {
				return verdict("ErrUnresolved")
			}
			continue
		}

		// The OS judges each step, so a file cannot be used as a directory.
		fi, err := os.Lstat(here + "/" + name)
		switch {
		case os.IsNotExist(err):
			missing = true
		case err != nil:
			return verdict("ErrUnresolved")
		case fi.Mode()&os.ModeSymlink == 0:
			here = path.Join(here, name)
		default:
			// A link is replaced by its target before any later ".." is read.
			target, err := os.Readlink(here + "/" + name)
			if links++; err != nil || links > 40 {
				return verdict("ErrUnresolved")
			}
			if path.IsAbs(target) {
				here = "/"
			}
			rest = append(strings.Split(target, "/"), rest...)
		}
	}
	return verdict("ok")
}
