package confine

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// A Pending is a temporary file, from its creation until it is published or removed.
// It is the only way in which a Root publishes a file. The zero Pending is closed.
type Pending struct {
	root *Root
	file *os.File

	mu     sync.Mutex
	open   bool  // neither published nor closed
	temp   Entry // holds its directory, so that Close needs neither a name nor the Root
	sealed bool  // file is closed, and the content is final
	failed error // the first failure to write, sync or close file
}

// CreatePending makes a temporary file in the directory dir.
func (r *Root) CreatePending(dir string, perm fs.FileMode) (*Pending, error) {
	if err := checkPerm(perm); err != nil {
		return nil, err
	}
	p := new(Pending)
	// Any entry of dir serves to find it.
	if err := r.At(InDir(dir, "_"), KeepFinal, func(e Entry) error { return p.create(r, e, dir, newFile(perm)) }); err != nil {
		return nil, r.BlameRoot(err)
	}
	return p, nil
}

// A creator makes the file temp, which takes the name shown.
type creator func(temp Entry, shown string) (*os.File, error)

// newFile returns the creator of a file that takes nothing over from another.
func newFile(perm fs.FileMode) creator {
	return func(temp Entry, shown string) (*os.File, error) { return temp.create(shown, perm) }
}

// create makes the file beside the entry e, whose directory the caller calls dir.
func (p *Pending) create(r *Root, e Entry, dir string, create creator) (err error) {
	if p.temp, err = e.sibling(".").enter(); err != nil {
		return blameServer(err)
	}
	p.temp.name = TempName()
	if p.file, err = create(p.temp, sys.Join(r.name, InDir(dir, p.temp.name))); err != nil {
		p.temp.close()
		return blameServer(err)
	}
	p.root, p.open = r, true
	return nil
}

// Name returns the last component of the file's temporary name.
func (p *Pending) Name() string { return p.temp.name }

// File returns the open file.
func (p *Pending) File() *os.File { return p.file }

// Write remembers its first failure. That tells a full disk from an error of a source,
// and keeps a short file from being published if the caller ignores it.
func (p *Pending) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.open || p.sealed {
		return 0, fs.ErrClosed
	}
	n, err := p.file.Write(b)
	err = blameServer(fault.StripPath(err))
	p.failed = cmp.Or(p.failed, err)
	return n, err
}

// Commit gives the file a name. If replace is not set, the name must be free.
func (p *Pending) Commit(name string, replace bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.open {
		return fs.ErrClosed
	}
	if !p.sealed {
		p.seal(p.file.Sync())
	}
	if p.failed != nil {
		return p.failed
	}
	err := p.root.atDestination(name, replace, func(e Entry, _ sys.Info) error { return p.publish(e, replace) })
	if errors.Is(err, fs.ErrNotExist) { // The missing directory may be the one that held the file.
		_, gone := p.temp.Lstat()
		return cmp.Or(blameServer(gone), err)
	}
	return err
}

// seal closes the file, given the result of syncing it. NFS may report a failed write
// only then, and Windows renames no open file.
func (p *Pending) seal(synced error) {
	p.sealed, p.failed = true, cmp.Or(p.failed, blameServer(cmp.Or(synced, p.file.Close())))
}

// publish renames the sealed file to the entry to, and makes that durable. It is part
// of an op of do.
func (p *Pending) publish(to Entry, replace bool) error {
	move := p.temp.Rename
	if !replace {
		move = p.moveToFreeName
	}
	if err := move(to); err != nil {
		return blameServer(err)
	}
	p.open = false
	defer p.temp.close()
	return final{blameServer(to.syncDir())}
}

// moveToFreeName fails if to is taken. Where a rename cannot promise that, as on NFS,
// a hard link can.
func (p *Pending) moveToFreeName(to Entry) error {
	if err := p.temp.RenameNew(to); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// File systems without hard links answer EPERM, and some through FUSE answer EIO.
	err := p.temp.Link(to)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EIO) {
		return fault.Because(errors.ErrUnsupported, "this file system has neither hard links nor a rename that does not replace")
	}
	if err == nil {
		_ = p.temp.Remove() // The file is published, and a sweep finds a name that stays.
	}
	return err
}

// Close removes the file, unless it was published.
func (p *Pending) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.open {
		return nil
	}
	p.open = false
	defer p.temp.close()
	_ = p.file.Close()
	if err := WhileBusy(p.temp.Remove); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// atDestination runs op on the entry at which a file published as name would land,
// unless that is refused.
func (r *Root) atDestination(name string, replace bool, op func(e Entry, old sys.Info) error) error {
	use := KeepFinal
	if replace {
		use = createFinal
	}
	found := false
	atEntry := func(e Entry) error {
		old, err := replaceable(e, name, replace)
		if err != nil {
			return err
		}
		found = true // A link on the way does not count.
		return op(e, old)
	}
	err := r.At(name, use, atEntry)
	if !found && errors.Is(err, fs.ErrNotExist) {
		// The lookup may have been inside a tree that was being replaced and removed.
		err = r.At(name, use, atEntry)
	}
	return r.BlameRoot(err)
}

// replaceable describes e, if it is missing or a file that may be replaced. name is
// the caller's spelling.
func replaceable(e Entry, name string, replace bool) (sys.Info, error) {
	if err := e.refresh(); err != nil {
		return sys.Info{}, err
	}
	old, err := e.Lstat()
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return old, err
	case pathtext.EndsInSlash(name) && (replace || pathtext.EndsInEntry(name)):
		return old, syscall.EISDIR
	case err != nil:
	case !replace:
		return old, syscall.EEXIST
	case old.Kind == sys.Symlink:
		return old, ErrNeedsResolve
	case old.Kind != sys.Regular:
		return old, NotRegular(old.Kind)
	}
	return old, nil
}
