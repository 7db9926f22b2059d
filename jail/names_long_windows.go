package jail

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/containment/containment/internal/pathtext"
)

// longName returns the name under which the directory p lists its entry name,
// which may be a short name of any form. Where Windows cannot say, it is name.
func (p *realPath) longName(name string) (string, error) {
	// FindFirstFile reads these as wildcards, and would describe another entry.
	if strings.ContainsAny(name, `*?<>"`) {
		return name, nil
	}
	path := filepath.Join(p.String(), name)
	// Only the verbatim form may be longer than MAX_PATH.
	if pathtext.IsShare(path) {
		path = `\\?\UNC` + path[1:]
	} else if !pathtext.IsVerbatim(path) {
		path = `\\?\` + path
	}
	pattern, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return name, nil
	}
	var found windows.Win32finddata
	h, err := windows.FindFirstFile(pattern, &found)
	if err != nil {
		return name, err
	}
	_ = windows.FindClose(h)
	return windows.UTF16ToString(found.FileName[:]), nil
}
