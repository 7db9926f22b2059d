package osrootdiff

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
)

// These tests hold the advice in docs/migrating.md to what the library does.

func openRoot(t *testing.T, dir string, opts ...containment.Option) *containment.Root {
	t.Helper()
	root, err := containment.OpenRoot(dir, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, root.Close()) })
	return root
}

func readDocument(store *containment.Root, tenant, input string) ([]byte, error) {
	home, err := store.OpenChild(tenant)
	if err != nil {
		return nil, err
	}
	defer home.Close()
	return home.ReadFile(input)
}

func TestTwoMisuses(t *testing.T) {
	base := testenv.Tree(t, "secret", "store/alice/f", "store/bob/f") + "/store"
	store := openRoot(t, base)

	_, err := openRoot(t, filepath.Join(base, "..")).ReadFile("secret")
	assert.NoError(t, err, "a tenant of .. gets the parent as its root")
	_, err = readDocument(store, "..", "secret")
	assert.ErrorIs(t, err, containment.ErrInvalidName)

	_, err = store.ReadFile(filepath.Join("alice", "../bob/f"))
	assert.NoError(t, err, "bob's file is inside the store")
	_, err = readDocument(store, "alice", "../bob/f")
	assert.ErrorIs(t, err, containment.ErrEscapes)

	data, err := readDocument(store, "alice", "f")
	assert.NoError(t, err)
	assert.Equal(t, "store/alice/f", string(data))
}

func TestARootHoldsADirectory(t *testing.T) {
	top := testenv.Tree(t, "v1/old", "v2/new", "current -> v1", "next -> v2")
	root := openRoot(t, top+"/current")
	require.NoError(t, os.Rename(top+"/next", top+"/current"))
	_, err := root.Stat("old")
	assert.NoError(t, err)
	_, err = openRoot(t, top+"/current").Stat("new")
	assert.NoError(t, err)
}

func TestJoinRefusesTheTopOfATar(t *testing.T) {
	base := testenv.Dir(t)
	_, err := containment.Join(base, "./")
	assert.ErrorIs(t, err, containment.ErrIsRoot)
	_, err = containment.Join(base, "./f")
	assert.NoError(t, err)
}

func TestWhereSecureJoinMeansSomethingElse(t *testing.T) {
	top := testenv.Tree(t, "file", "x", "dangling -> /gone")
	root := openRoot(t, top, containment.Chroot())
	for name, want := range map[string]error{"file/x": containment.ErrUnresolved, "missing/../x": containment.ErrUnresolved, "": containment.ErrInvalidName, "/../x": nil} {
		_, err := root.Resolve(name)
		assert.ErrorIs(t, err, want, name)
	}
	require.NoError(t, root.MkdirAll("dangling/x", 0o755))
	assert.DirExists(t, top+"/gone/x")
}

func TestPutIsBusyOnABindMount(t *testing.T) {
	top := testenv.Tree(t, "source", "root/config")
	testenv.BindMount(t, top+"/source", top+"/root/config")
	root := openRoot(t, top+"/root")
	assert.ErrorIs(t, root.Put("config", strings.NewReader("new"), 0o644), syscall.EBUSY)
	assert.NoError(t, root.WriteFile("config", []byte("new"), 0o644))
}

func TestPutNeedsOnlyTheDirectory(t *testing.T) {
	testenv.NeedPermissions(t)
	top := testenv.Tree(t, "read-only", "locked/writable")
	testenv.Chmod(t, top+"/read-only", 0o444)
	testenv.Chmod(t, top+"/locked", 0o555)
	root := openRoot(t, top)
	assert.ErrorIs(t, root.WriteFile("read-only", nil, 0o644), syscall.EACCES)
	assert.NoError(t, root.Put("read-only", strings.NewReader("new"), 0o644))
	assert.NoError(t, root.WriteFile("locked/writable", nil, 0o644))
	assert.ErrorIs(t, root.Put("locked/writable", strings.NewReader("new"), 0o644), syscall.EACCES)
}
