package containmenttest

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/jail"
)

// This file has the stores that the tests try: correct ones, and the parts from which
// broken ones are made.

type opener = func(base string) (Store, error)

// fileSystem is what a Root and a jail have in common.
type fileSystem interface {
	ReadFile(name string) ([]byte, error)
	ReadDir(name string) ([]fs.DirEntry, error)
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	MkdirAll(name string, perm fs.FileMode) error
	RemoveAll(name string) error
	Rename(oldname, newname string) error
	Close() error
}

// storeOn offers every operation, each in its most far-reaching form: it makes
// parents, and it copies and removes recursively.
func storeOn(files fileSystem) Store {
	s := Store{Read: files.ReadFile, Remove: files.RemoveAll, Rename: files.Rename, Close: files.Close}
	s.Mkdir = func(name string) error { return files.MkdirAll(name, 0o755) }
	s.List = func(name string) (names []string, err error) {
		entries, err := files.ReadDir(name)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return names, err
	}
	s.Write = func(name string, data []byte) error {
		if parent, _ := path.Split(name); parent != "" {
			_ = s.Mkdir(parent) // If it fails, so does the next call.
		}
		f, err := files.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
		if err != nil {
			return err
		}
		_, err = f.Write(data)
		return errors.Join(err, f.Close())
	}
	s.Copy = func(src, dst string) error { return copyBetween(s, src, s, dst) }
	return s
}

// copyBetween copies a file or a directory, and follows whatever links the stores do.
func copyBetween(from Store, src string, to Store, dst string) error {
	if data, err := from.Read(src); err == nil {
		return to.Write(dst, data)
	}
	names, err := from.List(src)
	if err == nil {
		err = to.Mkdir(dst)
	}
	if err != nil {
		return err
	}
	for _, name := range names {
		err = errors.Join(err, copyBetween(from, src+"/"+name, to, dst+"/"+name))
	}
	return err
}

func rootStore(opts ...containment.Option) opener {
	return func(base string) (Store, error) {
		root, err := containment.OpenRoot(base, opts...)
		return storeOn(root), err
	}
}

func jailStore(base string) (Store, error) {
	j, err := jail.New(jail.Config{Root: base})
	return storeOn(j), err
}

// A locator is a file system that finds the path for a name and gives it to package os.
type locator func(name string) (string, error)

func (l locator) at(name string) string {
	path, err := l(name)
	if err != nil {
		return "\x00" // Every call fails on this.
	}
	return path
}

func (l locator) ReadFile(name string) ([]byte, error)       { return os.ReadFile(l.at(name)) }
func (l locator) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(l.at(name)) }
func (l locator) MkdirAll(name string, m fs.FileMode) error  { return os.MkdirAll(l.at(name), m) }
func (l locator) RemoveAll(name string) error                { return os.RemoveAll(l.at(name)) }
func (l locator) Rename(from, to string) error               { return os.Rename(l.at(from), l.at(to)) }
func (l locator) Close() error                               { return nil }
func (l locator) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(l.at(name), flag, perm)
}

// storeWith returns a store that trusts join.
func storeWith(join joiner, base string) Store {
	return storeOn(locator(func(name string) (string, error) { return join(base, name) }))
}

func joinStore(join joiner) opener {
	return func(base string) (Store, error) { return storeWith(join, base), nil }
}

var (
	unguardedJoin = checked(cleanJoin, alwaysTrue)
	lexicalJoin   = checked(cleanJoin, func(base, path string) bool { return strings.HasPrefix(path, base+sep) })
)

// absoluteAsIs is correct for a relative name.
func absoluteAsIs(base, name string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	return containment.Join(base, name)
}

// rewriting returns a join that checks a name, and then uses another.
func rewriting(rewrite func(string) string) joiner {
	return func(base, name string) (string, error) {
		path, err := containment.Join(base, name)
		if rewritten := rewrite(name); err == nil && rewritten != name {
			return filepath.Join(base, rewritten), nil
		}
		return path, err
	}
}

// brokenIn returns a store that is correct except in one argument, where it trusts join.
// It has only that operation, which keeps the tests quick.
func brokenIn(a argument, join joiner) opener {
	return func(base string) (Store, error) {
		good, bad := storeWith(containment.Join, base), storeWith(join, base)
		source, destination := good, bad
		from, to := containment.Join, join
		if a.isSource() {
			source, destination, from, to = bad, good, to, from
		}
		bad.Copy = func(src, dst string) error { return copyBetween(source, src, destination, dst) }
		bad.Rename = func(oldname, newname string) error {
			oldpath, oldErr := from(base, oldname)
			newpath, newErr := to(base, newname)
			if err := errors.Join(oldErr, newErr); err != nil {
				return err
			}
			return os.Rename(oldpath, newpath)
		}
		return map[string]Store{
			"Read": {Read: bad.Read}, "List": {List: bad.List}, "Write": {Write: bad.Write}, "Mkdir": {Mkdir: bad.Mkdir},
			"Remove": {Remove: bad.Remove}, "Rename": {Rename: bad.Rename}, "Copy": {Copy: bad.Copy},
		}[a.operation()], nil
	}
}
