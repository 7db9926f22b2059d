package walk

import (
	"path/filepath"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

// Join returns the host path for a result of pathtext.ParseName, given the real
// path of b. A final link stays in the result, but must lead strictly below b.
func (b Base) Join(realPath, name string, opt Options) (string, error) {
	opt.NoFollow = true
	entryName := strings.TrimRight(name, "/")
	entry, err := b.Name(entryName, opt)
	isLink := err == nil && entry.Here().Kind == sys.Symlink
	end := entry
	if opt.NoFollow = false; isLink || entryName != name {
		end, err = b.Name(name, opt)
	}
	switch {
	case err != nil:
		return "", err
	case end.AtRoot():
		return "", fault.ErrIsRoot
	}
	// Whoever gets the path knows nothing of Chroot, and would follow the link as
	// the host does. If that leads elsewhere, the path of the target must serve.
	if isLink && opt.Chroot {
		if onHost, err := b.Name(entry.Name(), Options{}); err != nil || onHost.Name() != end.Name() {
			entry = end
		}
	}
	path := filepath.Join(realPath, entry.Name())
	if len(path) > sys.PathMax() {
		return "", fault.Wrap(fault.ErrUnresolved, syscall.ENAMETOOLONG)
	}
	return path, nil
}
