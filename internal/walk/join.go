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
	// One walk finds the entry, and a second finds where that leads if it is a link.
	// The tree may change between them, so each result is checked.
	opt.NoFollow = true
	entry, err := b.nameBelow(strings.TrimRight(name, "/"), opt)
	if err != nil {
		return "", err
	}
	if isLink := entry.Here().Kind == sys.Symlink; isLink || strings.HasSuffix(name, "/") {
		opt.NoFollow = false
		end, err := b.nameBelow(name, opt)
		if err != nil {
			return "", err
		}
		// Whoever gets the path knows nothing of Chroot, and would follow the link as
		// the host does. If that may lead elsewhere, the path of the target must serve.
		if isLink && opt.Chroot && !b.NeverLeaves(entry.Name()) {
			entry = end
		}
	}
	path := filepath.Join(realPath, entry.Name())
	if len(path) > sys.PathMax() {
		return "", fault.Wrap(fault.ErrUnresolved, syscall.ENAMETOOLONG)
	}
	return path, nil
}

// nameBelow is Name for a name that must not land on the root itself.
func (b Base) nameBelow(name string, opt Options) (*Position, error) {
	end, err := b.Name(name, opt)
	if err == nil && end.AtRoot() {
		return nil, fault.ErrIsRoot
	}
	return end, err
}

// NeverLeaves reports whether name takes no step outside, not even in a link's
// target. Such a name means the same to the host as it does under Chroot.
func (b Base) NeverLeaves(name string) bool {
	_, err := b.Name(name, Options{Visit: func(at *Position, s Step) error {
		if !at.Inside() || s.IsAbsoluteLink() {
			return fault.ErrEscapes
		}
		return nil
	}})
	return err == nil
}
