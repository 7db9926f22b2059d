package confine_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

// junctions returns a store with the junctions "out", "in" and "dangling", beside
// a junction "alias" to it. Unlike links, they need no privilege.
func junctions(t *testing.T) (top, store string) {
	top = testenv.Tree(t, "store/d/f", "store/spare", "outside/secret")
	for link, target := range map[string]string{
		`store\out`: "outside", `store\in`: `store\d`, `store\dangling`: `outside\new`, "alias": "store",
	} {
		link = filepath.Join(top, link)
		out, _ := exec.Command("cmd", "/c", "mklink", "/J", link, filepath.Join(top, target)).CombinedOutput()
		if _, err := os.Readlink(link); err != nil {
			require.True(t, testenv.Wine, "mklink: %s", out)
			t.Skip("needs junctions, which Wine does not make")
		}
	}
	store = filepath.Join(top, "store")
	require.Equal(t, "outside/secret", roottest.Content(t, store+`\out\secret`))
	return top, store
}

func TestJunctionsAreLinks(t *testing.T) {
	top, store := junctions(t)
	root := roottest.OpenRoot(t, store)
	for name, want := range map[string]string{
		`out`: "ErrEscapes", `out\secret`: "ErrEscapes", `OUT/new`: "ErrEscapes", `dangling\x`: "ErrEscapes",
		`in`: "ok", `in\f`: "ok", `in\new`: "ok", `out\..\d\f`: "ok",
	} {
		assert.Equal(t, want, roottest.Verdict(containment.Check(store, store+`\`+name)), name)
		assert.Equal(t, want, roottest.Verdict(containment.Check(top+`\alias`, store+`\`+name)), name)
		_, err := containment.Join(store, name)
		assert.Equal(t, want, roottest.Verdict(err), name)
		_, err = root.Resolve(name)
		assert.Equal(t, want, roottest.Verdict(err), name)
	}
	name, err := containment.Rel(store, top+`\alias\in\f`)
	assert.NoError(t, err)
	assert.Equal(t, `d\f`, name)
}

func TestRootAndJunctions(t *testing.T) {
	top, store := junctions(t)
	before := testenv.Snapshot(t, top+`\outside`)
	root := roottest.OpenRoot(t, store)
	for _, op := range roottest.Operations {
		for _, name := range []string{`out\secret`, `out\new`} {
			_, err := op.Do(root, name)
			assert.ErrorIs(t, err, containment.ErrEscapes, "%s(%q)", op.Name, name)
		}
	}
	assert.Equal(t, "store/d/f", roottest.Read(root, `in\f`))

	_, err := roottest.OpenRoot(t, store, containment.NoSymlinks()).ReadFile(`in\f`)
	assert.ErrorIs(t, err, containment.ErrSymlink)
	_, err = root.OpenChild("in")
	assert.ErrorIs(t, err, containment.ErrSymlink)

	require.NoError(t, root.RemoveAll("out"))
	assert.NoDirExists(t, store+`\out`)
	assert.Equal(t, before, testenv.Snapshot(t, top+`\outside`))
}
