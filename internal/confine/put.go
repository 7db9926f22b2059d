package confine

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

// A put is one call of Put: a Pending that takes on the access of what it replaces.
type put struct {
	Pending
	name    string
	perm    fs.FileMode
	replace bool

	isAsNew bool // the file has the access that a new file with perm gets there
}

// Put lets write fill a temporary file, and then gives that the name. If replace
// is not set, the name must be free.
func (r *Root) Put(name string, perm fs.FileMode, replace bool, write func(io.Writer) error) error {
	if err := checkPerm(perm); err != nil {
		return err
	}
	return r.atDestination(name, replace, func(e Entry, old sys.Info) error {
		keep, err := accessToKeep(e, old)
		if err != nil {
			return err
		}
		p := &put{name: name, perm: perm, replace: replace, isAsNew: !keep.known}
		create := newFile(perm)
		if keep.known {
			create = func(temp Entry, shown string) (*os.File, error) {
				return temp.createToReplace(e, shown, keep.permForAnyGroup())
			}
		}
		dir, _ := filepath.Split(name)
		if err := p.create(r, e, dir, create); err != nil {
			return err
		}
		defer func() { _ = p.Close() }() // This also runs if write panics.
		if err := keep.guard(p.file); err != nil {
			return blameServer(err)
		}
		return final{p.fillAndFinish(e.name, write)}
	})
}

// fillAndFinish publishes in the directory that the file was made in, even if that
// has been moved, since the jail has judged that one. Only a link leads elsewhere.
func (p *put) fillAndFinish(base string, write func(io.Writer) error) error {
	err := write(struct{ io.Writer }{&p.Pending}) // The caller's code gets no other method.
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failed != nil {
		return p.failed
	} else if err != nil {
		return &fault.SourceError{Err: err}
	}
	if err = p.finish(p.temp.sibling(base)); err != ErrNeedsResolve { //nolint:errorlint // It is never wrapped.
		return err
	}
	if p.root.mode&NoLinks != 0 {
		return fault.ErrSymlink
	}
	p.isAsNew = false
	return p.root.atDestination(p.name, p.replace, func(e Entry, _ sys.Info) error { return p.finish(e) })
}

// finish decides on what is at e now that the content is complete. A sync can take
// long, so it looks again after each, until the file has the access that it finds.
func (p *put) finish(e Entry) error {
	var given access
	synced := false
	for range sys.MaxRaces {
		old, err := replaceable(e, p.name, p.replace)
		if err != nil {
			return err
		}
		keep, err := accessToKeep(e, old)
		if err == ErrNeedsResolve { //nolint:errorlint // It is never wrapped.
			continue // The entry has just changed.
		} else if err != nil {
			return err
		}
		if synced && keep == given {
			if p.seal(nil); p.failed != nil {
				return final{p.failed}
			}
			return final{p.publish(e, p.replace)}
		}
		if err := p.take(keep, e); err != nil {
			return blameServer(err)
		}
		if err := p.file.Sync(); err != nil {
			return final{blameServer(err)} // A second sync would not report the loss again.
		}
		given, synced = keep, true
	}
	return sys.ErrRaces
}

// take gives the file the access keep or, if that is zero, that of a new file at e.
func (p *put) take(keep access, e Entry) error {
	if !keep.known && p.isAsNew {
		return nil
	}
	if p.isAsNew = !keep.known; p.isAsNew {
		// Only making a file shows what the umask and the directory give to one.
		var probe Pending
		if err := probe.create(p.root, e, "", newFile(p.perm)); err != nil {
			return err
		}
		defer func() { _ = probe.Close() }()
		info, err := probe.temp.Lstat()
		if err == nil {
			keep, err = accessOf(probe.temp, info)
		}
		if err != nil {
			return err
		}
	}
	return keep.giveTo(p.file)
}
