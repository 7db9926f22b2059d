package containment_test

import (
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

func assertNoRoot(t *testing.T, err error, what string) {
	t.Helper()
	assert.ErrorIs(t, err, containment.ErrNoRoot, what)
	assert.ErrorIs(t, err, containment.ErrBadRoot, what)
	assert.NotErrorIs(t, err, fs.ErrNotExist, what)
	assert.False(t, os.IsNotExist(containment.OSError(err)), what)
	assert.Equal(t, 500, containment.HTTPStatus(err), what)
}

func TestAMissingBaseIsToldFromABrokenOne(t *testing.T) {
	top := testenv.Tree(t, "file")
	calls := func(base string) map[string]error {
		return map[string]error{
			"Check": containment.Check(base, base+"/f"), "Explain": containment.Explain(base, base+"/f").Err,
			"Join": errOf(containment.Join(base, "f")), "Rel": errOf(containment.Rel(base, base+"/f")),
			"OpenRoot": errOf(containment.OpenRoot(base)), "OpenInRoot": errOf(containment.OpenInRoot(base, "f")),
		}
	}
	for _, base := range []string{top + "/missing", top + "/missing/below"} {
		for call, err := range calls(base) {
			assertNoRoot(t, err, call)
		}
	}
	for _, base := range []string{"", "a\x00", top + "/file"} {
		for call, err := range calls(base) {
			assert.ErrorIs(t, err, containment.ErrBadRoot, call)
			assert.NotErrorIs(t, err, containment.ErrNoRoot, "%s in %q", call, base)
		}
	}
	assert.NotErrorIs(t, errOf(containment.OpenInRoot(top, "missing")), containment.ErrNoRoot)
}

// creations tries each way to create name.
func creations(root *containment.Root, name string) map[string]error {
	errs := map[string]error{
		"Create": errOf(root.Create(name)), "WriteFile": root.WriteFile(name, nil, 0o644),
		"Mkdir": root.Mkdir(name, 0o755), "Symlink": root.Symlink("target", name), "Link": root.Link("f", name),
		"CreatePending": errOf(root.CreatePending(name+"/d", 0o644)),
	}
	_, _, errs["CreateTemp"] = root.CreateTemp(name+"/d", "")
	for _, p := range roottest.Publishers {
		errs[p.Name] = p.Do(root, name, strings.NewReader("new"))
	}
	return errs
}

func needRemovableRoot(t *testing.T) {
	t.Helper()
	testenv.NeedUnix(t)  // Windows neither moves nor removes a directory that is open.
	testenv.NeedRaces(t) // The runtimes of wasm hold a path, and no directory.
}

func TestCreatingInARemovedRoot(t *testing.T) {
	needRemovableRoot(t)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		for _, remade := range []bool{false, true} {
			top := testenv.Tree(t, "store/f")
			parent := roottest.OpenRoot(t, top)
			roots := []*containment.Root{roottest.OpenRoot(t, top+"/store"), roottest.Opened(t)(parent.OpenChild("store"))}
			p := pending(t, roots[0], "")
			require.NoError(t, os.RemoveAll(top+"/store"))
			if remade {
				testenv.Build(t, top, "store/")
			}
			before := testenv.Snapshot(t, top)
			assertNoRoot(t, p.Commit("f"), "Commit")
			for _, root := range roots {
				for _, name := range []string{"new", "d/new"} {
					for call, err := range creations(root, name) {
						assertNoRoot(t, err, call+" of "+name)
					}
					assertNoRoot(t, root.MkdirAll(name, 0o755), "MkdirAll")
					assertNoRoot(t, root.MkdirParents(name+"/f", 0o755), "MkdirParents")
				}
				assert.ErrorIs(t, errOf(root.ReadFile("f")), fs.ErrNotExist, "a read does not look for the cause")
			}
			assert.Equal(t, before, testenv.Snapshot(t, top))
		}
	})
}

func TestAMissingParentIsNotAMissingRoot(t *testing.T) {
	needRemovableRoot(t)
	top := testenv.Tree(t, "store/f")
	root := roottest.OpenRoot(t, top+"/store")
	require.NoError(t, os.Chtimes(top+"/store", roottest.SomeTime, roottest.SomeTime))
	for call, err := range creations(root, "missing/new") {
		assert.Equal(t, 404, containment.HTTPStatus(err), "%s: %v", call, err)
	}
	fi, err := os.Stat(top + "/store")
	require.NoError(t, err)
	assert.True(t, fi.ModTime().Equal(roottest.SomeTime), "a root that is in place is not probed")

	require.NoError(t, os.Rename(top+"/store", top+"/moved"))
	for call, err := range creations(root, "missing/new") {
		assert.Equal(t, 404, containment.HTTPStatus(err), "%s after a move: %v", call, err)
	}
	assert.Len(t, testenv.Snapshot(t, top+"/moved"), 1)
}

func TestADirectoryThatIsRemovedDuringAPut(t *testing.T) {
	needRemovableRoot(t)
	for _, p := range roottest.Publishers {
		top := testenv.Tree(t, "store/d/")
		root := roottest.OpenRoot(t, top+"/store")
		removing := func(dir string, result error) io.Reader {
			return halfThen(func() error { require.NoError(t, os.RemoveAll(dir)); return result })
		}
		err := p.Do(root, "d/f", removing(top+"/store/d", io.EOF))
		assert.Equal(t, 500, containment.HTTPStatus(err), "%s: %v", p.Name, err)
		assert.NotErrorIs(t, err, containment.ErrNoRoot, p.Name)
		assertNoRoot(t, p.Do(root, "f", removing(top+"/store", io.EOF)), p.Name)
	}

	top := testenv.Tree(t, "store/")
	err := roottest.OpenRoot(t, top+"/store").Put("f", halfThen(func() error {
		require.NoError(t, os.RemoveAll(top+"/store"))
		return fs.ErrNotExist
	}), 0o644)
	assert.ErrorIs(t, err, fs.ErrNotExist, "an error of the source keeps its identity")
}

// Put looks for a missing directory twice, which must not happen for an error of its source.
func TestPutReadsItsSourceOnce(t *testing.T) {
	calls := 0
	err := roottest.OpenRoot(t, testenv.Dir(t)).PutFunc("f", 0o644, func(io.Writer) error {
		calls++
		return fs.ErrNotExist
	})
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.Equal(t, 1, calls)
}
