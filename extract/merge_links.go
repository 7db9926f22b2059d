package extract

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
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
func (m *merge) moveWithLinks() error {
	var made []listedDir
	seen, err := m.moveAllButLinks(".", &made)
	if err == nil && seen < m.staged {
		err = m.fail(errDisturbed)
	}
	if err == nil { // The order must hold after a power cut too.
		err = m.fail(m.syncChanged())
	}
	if err == nil {
		err = m.moveLinks()
	}
	for _, dir := range slices.Backward(made) {
		err = cmp.Or(err, m.failAt(dir.name, m.finishDirectory(m.to(dir.name), dir.mode, dir.mtime)))
	}
	return err
}

// moveAllButLinks returns how many entries it saw below dir. Unlike walk it holds no
// directory open, so it needs no more descriptors at any depth.
func (m *merge) moveAllButLinks(dir string, made *[]listedDir) (seen int, _ error) {
	bases, err := m.firstNames(m.from(dir), -1)
	if err != nil {
		return 0, m.failAt(dir, err)
	}
	slices.Sort(bases)
	for _, base := range bases {
		name, below := path.Join(dir, base), 0
		switch fi, err := m.home.Lstat(m.from(name)); {
		case err != nil:
			return 0, failure(name, err)
		case fi.IsDir():
			if err := m.makeLike(name, fi, made); err != nil {
				return 0, err
			}
			if below, err = m.moveAllButLinks(name, made); err != nil {
				return 0, err
			}
		case sys.KindOf(fi) != sys.Symlink:
			if err := m.replace(name); err != nil {
				return 0, failure(name, err)
			}
		}
		seen += 1 + below
	}
	return seen, nil
}

// makeLike unlocks a staged directory and, unless the store has it too, makes an empty one there.
func (m *merge) makeLike(name string, staged fs.FileInfo, made *[]listedDir) error {
	mode, err := m.unlock(name)
	if err = cmp.Or(err, beforeStep()); err != nil {
		return failure(name, err)
	}
	if err := m.home.Mkdir(m.to(name), mkdirPerm(mode)); err != nil {
		_, err = m.sharedOrElse(name, fs.FileInfoToDirEntry(staged), err)
		return err
	}
	m.changed[m.to(path.Dir(name))], m.changed[m.to(name)] = true, true
	*made = append(*made, listedDir{name: name, mode: mode, mtime: staged.ModTime()})
	return nil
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
