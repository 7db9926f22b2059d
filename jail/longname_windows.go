package jail

import (
	"path/filepath"

	"golang.org/x/sys/windows"

	"github.com/containment/containment/internal/pathtext"
)

// longName returns the name under which the directory pl lists its entry name,
// which may be an 8.3 name. Where the directory cannot be listed, it is name.
func (pl *place) longName(name string) string {
	path := filepath.Join(pl.path(pl.last()), name)
	// Only the verbatim form may be longer than MAX_PATH.
	if pathtext.IsShare(path) {
		path = `\\?\UNC` + path[1:]
	} else if !pathtext.IsVerbatim(path) {
		path = `\\?\` + path
	}
	pattern, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return name
	}
	var found windows.Win32finddata
	h, err := windows.FindFirstFile(pattern, &found)
	if err != nil {
		return name
	}
	_ = windows.FindClose(h)
	return windows.UTF16ToString(found.FileName[:])
}
