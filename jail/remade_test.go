package jail_test

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

func TestRootThatIsMadeAgain(t *testing.T) {
	needMovableRoots(t)
	testRootThatIsMadeAgain(t, testenv.Dir(t))
}

func testRootThatIsMadeAgain(t *testing.T, top string) {
	b := jailed(t, treeAt(t, top, "build/", "proj/ro/out/", "other/f"),
		jail.Config{Writable: list("../build", "ro/out"), ReadOnly: list("ro", ".git"), Deny: list(".env")})
	for _, c := range []struct {
		root      string
		spellings []string
	}{
		{"build", list("../build/f", "$TOP/build/f", "$TOP/proj/../build/./f")},
		{"proj/ro/out", list("ro/out/f", "$TOP/proj/ro/out/f")},
		{"proj", list("f", "./f", "$TOP/proj/f", "$TOP/build/../proj/f")},
	} {
		b.writes(c.spellings[0], c.root+"/f")
		b.reads(c.spellings[0], "by "+c.spellings[0])
		require.NoError(t, os.RemoveAll(b.host(c.root)))
		for _, path := range c.spellings {
			assert.ErrorIs(t, b.put(path), containment.ErrBadRoot, path)
			assert.Equal(t, 500, containment.HTTPStatus(b.MkdirAll(b.path(path), 0o755)), path)
			assert.NotContains(t, errors.Unwrap(b.put(path)).Error(), top)
		}
		b.plant(c.root + "/")
		b.plant(c.root+"/f", c.root+"/.env")
		b.reads(c.spellings[0], c.root+"/f")
		for _, path := range c.spellings {
			b.writes(path, c.root+"/f")
			b.reads(path, "by "+path)
		}
		assert.NoError(t, b.rename("$TOP/"+c.root+"/f", "g"))
		b.refuses(containment.ErrIsRoot, unlinkOps, "$TOP/"+c.root)
		b.refuses(jail.ErrDenied, allOps, "$TOP/"+c.root+"/.env")
		b.refuses(jail.ErrReadOnly, changeOps, ".git/config", "ro/f")
		b.refuses(containment.ErrEscapes, allOps, "../other/f")
	}
}

func TestRootThatIsReplacedByALinkOrAFile(t *testing.T) {
	needMovableRoots(t)
	for _, replacement := range list("a/build -> ../secret", "a/build", "a -> secret", "a/") {
		b := newJail(t, jail.Config{Writable: list("../a/build")}, "a/build/", "secret/f", "secret/build/f")
		require.NoError(t, os.RemoveAll(b.host("a")))
		b.plant(replacement)
		b.refuses(containment.ErrBadRoot, allOps, "../a/build/f", "$TOP/a/build/f")
		b.refuses(containment.ErrEscapes, allOps, "../secret/f", "../secret/build/f")
	}

	b := newJail(t, jail.Config{Writable: list("../sib")}, "sib/f")
	require.NoError(t, os.Remove(b.host("proj")))
	b.plant("proj -> sib")
	assert.ErrorIs(t, b.read("f"), containment.ErrBadRoot, "a relative path must not start in another root")
}

func TestRootThatHasMoved(t *testing.T) {
	needMovableRoots(t)
	b := newJail(t, jail.Config{ReadOnly: list(".git")}, "proj/f", "proj/.git/")
	require.NoError(t, os.Rename(b.host("proj"), b.host("moved")))
	for _, path := range list("f", "$TOP/proj/f") {
		assert.ErrorIs(t, b.read(path), containment.ErrBadRoot)
	}
	b.plant("proj/g")
	b.reads("g", "proj/g")
	assert.ErrorIs(t, b.read("f"), fs.ErrNotExist)
	b.refuses(jail.ErrReadOnly, changeOps, ".git/config")

	if runtime.GOOS == "wasip1" {
		return // A WASI host may know an open directory by its path alone.
	}
	b.writes("$TOP/moved/f", "moved/f")
	b.refuses(jail.ErrReadOnly, changeOps, "$TOP/moved/.git/config")
}

func TestZeroJail(t *testing.T) {
	b := testJail{new(jail.Jail), t, tree(t, "proj/f")}
	b.refuses(fs.ErrClosed, allOps, "f", "$TOP/proj/f")
	roots, unmatched := b.Roots()
	assert.Empty(t, roots)
	assert.Empty(t, unmatched)
	assert.Empty(t, b.Relaxations())
	b.Warn(nil)
	assert.NoError(t, b.Close())
}
