//go:build !containment_portable

package confine_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

// checkRemovedBehind removes the empty directory dir, to which path goes on leading.
func checkRemovedBehind(t *testing.T, dir, path string) {
	t.Helper()
	assert.Equal(t, 404, containment.HTTPStatus(roottest.OpenRoot(t, path).Mkdir("missing/d", 0o755)))
	require.NoError(t, os.Remove(dir))
	if _, err := os.ReadDir(path); err == nil {
		t.Skip("needs a kernel that does not list a removed directory")
	}
	root := roottest.OpenRoot(t, path)
	assert.ErrorIs(t, root.Mkdir("d", 0o755), containment.ErrNoRoot)
	assert.ErrorIs(t, root.MkdirParents("d/f", 0o755), containment.ErrNoRoot)
	for _, name := range []string{"f", "d/f"} {
		assert.ErrorIs(t, root.Put(name, strings.NewReader("new"), 0o644), containment.ErrNoRoot, name)
	}
}

func TestARemovedWorkingDirectoryIsNoRoot(t *testing.T) {
	top := testenv.Tree(t, "store/")
	t.Chdir(top + "/store")
	checkRemovedBehind(t, top+"/store", ".")
}

// A container sees this when the host removes the directory of a volume.
func TestABindMountOfARemovedDirectoryIsNoRoot(t *testing.T) {
	top := testenv.Tree(t, "volume/", "store/")
	testenv.BindMount(t, top+"/volume", top+"/store")
	checkRemovedBehind(t, top+"/volume", top+"/store")
}
