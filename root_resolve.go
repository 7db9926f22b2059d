package containment

import (
	"errors"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// This file is how every method of Root finds its file. The back end, a
// sys.Tree, gets the name as typed. If it cannot vouch for that, the walker
// rewrites the name without links and the back end tries again, following
// nothing. So a fault in the walker cannot open anything outside.

// use is what an operation does with the last component of its name.
type use uint8

const (
	keepFinal   use = iota // acts on the entry itself; trailing slashes are cut off
	followFinal            // follows a link
	createFinal            // follows a link, and makes a file if nothing is there
	createTail             // follows a link, and makes all the directories that are missing
)

// do runs op on name. op may run several times, and must have changed nothing
// for the worse when it answers sys.ErrWalk.
func (r *Root) do(name string, u use, op func(name string, how sys.How) error) error {
	return r.doAs(name, r.how, u, op)
}

func (r *Root) doAs(name string, how sys.How, u use, op func(name string, how sys.How) error) error {
	if err := r.acquire(); err != nil {
		return err
	}
	defer r.release()
	name, err := pathtext.ParseName(name, how&sys.InRoot != 0)
	if err != nil {
		return err
	}
	if u == keepFinal {
		name = strings.TrimRight(name, "/")
	}
	err = op(name, how)
	for range sys.MaxRaces {
		if err != sys.ErrWalk { //nolint:errorlint // Never wrapped.
			return err
		}
		var resolved string
		if resolved, err = r.rewrite(name, how, u); err == nil {
			err = op(resolved, sys.Resolved)
		}
	}
	if err == sys.ErrWalk { //nolint:errorlint // Never wrapped.
		return sys.ErrRaces
	}
	return err
}

// rewrite returns name without links, or the error that the OS would give.
func (r *Root) rewrite(name string, how sys.How, u use) (string, error) {
	w, err := r.walk(name, how, u)
	var lookup *walk.LookupError
	switch {
	case errors.Is(err, sys.ErrChanged):
		return "", sys.ErrWalk
	case err != nil && !errors.As(err, &lookup):
		return "", err
	case w.SlashInDir && u == createFinal:
		return "", syscall.EISDIR
	case w.Missing > 1 && u != createTail:
		return "", syscall.ENOENT
	case err != nil:
		return "", lookup.Cause
	}
	return w.Name(), nil
}

func (r *Root) walk(name string, how sys.How, u use) (*walk.Position, error) {
	return walk.Name(r.tree.Origin(), name, walk.Options{
		Shares:   r.shares,
		NoFollow: u == keepFinal,
		NoLinks:  how&sys.NoLinks != 0,
		Chroot:   how&sys.InRoot != 0,
		Pinned:   true,
	})
}

// locate walks name to its end, with the errors of Check.
func (r *Root) locate(name string) (w *walk.Position, err error) {
	err = r.do(name, followFinal, func(name string, how sys.How) error {
		for range sys.MaxRaces {
			if w, err = r.walk(name, how, followFinal); !errors.Is(err, sys.ErrChanged) {
				break
			}
		}
		return err
	})
	return w, err
}

// at runs op on the directory entry that name leads to.
func (r *Root) at(name string, u use, op func(sys.Entry) error) error {
	return r.do(name, u, func(name string, how sys.How) error {
		e, err := r.tree.Entry(name, how)
		if err != nil {
			return err
		}
		defer e.Close()
		return op(e)
	})
}

// atTarget runs op on what name leads to, once that was seen to be no link.
func (r *Root) atTarget(name string, op func(sys.Entry) error) error {
	return r.at(name, followFinal, func(e sys.Entry) error {
		info, err := e.Lstat()
		if err != nil {
			return err
		}
		if info.Kind == sys.Symlink {
			return sys.ErrWalk
		}
		return op(e)
	})
}
