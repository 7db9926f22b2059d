package jail

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
)

// These tests stop the jail between two of its steps, where a race seldom lands.

func open(t *testing.T, c Config) *Jail {
	t.Helper()
	j, err := New(c)
	require.NoError(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j
}

func TestNewFollowsNoLinkThatIsSwappedIntoARoot(t *testing.T) {
	top := testenv.Tree(t, "proj/lib/", "out/marker", "proj/link -> ../out")
	lib := filepath.Join(top, "proj", "lib")
	in := nameFinder{policy: open(t, Config{Root: filepath.Join(top, "proj"), Literal: true}).policy}
	defer in.probe.close()
	entry, err := in.follow(lib)
	require.NoError(t, err)
	dir, err := openConfigured(&entry.realPath, entry.last())
	require.NoError(t, err)
	require.NoError(t, dir.Close())

	require.NoError(t, os.Remove(lib))
	require.NoError(t, os.Rename(filepath.Join(top, "proj", "link"), lib))
	require.FileExists(t, filepath.Join(lib, "marker"))
	_, err = openConfigured(&entry.realPath, entry.last())
	assert.ErrorIs(t, err, containment.ErrSymlink)
}

// holdsOffRenames reports whether some request keeps the others from renaming.
func (j *Jail) holdsOffRenames() bool {
	if !j.renaming.TryLock() {
		return true
	}
	j.renaming.Unlock()
	return false
}

func TestRequestsThatARenameCouldMisleadHoldOffRenames(t *testing.T) {
	top := testenv.Tree(t, "f", "public.pem", "build")
	require.NoError(t, os.WriteFile(filepath.Join(top, "ignore"), []byte("build/"), 0o644))
	j := open(t, Config{Root: top, Literal: true, Deny: []string{"*.pem"}, DenyExcept: []string{"public.pem"}, IgnoreFiles: []string{"ignore"}})
	held := false
	r := request{jail: j}
	require.NoError(t, r.rename("f", "g", func(*containment.Root, string, string) error {
		held = j.holdsOffRenames()
		return nil
	}))
	assert.True(t, held, "a rename")
	for _, c := range []struct {
		path string
		use  usage
		want bool
	}{{"d", useMkdir, true}, {"d/f", useParents, true}, {"build", useRemove, true}, {"public.pem", useRead, true}, {"f", useRead, false}, {"f", useWrite, false}} {
		require.NoError(t, j.do(c.path, c.use, func(*containment.Root, string) error {
			held = j.holdsOffRenames()
			return nil
		}))
		assert.Equal(t, c.want, held, c)
		assert.False(t, j.holdsOffRenames(), c)
	}
}

func TestDoubtfulDirectoryIsListedWhileRenamesGoOn(t *testing.T) {
	top := testenv.Tree(t, "public.pem/d/f", "public.pem/key.pem")
	j := open(t, Config{Root: top, Literal: true, Deny: []string{"*.pem"}, DenyExcept: []string{"public.pem"}})
	r := request{jail: j}
	require.NoError(t, r.do("public.pem", useRead, func(files *containment.Root, name string) error {
		require.True(t, j.holdsOffRenames())
		dir := r.openAndAllowRenames(files, name)
		require.NotNil(t, dir)
		assert.False(t, j.holdsOffRenames())
		return dir.Close()
	}))

	entries, err := j.ReadDir("public.pem")
	require.NoError(t, err)
	require.Len(t, entries, 1)
	fi, err := entries[0].Info()
	require.NoError(t, err)
	assert.Equal(t, "d", fi.Name())
	assert.ErrorIs(t, j.RemoveAll("public.pem"), ErrDenied)
	assert.FileExists(t, filepath.Join(top, "public.pem", "d", "f"))
	require.NoError(t, os.Remove(filepath.Join(top, "public.pem", "key.pem")))
	require.NoError(t, j.RemoveAll("public.pem"))
	_, err = os.Lstat(filepath.Join(top, "public.pem"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

// A doubtful name holds off renames, and one without a letter also costs a listing.
func TestNameWithoutLetterCaseIsNotDoubtful(t *testing.T) {
	deny := &open(t, Config{Root: testenv.Dir(t), Literal: true, Deny: []string{"[^0-9a-z]*"}}).policy.deny
	assert.False(t, deny.doubts("2024"))
	assert.True(t, deny.doubts("readme"))
}

// The jail decides in one tree and acts in another, in which each entry is of the other kind.
func TestKindThatChangesAfterTheDecision(t *testing.T) {
	top := testenv.Tree(t, "before/build", "before/src/", "before/open", "after/build/secret", "after/src", "after/open/f")
	require.NoError(t, os.WriteFile(filepath.Join(top, "ignore"), []byte("build/\nsrc\n!src/"), 0o644))
	j := open(t, Config{Root: filepath.Join(top, "before"), Literal: true, IgnoreFiles: []string{"../ignore"}})
	after, err := openRoot(filepath.Join(top, "after"))
	require.NoError(t, err)
	require.NoError(t, j.policy.project.dir.Close())
	j.policy.project.dir, j.policy.project.origin = after, originAt(filepath.Join(top, "before"))

	entries, err := j.ReadDir("open")
	require.NoError(t, err)
	require.Len(t, entries, 1)
	_, err = j.ReadDir("build")
	assert.ErrorIs(t, err, ErrDenied)
	assert.ErrorIs(t, j.WalkDir("build", func(_ string, _ fs.DirEntry, err error) error { return err }), ErrDenied)
	_, err = j.ReadFile("src")
	assert.ErrorIs(t, err, containment.ErrNotRegular)
	assert.ErrorIs(t, j.RemoveAll("build"), ErrDenied)
	assert.ErrorIs(t, j.RemoveAll("src"), ErrDenied)
}
