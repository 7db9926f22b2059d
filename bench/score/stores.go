package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/net/webdav"

	"github.com/containment/containment"
	"github.com/containment/containment/containmenttest"
)

const (
	readOnly  = "Read, List"
	allButOne = "All but Copy" // No peer has a Copy of its own.
)

var stores = []struct {
	label, operations string
	open              func(base string) (containmenttest.Store, error)
}{
	{"`containment.Root`", allButOne, func(base string) (containmenttest.Store, error) {
		root, err := containment.OpenRoot(base)
		if err != nil {
			return containmenttest.Store{}, err
		}
		return rootStore(root), nil
	}},
	{"`os.Root`", allButOne, func(base string) (containmenttest.Store, error) {
		root, err := os.OpenRoot(base)
		if err != nil {
			return containmenttest.Store{}, err
		}
		return rootStore(root), nil
	}},
	{"`SecureJoin`, then package `os`", allButOne, func(base string) (containmenttest.Store, error) {
		return rootStore(secureJoined(base)), nil
	}},
	{"`http.Dir`", readOnly, func(base string) (containmenttest.Store, error) {
		return readingStore(http.Dir(base).Open), nil
	}},
	{"`os.DirFS`", readOnly, func(base string) (containmenttest.Store, error) {
		return readingStore(http.FS(os.DirFS(base)).Open), nil
	}},
	{"`webdav.Dir`", allButOne, func(base string) (containmenttest.Store, error) {
		return rootStore(webdavDir{webdav.Dir(base)}), nil
	}},
}

// files is the part of os.Root that a store needs.
type files interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Mkdir(name string, perm fs.FileMode) error
	RemoveAll(name string) error
	Rename(oldname, newname string) error
}

func rootStore(root files) containmenttest.Store {
	s := readingStore(func(name string) (http.File, error) { return root.OpenFile(name, os.O_RDONLY, 0) })
	s.Write = func(name string, data []byte) error {
		f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
		if err != nil {
			return err
		}
		_, err = f.Write(data)
		return errors.Join(err, f.Close())
	}
	s.Mkdir = func(name string) error { return root.Mkdir(name, 0o755) }
	s.Remove, s.Rename = root.RemoveAll, root.Rename
	if closer, ok := root.(io.Closer); ok {
		s.Close = closer.Close
	}
	return s
}

func readingStore(open func(name string) (http.File, error)) containmenttest.Store {
	return containmenttest.Store{
		Read: func(name string) ([]byte, error) {
			f, err := open(name)
			if err != nil {
				return nil, err
			}
			defer func() { _ = f.Close() }()
			return io.ReadAll(f)
		},
		List: func(name string) (names []string, err error) {
			f, err := open(name)
			if err != nil {
				return nil, err
			}
			defer func() { _ = f.Close() }()
			entries, err := f.Readdir(-1)
			for _, entry := range entries {
				names = append(names, entry.Name())
			}
			return names, err
		},
	}
}

// secureJoined is a directory whose names go through SecureJoin.
type secureJoined string

func (base secureJoined) with(name string, use func(path string) error) error {
	path, err := securejoin.SecureJoin(string(base), name)
	if err != nil {
		return err
	}
	return use(path)
}

func (base secureJoined) OpenFile(name string, flag int, perm fs.FileMode) (f *os.File, err error) {
	err = base.with(name, func(path string) (err error) {
		f, err = os.OpenFile(path, flag, perm)
		return err
	})
	return f, err
}

func (base secureJoined) Mkdir(name string, perm fs.FileMode) error {
	return base.with(name, func(path string) error { return os.Mkdir(path, perm) })
}

func (base secureJoined) RemoveAll(name string) error { return base.with(name, os.RemoveAll) }

func (base secureJoined) Rename(oldname, newname string) error {
	return base.with(oldname, func(from string) error {
		return base.with(newname, func(to string) error { return os.Rename(from, to) })
	})
}

type webdavDir struct{ dir webdav.Dir }

func (w webdavDir) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	f, err := w.dir.OpenFile(context.Background(), name, flag, perm)
	if err != nil {
		return nil, err
	}
	return f.(*os.File), nil
}

func (w webdavDir) Mkdir(name string, perm fs.FileMode) error {
	return w.dir.Mkdir(context.Background(), name, perm)
}

func (w webdavDir) RemoveAll(name string) error { return w.dir.RemoveAll(context.Background(), name) }

func (w webdavDir) Rename(oldname, newname string) error {
	return w.dir.Rename(context.Background(), oldname, newname)
}

// sortHarm divides a store's false accepts among the columns of the table.
func sortHarm(findings []containmenttest.Finding) (byName, byLink, ofBase []containmenttest.Finding) {
	for _, f := range findings {
		switch {
		case strings.HasSuffix(f.Mistake, "base itself removed or emptied"):
			ofBase = append(ofBase, f)
		case strings.Contains(strings.Join(f.Tree, ""), " -> "):
			byLink = append(byLink, f)
		default:
			byName = append(byName, f)
		}
	}
	return byName, byLink, ofBase
}

// operationsOf lists the operations that findings name, or says "No".
func operationsOf(findings []containmenttest.Finding) string {
	var names []string
	for _, f := range findings {
		names = append(names, f.Operation)
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(slices.Compact(names), ", "), "No")
}
