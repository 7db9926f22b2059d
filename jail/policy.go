package jail

import (
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/sys"
)

// A policy is a Config with its paths resolved. The jail works in three stages:
//
//  1. load*.go turn a Config into a policy.
//  2. decide.go walks the path of a request. decide_component.go gives each component
//     a verdict, with deny*.go for Deny and ignore files, and names_*.go for other
//     spellings of a name.
//  3. request.go carries the decision out, and follows no link.
//
// fastpath.go skips the second stage for plain reads, and refuses nothing.
//
// Only the admitted caches change after load has returned.
type policy struct {
	config    Config
	deny      denyList
	project   *heldDir
	anywhere  *rootRule   // stands for the top of every volume, if Unconfined
	roots     []*rootRule // in the order of the configuration
	unmatched []Unmatched

	writable  []*rootRule
	readOnly  []*rootRule // includes the roles onlyProtects and linkTarget
	protected []protectedPath

	held       map[sys.ID][]*heldDir  // several directories can have one number
	ancestors  map[sys.ID][]string    // the real paths of the directories on the way to a root
	deniedWays map[sys.ID][]deniedWay // the directories on the way to a denied path
	shares     []string               // the Windows volumes that a request may touch
	fastRoots  map[string]*heldDir    // by real path, for fastpath.go

	mu            sync.RWMutex
	admittedLinks int
	caches        []cache
}

// A rootRule gives access to one place, or takes it away. Root is what callers see of it.
//
// A root is recognized in two ways. Its directory is held open, and is known by
// its identity under any name. It is also known by its real path, because an
// editor replaces a file, and a build removes a directory and makes it again.
type rootRule struct {
	Root
	path            realPath
	role            role
	viaWritableLink bool // a link in a writable root decided where it lies

	denies *denyRule // set if this is no root, and only protects the links on the way to a denied path
}

type role uint8

const (
	configured   role = iota // an entry of the Config
	onlyProtects             // an ignore file, or a link in a read-only entry: it must not change, but grants nothing
	linkTarget               // the target of a link in an instruction directory
)

// A protectedPath must stay as it is for a root's sake, so none of its components
// may be removed or replaced. It is the root's own path, or that of a link or a
// directory which the configured entry passes through.
type protectedPath struct {
	path realPath
	root *rootRule
}

// A deniedWay is a directory that a rule of Deny names. It is known by its identity,
// so that the rule holds under a second path, such as that of a bind mount.
type deniedWay struct {
	dir   realPath
	steps []int // the steps of denyList that name it
}

// A heldDir is a directory that stays open for the life of the jail.
type heldDir struct {
	dir    *containment.Root // follows no link
	origin sys.Origin
	id     sys.ID
	root   *rootRule // nil if it is only the nearest ancestor of a read-only root
	due    dueSteps  // the steps of Deny that are due in it, for fastpath.go

	confirmed atomic.Pointer[sys.Info] // the Stat of the root's path when that was last proved to lead here
}

// isInPlace reports whether the path of d's root still leads to d. While the
// directory there shows the same number and time of change, that costs one call.
func (d *heldDir) isInPlace() bool {
	now, err := sys.StatDir(d.root.Path)
	if err != nil || now.ID != d.id {
		return false
	}
	if confirmed := d.confirmed.Load(); confirmed != nil && *confirmed == now {
		return true
	}
	if !sys.SameDir(d.origin, originAt(d.root.Path)) {
		return false
	}
	confirmed := now
	d.confirmed.Store(&confirmed)
	return true
}

// identify returns the origin and the number of dir, which was opened at path.
func identify(dir *containment.Root, path string) (sys.Origin, sys.ID, error) {
	origin := (*confine.Root)(dir).Origin()
	origin.Real = path
	info, err := origin.Stat()
	return origin, info.ID, err
}

// findHeld returns the held directory that dir is, or nil. An equal number is no
// proof, since every btrfs subvolume has the same one when it is seen over NFS.
func (p *policy) findHeld(id sys.ID, dir sys.Origin) (*heldDir, error) {
	for _, d := range p.held[id] {
		same, err := sys.CompareDirs(d.origin, dir)
		if !same && err == nil {
			same, err = d.hasMovedTo(dir.Real)
		}
		if same {
			return d, nil
		} else if err != nil && !d.isStale() {
			return nil, err
		}
	}
	return nil, nil
}

// isStale reports whether an NFS server has removed d. A new directory may have its number.
func (d *heldDir) isStale() bool {
	_, err := d.origin.Stat()
	return errors.Is(err, syscall.ESTALE)
}

// hasMovedTo reports whether d has been renamed to path. It is for systems without
// descriptors, where d.origin is only the old path, so it asks the open directory.
func (d *heldDir) hasMovedTo(path string) (bool, error) {
	if d.origin.IsOpen() {
		return false, nil
	}
	if old, err := d.origin.Stat(); err == nil && old.ID == d.id {
		return false, nil
	}
	held, err := d.dir.Stat(".")
	if err != nil {
		// Stat failed. Trust the matching inode number only where that cannot grant write access.
		return d.root == nil || d.root.Access == Read, nil
	}
	found, err := os.Stat(path)
	return err == nil && sameState(held, found), sys.UnlessNameError(err)
}

// markHeld records whether component i of path is a held directory.
func (in *nameFinder) markHeld(path *realPath, i int) {
	if c := &path.components[i]; c.kind == sys.Directory && in.policy.held[c.id] != nil {
		held, err := in.policy.findHeld(c.id, originAt(path.upTo(i)))
		c.held, _ = held, in.note(err)
	}
}

// leadsToRoot reports whether path ends in a directory on the way to a root.
func (in *nameFinder) leadsToRoot(path *realPath) bool {
	here := path.String()
	return slices.ContainsFunc(in.policy.ancestors[path.end().id], func(ancestor string) bool { return in.sameDir(ancestor, here) })
}

func (p *policy) close() {
	for _, dirs := range p.held {
		for _, d := range dirs {
			_ = d.dir.Close()
		}
	}
}
