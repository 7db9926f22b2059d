package jail_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// A testJail is a tree with a jail on its directory "proj". $TOP stands for the top of
// the tree, in paths and in the configuration, and HOME is its "home/user".
type testJail struct {
	*jail.Jail
	t   *testing.T
	top string
}

func tree(t *testing.T, entries ...string) string {
	t.Helper()
	return treeAt(t, testenv.Dir(t), entries...)
}

// treeAt is tree in a directory that exists, such as one on a mount.
func treeAt(t *testing.T, top string, entries ...string) string {
	t.Helper()
	testenv.Build(t, top, append([]string{"proj/", "home/user/"}, entries...)...)
	t.Setenv("TOP", top)
	t.Setenv("HOME", filepath.Join(top, "home", "user"))
	return top
}

func newJail(t *testing.T, c jail.Config, entries ...string) testJail {
	t.Helper()
	return jailed(t, tree(t, entries...), c)
}

func jailed(t *testing.T, top string, c jail.Config) testJail {
	t.Helper()
	if c.Root == "" {
		c.Root = "$TOP/proj"
	}
	j, err := jail.New(c)
	require.NoError(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return testJail{j, t, top}
}

func (b testJail) path(path string) string { return filepath.FromSlash(fixture.Expand(path, b.top)) }

// host returns the path of an entry of the tree.
func (b testJail) host(entry string) string { return filepath.Join(b.top, entry) }

// plant changes the tree as another process would.
func (b testJail) plant(entries ...string) {
	b.t.Helper()
	testenv.Must(b.t, fixture.Build(b.top, entries...))
}

func (b testJail) put(path string) error { return b.Put(b.path(path), strings.NewReader("new"), 0o644) }

func (b testJail) read(path string) error {
	_, err := b.ReadFile(b.path(path))
	return err
}

func (b testJail) rename(from, to string) error { return b.Rename(b.path(from), b.path(to)) }

// reads asserts that path leads to a file that the tree was built with.
func (b testJail) reads(path, entry string) {
	b.t.Helper()
	data, err := b.ReadFile(b.path(path))
	assert.NoError(b.t, err, path)
	assert.Equal(b.t, entry, string(data), path)
}

// writes asserts that a write to path lands on entry.
func (b testJail) writes(path, entry string) {
	b.t.Helper()
	assert.NoError(b.t, b.Put(b.path(path), strings.NewReader("by "+path), 0o644), path)
	data, _ := os.ReadFile(b.host(entry))
	assert.Equal(b.t, "by "+path, string(data), path)
}

// refuses asserts that each op fails on each path with want, and changes nothing.
func (b testJail) refuses(want error, ops []op, paths ...string) {
	b.t.Helper()
	b.plant("proj/spare")
	before := testenv.Snapshot(b.t, b.top)
	for _, path := range paths {
		for _, o := range ops {
			assert.ErrorIs(b.t, o.do(b.Jail, b.path(path)), want, "%s %s", o.name, path)
		}
		require.Equal(b.t, before, testenv.Snapshot(b.t, b.top), path)
	}
}

// needMovableRoots skips a test that moves or deletes an open directory.
func needMovableRoots(t *testing.T) {
	t.Helper()
	if runtime.GOOS == "windows" || runtime.GOOS == "js" {
		t.Skip("needs a directory that stays open while it is moved or deleted")
	}
}

type op struct {
	name string
	do   func(j *jail.Jail, path string) error
}

func opening(name string, flag int) op {
	return op{name, func(j *jail.Jail, path string) error {
		f, err := j.OpenFile(path, flag, 0o644)
		if err == nil {
			err = f.Close()
		}
		return err
	}}
}

func failure[T comparable](_ T, err error) error { return err }

func sliceFailure[T comparable](_ []T, err error) error { return err }

// The operations, by whether they follow a final link and by the access needed.
var (
	readOps = []op{
		opening("Open", os.O_RDONLY),
		opening("O_SYNC", os.O_RDONLY|os.O_SYNC),
		{"ReadFile", func(j *jail.Jail, p string) error { return sliceFailure(j.ReadFile(p)) }},
		{"Stat", func(j *jail.Jail, p string) error { return failure(j.Stat(p)) }},
		{"ReadDir", func(j *jail.Jail, p string) error { return sliceFailure(j.ReadDir(p)) }},
		{"FS", func(j *jail.Jail, p string) error { return failure(j.FS(p)) }},
		{"Resolve Read", func(j *jail.Jail, p string) error { return failure(j.Resolve(p, jail.Read)) }},
	}
	writeOps = []op{
		opening("O_WRONLY", os.O_WRONLY),
		opening("O_RDWR", os.O_RDWR),
		opening("O_TRUNC", os.O_RDONLY|os.O_TRUNC),
		opening("O_CREATE", os.O_RDONLY|os.O_CREATE),
		opening("O_APPEND", os.O_RDONLY|os.O_APPEND),
		{"Put", func(j *jail.Jail, p string) error { return j.Put(p, strings.NewReader("new"), 0o644) }},
		{"MkdirAll", func(j *jail.Jail, p string) error { return j.MkdirAll(p, 0o755) }},
		{"PutFunc", func(j *jail.Jail, p string) error { return j.PutFunc(p, 0o644, func(io.Writer) error { return nil }) }},
		{"Resolve Write", func(j *jail.Jail, p string) error { return failure(j.Resolve(p, jail.Write)) }},
		{"MkdirParents", func(j *jail.Jail, p string) error { return j.MkdirParents(p, 0o755) }},
	}
	unlinkOps = []op{
		{"Remove", (*jail.Jail).Remove},
		{"RemoveAll", (*jail.Jail).RemoveAll},
		{"Rename from", func(j *jail.Jail, p string) error { return j.Rename(p, "moved") }},
		{"RenameNew from", func(j *jail.Jail, p string) error { return j.RenameNew(p, "moved") }},
		{"RenameNew to", func(j *jail.Jail, p string) error { return j.RenameNew("spare", p) }},
		{"Rename to", func(j *jail.Jail, p string) error { return j.Rename("spare", p) }},
	}
	lstatOps = []op{
		{"Lstat", func(j *jail.Jail, p string) error { return failure(j.Lstat(p)) }},
		{"WalkDir", func(j *jail.Jail, p string) error {
			return j.WalkDir(p, func(_ string, _ fs.DirEntry, err error) error { return err })
		}},
	}

	followOps = join(readOps, writeOps)
	changeOps = join(writeOps, unlinkOps, []op{opening("O_EXCL", os.O_WRONLY|os.O_CREATE|os.O_EXCL)})
	allOps    = join(readOps, lstatOps, changeOps)
)

func join(lists ...[]op) (all []op) {
	for _, list := range lists {
		all = append(all, list...)
	}
	return all
}

func list(items ...string) []string { return items }

func names(entries []fs.DirEntry) (all []string) {
	for _, e := range entries {
		all = append(all, e.Name())
	}
	return all
}
