package extract

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/containment/containment/internal/sys"
)

// moveWithLinks is the second walk of a merge for a tree that has symbolic links.
//
// A merge can stop at any step, and a later one can add to what it left. A link was
// judged in the whole tree, so it is safe only once all that it passes through is there.
// With "l -> z/../../x" but without "z -> d/e", a later directory z would turn l outward.
//
// So no directory is moved whole, since it could hold a link. All files come first, and
// then the links, each after those that it passes through. Directories get their
// modes last, since those could keep the links out.
func (m *merge) moveWithLinks() (err error) {
	var made []listedDir
	defer func() {
		for _, dir := range slices.Backward(made) {
			err = cmp.Or(err, m.failAt(dir.name, m.finishDirectory(m.to(dir.name), dir.mode, dir.mtime)))
		}
	}()
	seen, err := m.walk(func(name string, e fs.DirEntry) (shared bool, err error) {
		fi, err := m.home.Lstat(m.from(name))
		switch {
		case err != nil, sys.KindOf(fi) == sys.Symlink:
			return false, m.failAt(name, err)
		case !fi.IsDir():
			return m.move(name, e)
		}
		dir := listedDir{name: name, mode: fi.Mode() &^ fs.ModeDir, mtime: fi.ModTime()}
		if err = beforeStep(); err == nil {
			err = m.home.Mkdir(m.to(name), mkdirPerm(dir.mode))
		}
		if err != nil {
			return m.sharedOrElse(name, e, err)
		}
		made = append(made, dir)
		return true, nil
	})
	if err == nil && seen < m.staged {
		err = m.fail(errDisturbed)
	}
	if err != nil {
		return err
	}
	return m.moveLinks()
}

// moveLinks moves the links, and takes them back if one fails.
func (m *merge) moveLinks() error {
	// The walk of a link takes more steps than that of any link which it passes through.
	slices.SortStableFunc(m.links, func(a, b stagedLink) int { return a.steps - b.steps })
	var moved []string
	for _, link := range m.links {
		err := m.replace(link.name)
		if errors.Is(err, fs.ErrNotExist) && m.hasLink(link.name) {
			continue // The archive has two links of this name.
		}
		if err != nil {
			m.removeLinks(moved)
			return failure(link.name, err)
		}
		moved = append(moved, link.name)
	}
	return nil
}

func (m *merge) hasLink(name string) bool {
	_, err := m.home.Readlink(m.to(name))
	return err == nil
}

// removeLinks goes backward and stops at a link that stays, which may need the earlier ones.
func (m *merge) removeLinks(names []string) {
	for _, name := range slices.Backward(names) {
		if !m.hasLink(name) || beforeStep() != nil || m.home.Remove(m.to(name)) != nil {
			return
		}
	}
}
