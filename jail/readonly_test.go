package jail_test

import (
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

func TestReadOnlyInsideWritable(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		b := newJail(t, jail.Config{ReadOnly: list(".git", "a/b/lock")},
			"proj/.git/config", "proj/.git/hooks/", "proj/a/b/lock", "proj/a/b/other", "proj/a/c/lock", "proj/d/.git/config")
		b.reads(".git/config", "proj/.git/config")
		b.reads("a/b/lock", "proj/a/b/lock")
		b.refuses(jail.ErrReadOnly, changeOps, ".git", ".git/", ".git/config", ".git/hooks", ".git/hooks/new", ".git/new/deep", "d/../.git/config", "a/b/lock")
		b.refuses(jail.ErrReadOnly, unlinkOps, "a", "a/b", "a/b/")
		b.refuses(containment.ErrIsRoot, unlinkOps, ".git", "a/b/lock")
		for _, name := range list(".gitignore", "a/b/other", "a/b/lock2", "a/c/lock", "d/.git/config") {
			b.writes(name, "proj/"+name)
		}
		assert.NoError(t, b.MkdirAll("a/b", 0o755))
		assert.NoError(t, b.Rename("a/c", "a/e"))
		assert.NoError(t, b.RemoveAll("d"))
	})
}

func TestReadOnlyFileOutside(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list("~/.gitconfig", "~/later")}, "home/user/.gitconfig", "home/user/secret")
	b.reads("../home/user/.gitconfig", "home/user/.gitconfig")
	b.refuses(jail.ErrReadOnly, changeOps, "../home/user/.gitconfig", "../home/user/later/f")
	b.refuses(containment.ErrEscapes, allOps, "../home/user/secret", "../home/user")
	assert.ErrorIs(t, b.read("../home/user/later/f"), fs.ErrNotExist)
	b.plant("home/user/later/f")
	b.reads("../home/user/later/f", "home/user/later/f")
}

func TestReadOnlyThatDoesNotExist(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list(".git", "x/y/hooks", "class")}, "proj/src/y/hooks/f")
	check := func() {
		b.refuses(jail.ErrReadOnly, changeOps, ".git", ".git/config", ".GIT/config", ".g\u200cit/config", ".gıt", "x/y/hooks/a/b", "X/Y/Hooks", "x/y/hoo\u212as", "claß")
		b.refuses(jail.ErrReadOnly, unlinkOps, "x", "X", "x/y")
		assert.ErrorIs(t, b.Rename("src", "x"), jail.ErrReadOnly)
	}
	check()
	assert.ErrorIs(t, b.put("x"), jail.ErrReadOnly, "a file would take the root's place")
	require.NoError(t, b.MkdirAll("x/y/other", 0o755))
	b.writes("x/y/hooks2", "proj/x/y/hooks2")
	b.writes("src/y/hooks/f", "proj/src/y/hooks/f")
	check()
	b.plant("proj/.git/config", "proj/x/y/hooks/")
	b.reads(".git/config", "proj/.git/config")
	check()
}

func TestReadOnlyBelowAFile(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list(".git/hooks/pre-commit", "lock/")}, "proj/.git", "proj/lock")
	assert.ErrorIs(t, b.put(".git"), jail.ErrReadOnly)
	assert.ErrorIs(t, b.put("lock"), jail.ErrReadOnly)
	require.NoError(t, os.Remove(b.host("proj/.git")))
	b.plant("proj/.git/hooks/")
	b.refuses(jail.ErrReadOnly, changeOps, ".git/hooks/pre-commit")
	b.writes(".git/config", "proj/.git/config")
}

func TestReadOnlyInAnotherCase(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list(".git", "sub/Makefile", "é/ü", "../lib", "../later")},
		"proj/.git/config", "proj/sub/Makefile", "proj/é/ü", "lib/f")
	b.writes("é/ö", "proj/é/ö")
	if testenv.FoldsCase(t) {
		b.refuses(jail.ErrReadOnly, changeOps, ".GIT/config", "SUB/makefile", "É/Ü")
		b.refuses(jail.ErrReadOnly, unlinkOps, "SUB", "É")
		b.plant("later/f")
		b.reads("../LIB/F", "lib/f")
		b.reads("../LATER/f", "later/f")
		return
	}
	b.plant("proj/.GIT/", "LIB/f", "LATER/f")
	b.writes(".GIT/config", "proj/.GIT/config")
	b.writes("sub/makefile", "proj/sub/makefile")
	b.refuses(containment.ErrEscapes, allOps, "../LIB/f", "../LATER/f")

	// While the file is gone, the file system cannot say what would be its name.
	require.NoError(t, os.Remove(b.host("proj/é/ü")))
	b.refuses(jail.ErrReadOnly, changeOps, "é/u\u0308")
	b.writes("é/u", "proj/é/u")
}

func TestReadOnlyFileThatIsReplaced(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list("d/lock", "../etc/conf")}, "proj/d/lock", "etc/conf", "etc/secret")
	for _, entry := range list("proj/d/lock", "etc/conf") {
		b.plant(entry + ".new")
		require.NoError(t, os.Rename(b.host(entry+".new"), b.host(entry)))
		b.reads("$TOP/"+entry, entry+".new")
		b.refuses(jail.ErrReadOnly, changeOps, "$TOP/"+entry)
	}
	// These may get the numbers of the old files.
	b.plant("proj/fresh", "fresh")
	b.writes("fresh", "proj/fresh")
	b.refuses(containment.ErrEscapes, allOps, "../fresh", "../etc/secret")
}

func TestReadOnlyDirectoryThatIsRecreated(t *testing.T) {
	needMovableRoots(t)
	b := newJail(t, jail.Config{ReadOnly: list("a/b/ro", "../x/lib"), Writable: list("../sib")}, "proj/a/b/ro/f", "x/lib/f", "sib/")
	for _, entry := range list("proj/a", "x", "sib") {
		require.NoError(t, os.RemoveAll(b.host(entry)))
	}
	b.refuses(jail.ErrReadOnly, changeOps, "a/b/ro/f")
	for i := range 8 { // These would get the numbers that were freed.
		n := strconv.Itoa(i)
		b.plant("out"+n+"/lib/f", "proj/new"+n+"/ro/")
		b.refuses(containment.ErrEscapes, followOps, "../out"+n, "../out"+n+"/lib/f")
		b.writes("new"+n+"/ro/f", "proj/new"+n+"/ro/f")
	}
	b.plant("proj/a/b/ro/g", "x/lib/g", "sib/g")
	b.reads("$TOP/proj/a/b/ro/g", "proj/a/b/ro/g")
	b.reads("$TOP/x/lib/g", "x/lib/g")
	b.refuses(jail.ErrReadOnly, changeOps, "a/b/ro/g", "../x/lib/g")
	b.refuses(jail.ErrReadOnly, unlinkOps, "a", "a/b")
	b.writes("../sib/g", "sib/g")
}

func TestReadOnlyThatIsMoved(t *testing.T) {
	needMovableRoots(t)
	b := newJail(t, jail.Config{ReadOnly: list(".git", "d/lock")}, "proj/.git/config", "proj/d/lock", "proj/x/a", "proj/y/a")
	require.NoError(t, os.Rename(b.host("proj/.git"), b.host("proj/x/z")))
	require.NoError(t, os.Rename(b.host("proj/d"), b.host("proj/y/z")))
	b.refuses(jail.ErrReadOnly, changeOps, "x/z/config", ".git/config", "y/z/lock")
	b.refuses(jail.ErrReadOnly, unlinkOps[1:2], "x", "y")
	b.writes("y/z/other", "proj/y/z/other")
}

func TestRootReachedThroughALink(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list("conf", "l/cur/hooks", "left/../lock"), Writable: list("build")},
		"proj/real.conf", "proj/conf -> hop", "proj/hop -> real.conf", "store/hooks/f", "proj/l/cur -> $TOP/store",
		"scratch/", "proj/build -> ../scratch", "proj/other -> real.conf", "proj/left/", "proj/lock")
	b.reads("l/cur/hooks/f", "store/hooks/f")
	b.refuses(jail.ErrReadOnly, changeOps, "conf", "hop", "real.conf", "l/cur/hooks/f")
	b.refuses(jail.ErrReadOnly, unlinkOps, "l/cur", "l")
	if runtime.GOOS != "windows" && runtime.GOOS != "wasip1" { // There, "left/.." is collapsed as text.
		b.refuses(jail.ErrReadOnly, unlinkOps, "left")
	}
	b.refuses(containment.ErrIsRoot, unlinkOps, "build")
	b.writes("build/f", "scratch/f")
	assert.NoError(t, b.Remove("other"))

	// "sed -i" puts a file where the link was.
	require.NoError(t, os.Remove(b.host("proj/conf")))
	require.NoError(t, os.Remove(b.host("proj/l/cur")))
	b.plant("proj/conf", "proj/l/cur/hooks/f")
	b.refuses(jail.ErrReadOnly, changeOps, "conf", "l/cur/hooks/f")
	b.writes("l/cur/other", "proj/l/cur/other")
}

func TestLinkToARootGrantsNothingWhereItLies(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list("../links/lib")}, "lib/f", "links/lib -> ../lib")
	b.reads("../links/lib/f", "lib/f")
	require.NoError(t, os.Remove(b.host("links/lib")))
	b.plant("links/lib/f")
	b.refuses(containment.ErrEscapes, allOps, "../links/lib/f")
}

func TestRemoveAllIsAllOrNothing(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list("a/z/ro"), Deny: list(".env")},
		"proj/a/first", "proj/a/z/ro/f", "proj/b/first", "proj/b/z/deep/.ENV", "proj/c/first", "proj/c/z/deep/env")
	b.refuses(jail.ErrReadOnly, unlinkOps[1:2], "a", "a/z")
	b.refuses(jail.ErrDenied, unlinkOps[1:2], "b", "b/z/")
	assert.NoError(t, b.RemoveAll("c"))
	assert.NoDirExists(t, b.host("proj/c"))
	assert.NoError(t, b.RemoveAll("c"))
	assert.NoError(t, b.RemoveAll("c/z/deep"))
}

func TestRemoveAllFollowsNoLink(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list(".git"), Deny: list(".env")},
		"proj/.git/f", "proj/keep/.env", "proj/d/git -> ../.git", "proj/d/keep -> ../keep")
	assert.NoError(t, b.RemoveAll("d"))
	assert.NoDirExists(t, b.host("proj/d"))
	assert.FileExists(t, b.host("proj/.git/f"))
	assert.FileExists(t, b.host("proj/keep/.env"))
}

func TestRemoveAllOfWhatCannotBeListed(t *testing.T) {
	testenv.NeedPermissions(t)
	b := newJail(t, jail.Config{Deny: list(".env")}, "proj/d/first", "proj/d/z/.env")
	testenv.Chmod(t, b.host("proj/d/z"), 0o300)
	assert.ErrorIs(t, b.RemoveAll("d"), fs.ErrPermission)
	assert.FileExists(t, b.host("proj/d/first"))
}

func TestRemoveAllDepthLimit(t *testing.T) {
	needMovableRoots(t) // Those systems are too slow with such paths, too.
	if testing.Short() || testenv.FoldsCase(t) {
		t.Skip("needs time, and a file system that is quick with deep trees")
	}
	b := newJail(t, jail.Config{}, "proj/d/a")
	require.NoError(t, b.MkdirAll(strings.Repeat("d/", 1026), 0o755))
	assert.ErrorIs(t, b.RemoveAll("d"), syscall.ENAMETOOLONG)
	assert.FileExists(t, b.host("proj/d/a"))
	assert.NoError(t, b.RemoveAll("d/d"))
	assert.NoDirExists(t, b.host("proj/d/d"))
}

func TestParentsOfAMissingReadOnlyRootCanBeMade(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list("a/b/ro")})
	assert.ErrorIs(t, b.put("a"), jail.ErrReadOnly)
	assert.NoError(t, b.MkdirAll("a/b", 0o755))
	b.writes("a/b/f", "proj/a/b/f")
	assert.ErrorIs(t, b.MkdirAll("a/b/ro", 0o755), jail.ErrReadOnly)
}
