package jail

import (
	"io/fs"
	"os"
	"sync"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/sys"
)

// root is a Root with the means to recognize it.
type root struct {
	Root
	place   place
	role    role
	steered bool // a link in a writable root decided where it lies
}

type role uint8

const (
	configured role = iota
	spelling        // where a linked read-only root was spelled: it protects, and grants nothing
	admitted        // the target of a link in an instruction directory
)

// dir is a directory that is held open, which also keeps its number from being
// given to another. No other identity is trusted after Load.
type dir struct {
	files *containment.Root // with NoSymlinks
	info  fs.FileInfo
	id    sys.ID
	root  *root // nil if it is only the nearest ancestor of a read-only root
}

// fixture is an entry that must stay where it is for a root's sake: the root
// itself, or something that its configured path passes through.
type fixture struct {
	place place
	root  *root
}

// policy is a resolved configuration. It is safe for concurrent use, apart from
// Close.
type policy struct {
	config    Config
	deny      patterns
	project   *dir
	anywhere  *root   // stands for the top of every volume, if Unconfined
	roots     []*root // in the order of the configuration
	unmatched []Unmatched
	held      map[sys.ID]*dir
	named     map[string][]*root // the read-only ones, by the key of their last component
	shortcuts map[string]*dir    // by real path
	lineage   map[sys.ID]bool    // the ancestors of the roots
	fixtures  []fixture
	shares    []string

	mu     sync.RWMutex
	links  int // how many link targets were admitted
	caches []cache
}

// Denies reports whether name, as a directory listing gives it, is denied.
func (p *policy) Denies(name string) bool { return p.deny.match(name) != "" }

// CheckNameBelow decides on an entry below a directory that is to be removed.
func (p *policy) CheckNameBelow(name string) error {
	if pattern := p.deny.match(name); pattern != "" {
		return errDenied("an entry below it", pattern)
	}
	return nil
}

// CheckDirBelow decides on a directory that is about to be emptied. A root is
// found here only if another process has moved it.
func (p *policy) CheckDirBelow(fi fs.FileInfo) error {
	for _, d := range p.held {
		switch {
		case !os.SameFile(d.info, fi):
		case d.root != nil:
			return errFixed(d.root)
		default:
			return errHoldsReadOnly
		}
	}
	return nil
}

// Close releases the directories.
func (p *policy) close() {
	for _, d := range p.held {
		_ = d.files.Close()
	}
}
