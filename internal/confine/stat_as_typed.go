//go:build !linux || containment_portable || containment_bsd

package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// statAsTyped returns fi under the last component of typed, which leads to it
// through a link, a "." or a "..". os.SameFile accepts only what package os made,
// so os.Root is asked, and fi stays as it is if that does not find the same file.
func statAsTyped(std *os.Root, typed string, fi fs.FileInfo, follow bool) fs.FileInfo {
	if filepath.Base(typed) == fi.Name() {
		return fi
	}
	stat := std.Lstat
	if follow {
		stat = std.Stat
	}
	if named, err := stat(withoutSlash(typed)); err == nil && os.SameFile(named, fi) {
		return named
	}
	return fi
}

// withoutSlash cuts off trailing separators, for which the os.Root of some Go
// releases follows a link wherever it leads.
func withoutSlash(name string) string { return strings.TrimRight(filepath.ToSlash(name), "/") }
