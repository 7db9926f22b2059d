package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/corpus"
	"github.com/containment/containment/internal/fixture"
)

// A user takes an untrusted name under base. It returns the path that a program
// would then be using, or refuses.
type user func(base, name string) (path string, err error)

var users = []struct {
	label string
	use   user
}{
	{"`containment.Join`", containment.Join},
	{"`containment.Root`", throughRoot(func(dir string) (root, error) { return containment.OpenRoot(dir) })},
	{"`os.Root`", throughRoot(func(dir string) (root, error) { return os.OpenRoot(dir) })},
	{"`SecureJoin`", securejoin.SecureJoin},
	{"`filepath.Join`", joinIf(func(_, _ string) bool { return true })},
	{"`filepath.Join`, then a prefix with a separator", joinIf(func(base, name string) bool { return under(base, filepath.Join(base, name)) })},
	{"`filepath.IsLocal`, then `Join`", joinIf(func(_, name string) bool { return filepath.IsLocal(name) })},
}

func joinIf(accepts func(base, name string) bool) user {
	return func(base, name string) (string, error) {
		if !accepts(base, name) {
			return "", fs.ErrPermission
		}
		return filepath.Join(base, name), nil
	}
}

type root interface {
	Stat(name string) (fs.FileInfo, error)
	Close() error
}

// throughRoot asks a root for the file. That it does not exist counts as
// acceptance only if the OS, too, would be creating a file there.
func throughRoot(open func(dir string) (root, error)) user {
	return func(base, name string) (string, error) {
		r, err := open(base)
		if err != nil {
			return "", err
		}
		defer func() { _ = r.Close() }()
		fi, err := r.Stat(name)
		if errors.Is(err, fs.ErrNotExist) {
			return containment.Resolve(base + "/" + name)
		}
		if err != nil {
			return "", err
		}
		return locate(filepath.Dir(base), fi)
	}
}

// locate finds a file below top by its identity.
func locate(top string, want fs.FileInfo) (found string, err error) {
	err = filepath.Walk(top, func(path string, fi fs.FileInfo, err error) error {
		if err == nil && os.SameFile(fi, want) {
			found = path
		}
		return err
	})
	return found, err
}

// tally holds the names that a user did not treat as containment.Join does.
type tally struct{ outside, root, refused, other []string }

func score(all corpus.Corpus, use user) (n tally, err error) {
	temp, err := os.MkdirTemp("", "score")
	if err != nil {
		return n, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(temp)) }()
	top, err := containment.Resolve(temp)
	if err == nil {
		err = fixture.Build(top, all.Tree...)
	}
	if err != nil {
		return n, err
	}
	base := filepath.Join(top, "store")
	for _, c := range all.Join {
		name := fixture.Expand(c.Name, top)
		path, refusal := use(base, name)
		lands, err := containment.Rel(base, path)
		named, _ := containment.Rel(base, base+"/"+name)
		switch valid := c.Want == corpus.OK; {
		case refusal != nil && valid:
			n.refused = append(n.refused, c.Name)
		case refusal != nil:
		case errors.Is(err, containment.ErrEscapes):
			n.outside = append(n.outside, c.Name)
		case lands == ".":
			n.root = append(n.root, c.Name)
		case valid && lands != named:
			n.other = append(n.other, c.Name)
		}
	}
	return n, nil
}
