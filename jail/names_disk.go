package jail

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/sys"
)

// maxListings bounds the directories that one request can have the jail list.
// Beyond it, the file system is taken to be unable to say.
const maxListings = 256

// A nameFinder asks the file system which entry a name stands for. It serves one
// request, or one call of New.
//
// Inode numbers cannot answer that. CIFS and exfat-fuse give each spelling of a
// file a number of its own, and NFS can give two files the same number. The
// directory's listing does answer it, but costs more, so it is read only for a
// name that names_text.go finds doubtful.
//
// On Linux, ext4, XFS, Btrfs, F2FS, tmpfs and overlay mounts need no listing for a name
// with an ASCII letter: they have no other spellings unless they ignore letter case,
// which a lookup shows. So "notes." and "backup~1" are ordinary names there.
//
// Where the file system cannot show whether two names are one entry, they count as one:
//
//   - All spellings of a read-only path that is missing, or was when New ran, are read-only.
//   - Except on those six, "key.pem." cannot be created under "*.pem" unless "key.pem"
//     exists and shows that the two differ.
//   - Except on those six, Deny refuses a name like "backup~1" in a directory that cannot
//     be listed, or past maxListings.
//   - Except on those six, a name that is not UTF-8 cannot be created if anything is denied,
//     beside or on the way to a read-only path, or with the length of a temporary name.
type nameFinder struct {
	policy   *policy
	probe    dirProbe // must be closed
	listings int
	listed   map[string]map[string]string // by directory and by spelling, the name of an entry

	// doubted is set once a name was met that is harmless in one directory and
	// may be a denied entry in another, by its spelling or by its kind.
	doubted bool

	// err is the first fault of the server, or sys.ErrChanged. A question that fails
	// gets the strictest answer, so the caller reports err and not the refusal.
	err error
}

// add appends an entry to path, under the name that its directory lists.
func (in *nameFinder) add(path *realPath, name string, info sys.Info) {
	c := component{name: name, id: info.ID, kind: info.Kind}
	if len(path.components) > 0 && c.kind != sys.Missing {
		long, err := path.longName(name)
		c.name, _ = long, in.note(err)
	}
	if len(path.components) > 0 && (in.policy.deny.doubts(c.name) || isOpaque(c.name) && in.mayHaveAliases(path, path.last())) {
		in.doubted = true
		if c.kind == sys.Missing {
			// The file system may decode bytes that are not UTF-8 into any name, ".env" included.
			c.unlisted = !utf8.ValidString(c.name) && in.mayHaveAliases(path, path.last())
		} else {
			listed, err := in.listedName(path, path.last(), c.name)
			if errors.Is(err, fs.ErrNotExist) && in.err == nil {
				in.err = sys.ErrChanged // The walker has just seen the entry, so it was removed since.
			}
			if c.unlisted = err != nil; !c.unlisted {
				c.name = listed
			}
		}
	}
	c.key = spellingKey(c.name)
	path.components = append(path.components, c)
	in.markHeld(path, path.last())
}

// mayHaveAliases reports whether a name below component i of path could stand for
// another that differs by more than letter case and normalization. It is false only
// on a file system that is known to have no such names.
func (in *nameFinder) mayHaveAliases(path *realPath, i int) bool {
	dir := i
	for dir > 0 && path.components[dir].kind != sys.Directory && path.components[dir].aliases == notAsked {
		dir--
	}
	c := &path.components[dir]
	if c.aliases == notAsked {
		if c.aliases = possible; in.note(in.probe.moveTo(path, dir)) == nil && in.probe.storesBytes {
			c.aliases = impossible
		}
	}
	path.components[i].aliases = c.aliases // The next component of a missing tail need not look far.
	return c.aliases == possible
}

// findsExactly is dirProbe.findsExactly for the directory at component i.
func (in *nameFinder) findsExactly(path *realPath, i int, name string) error {
	if path.components[i].kind != sys.Directory || in.mayHaveAliases(path, i) || in.note(in.probe.moveTo(path, i)) != nil {
		return errCannotSay
	}
	return in.probe.findsExactly(name)
}

// A likeness says whether two paths lead to one entry. A rule that protects takes
// maybe for yes, and a rule that grants access takes it for no.
type likeness uint8

const (
	different likeness = iota
	maybe
	same
)

// compare compares component i of path with component k of a configured path. It
// goes by their names, back to a directory that the jail holds or to the top.
func (in *nameFinder) compare(path *realPath, i int, configured *realPath, k int) likeness {
	got, want := &path.components[i], &configured.components[k]
	switch {
	case got.held != nil && got.held == want.held:
		return same
	case i == 0 && k == 0:
		if strings.EqualFold(path.volume, configured.volume) || got.id.Is(want.id) && in.sameDir(path.upTo(0), configured.upTo(0)) {
			return same
		}
	case i > 0 && k > 0 && (got.key == want.key || got.unlisted || want.unlisted):
		// The parents come first, so that no other directory costs a lookup.
		if parents := in.compare(path, i-1, configured, k-1); parents != different {
			return min(parents, in.compareNames(path, i, want))
		}
	}
	// A bind mount, or a firmlink on macOS, gives a directory a second real path.
	if got.kind == sys.Directory && got.id.Is(want.id) && in.sameDir(path.upTo(i), configured.upTo(k)) {
		return maybe
	}
	return different
}

// liesIn reports whether path ends in dir or below it.
func (in *nameFinder) liesIn(path, dir *realPath) likeness {
	found := different
	for i := range path.components {
		found = max(found, in.compare(path, i, dir, dir.last()))
	}
	return found
}

// compareNames reports whether the name of want would find component i of path
// in its directory.
func (in *nameFinder) compareNames(path *realPath, i int, want *component) likeness {
	got := &path.components[i]
	if got.name == want.name {
		return same
	}
	if fold(got.name) != fold(want.name) && !in.mayHaveAliases(path, i-1) {
		return different
	}
	var differs bool
	if got.kind == sys.Missing {
		differs = in.findsOnly(path, i-1, want.name, got.name)
	} else if wanted, err := in.listedName(path, i-1, want.name); err == nil {
		found, err := in.listedName(path, i-1, got.name)
		if err == nil && found == wanted {
			return same
		}
		differs = err == nil
	}
	// If the root was missing when the jail was made, any spelling may have become it.
	if differs && want.kind != sys.Missing {
		return different
	}
	return maybe
}

// findsOnly reports whether the directory at component i has an entry named
// present and none named absent, which shows that it tells the two apart.
func (in *nameFinder) findsOnly(path *realPath, i int, present, absent string) bool {
	if err := in.findsExactly(path, i, present); err == nil || errors.Is(err, fs.ErrNotExist) {
		return err == nil
	}
	return in.ask(path, i, func(dir *containment.Root) error {
		_, err := whileUnchanged(dir, present, func() error {
			_, err := dir.Lstat(absent)
			switch {
			case err == nil:
				return sys.ErrChanged
			case errors.Is(err, fs.ErrNotExist):
				return nil
			}
			return err
		})
		return err
	}) == nil
}

var errCannotSay = errors.New("the file system cannot say which entry it is")

// listedName returns the name under which the directory at component i lists the
// entry that name finds.
func (in *nameFinder) listedName(path *realPath, i int, name string) (listed string, err error) {
	if err := in.findsExactly(path, i, name); err == nil || errors.Is(err, fs.ErrNotExist) {
		return name, err
	}
	// A directory costs more to open the deeper it lies.
	if in.listings += 1 + i/maxListings; in.listings > maxListings {
		return "", errCannotSay
	}
	key := path.upTo(i)
	if listed, ok := in.listed[key][name]; ok {
		return listed, nil
	}
	err = in.ask(path, i, func(dir *containment.Root) error {
		f, err := dir.Open(".")
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }()
		if in.listed[key] == nil {
			names, err := f.Readdirnames(-1)
			if err != nil {
				return err
			}
			in.remember(key, names)
		}
		if listed = in.listed[key][name]; listed == "" {
			if listed, err = findAlias(dir, name); err == nil {
				in.listed[key][name] = listed
			}
		}
		return err
	})
	return listed, err
}

// remember keeps the listing of dir, so that a path which comes back to it again and
// again cannot have it read each time.
func (in *nameFinder) remember(dir string, names []string) {
	if in.listed == nil {
		in.listed = map[string]map[string]string{}
	}
	in.listed[dir] = make(map[string]string, len(names))
	for _, name := range names {
		in.listed[dir][name] = name
	}
}

// findAlias returns the one entry of dir that name can be another spelling of.
func findAlias(dir *containment.Root, name string) (string, error) {
	var entries []fs.DirEntry
	target, err := whileUnchanged(dir, name, func() (err error) {
		entries, err = dir.ReadDir(".")
		return err
	})
	if err != nil {
		return "", err
	}
	var byNumber, byKey []string
	key := spellingKey(name)
	for _, e := range entries {
		if e.Name() == name {
			return name, nil // The first listing missed the entry, while it was being replaced.
		}
		if fi, err := e.Info(); err == nil && os.SameFile(fi, target) {
			byNumber = append(byNumber, e.Name())
		}
		if spellingKey(e.Name()) == key {
			byKey = append(byKey, e.Name())
		}
	}
	switch {
	case len(byNumber) == 1:
		return byNumber[0], nil
	case len(byKey) == 1:
		return byKey[0], nil
	}
	return "", errCannotSay
}

// whileUnchanged runs look, and describes the entry name if that existed all the
// while. An entry that is removed and made again often gets its old number back,
// so its time is compared too.
func whileUnchanged(dir *containment.Root, name string, look func() error) (fs.FileInfo, error) {
	before, err := dir.Lstat(name)
	if err == nil {
		err = look()
	}
	if err != nil {
		return nil, err
	}
	after, err := dir.Lstat(name)
	if err == nil && !sameState(before, after) {
		err = sys.ErrChanged
	}
	return after, err
}

func sameState(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Mode() == b.Mode() && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// ask opens the directory at component i for a question.
func (in *nameFinder) ask(path *realPath, i int, question func(dir *containment.Root) error) error {
	if path.components[i].kind != sys.Directory {
		return errCannotSay
	}
	dir, err := path.openDir(i)
	if err == nil {
		defer func() { _ = dir.Close() }()
		err = question(dir)
	}
	return in.note(err)
}

// note records err if it is no answer about a directory, and returns it.
func (in *nameFinder) note(err error) error {
	if in.err == nil && (treeChanged(err) || sys.IsServerFault(err)) {
		in.err = err
	}
	return err
}
