package confine

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// Mkdir makes a directory. Like os.Mkdir, it ignores fs.ModeDir in perm.
func (r *Root) Mkdir(name string, perm fs.FileMode) error {
	if err := checkPerm(perm &^ fs.ModeDir); err != nil {
		return err
	}
	return r.BlameRoot(r.At(name, KeepFinal, func(e Entry) error { return e.Mkdir(perm.Perm()) }))
}

// MkdirAll makes a directory and any parents that it lacks.
func (r *Root) MkdirAll(name string, perm fs.FileMode) error {
	if err := checkPerm(perm &^ fs.ModeDir); err != nil {
		return err
	}
	exists := false
	if err := r.do(name, r.mode, FollowFinal, func(name string, mode Mode) error {
		exists = r.tree.isDir(name, mode)
		return nil
	}); err != nil || exists {
		return err
	}

	err := r.Mkdir(name, perm)
	switch {
	case errors.Is(err, fs.ErrExist):
		// As with os.MkdirAll, a link that leads nowhere is simply in the way.
		fi, statErr := r.Stat(name, FollowFinal)
		if statErr == nil && !fi.IsDir() {
			return syscall.ENOTDIR
		}
		if errors.Is(statErr, fs.ErrPermission) || !sys.BlamesName(statErr) {
			return statErr
		}
	case errors.Is(err, fs.ErrNotExist):
		// The walker must accept the whole name before anything is made.
		return r.BlameRoot(r.do(name, r.mode, createTail, func(name string, mode Mode) error {
			if mode&resolved == 0 {
				return ErrNeedsResolve
			}
			return r.mkdirEach(name, perm.Perm(), false)
		}))
	}
	return err
}

// MkdirParents makes the directories that are missing above the place where Put would
// write typed, and makes them durable.
func (r *Root) MkdirParents(typed string, perm fs.FileMode) error {
	if err := checkPerm(perm &^ fs.ModeDir); err != nil {
		return err
	}
	return r.BlameRoot(r.do(typed, r.mode, createTail, func(name string, mode Mode) error {
		e, err := r.tree.entry(name, mode)
		switch {
		case err == nil:
			defer e.close()
			return e.checkNoLink()
		case !errors.Is(err, syscall.ENOENT):
			return err
		case mode&resolved == 0: // The walker must accept the whole name before anything is made.
			return ErrNeedsResolve
		case pathtext.EndsInSlash(typed) || !pathtext.EndsInEntry(typed): // No file can have that name.
			return syscall.EISDIR
		}
		return blameServer(r.mkdirEach(path.Dir(name), perm.Perm(), true))
	}))
}

// checkNoLink returns ErrNeedsResolve if e is a link. It may be missing.
func (e Entry) checkNoLink() error {
	info, err := e.Lstat()
	switch {
	case info.Kind == sys.Symlink:
		return ErrNeedsResolve
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return err
}

// mkdirEach goes down a link-free name and makes what is missing. If durable is set, it
// syncs each directory that gets an entry, even from a rival that may not have synced yet.
func (r *Root) mkdirEach(name string, perm fs.FileMode, durable bool) error {
	dir, err := r.tree.entry(".", resolved)
	if err != nil {
		return err
	}
	defer func() { dir.close() }()
	for component := range strings.SplitSeq(name, "/") {
		e := dir.sibling(component)
		child, err := e.enter()
		if errors.Is(err, syscall.ENOENT) {
			if err = e.Mkdir(perm); errors.Is(err, fs.ErrExist) {
				err = nil
			}
			if err == nil && durable {
				err = e.syncDir()
			}
			if err == nil {
				child, err = e.enter()
			}
		}
		if err != nil {
			return err
		}
		dir.close()
		dir = child
	}
	return nil
}
