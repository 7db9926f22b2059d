package jail_test

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// colliding returns a tree in which the named directories have one inode number,
// and each holds a file "f".
func colliding(t *testing.T, dirs ...string) string {
	top := testenv.OnMount(t, testenv.RepeatedInodes)
	for _, dir := range dirs {
		testenv.CollidingDirs(t, top, dir)
		testenv.Build(t, top, dir+"/f")
	}
	return treeAt(t, top)
}

func TestRepeatedInodeNumbersOnMount(t *testing.T) {
	top := colliding(t, "proj", "bob", "sib", "lib", "home/user", "proj/ro", "proj/sub")
	b := jailed(t, top, jail.Config{Writable: list("../sib"), ReadOnly: list("../lib", "ro", "lock")})
	b.plant("proj/to-bob -> ../bob", "alias -> proj", "proj/probe -> ../bob/../proj/f", "bob/lock", "proj/tree/")
	b.reachable("../bob/f", "probe")
	b.refuses(containment.ErrEscapes, allOps, "$TOP/bob/f", "../bob/f", "to-bob/f", "../bob/lock", "../bob/../proj/f")
	b.refuses(containment.ErrEscapes, followOps, "probe")
	b.refuses(jail.ErrReadOnly, changeOps, "ro/f", "../lib/f", "lock")
	for _, dir := range list("proj", "sib", "lib", "proj/ro", "proj/sub") {
		b.reads("$TOP/"+dir+"/f", dir+"/f")
	}
	for _, entry := range list("sib/f", "proj/sub/f", "proj/sub/lock", "sib/lock") {
		b.writes("$TOP/"+entry, entry)
	}
	b.reads("$TOP/alias/f", "proj/f")
	assert.Equal(t, list("Writable write $TOP/sib", "ReadOnly read $TOP/lib"), b.relaxed())
	assert.Equal(t, "a root outside the project", b.Relaxations()[0].Detail)

	assert.ErrorIs(t, b.rename("f", "../sib/g"), unix.EXDEV)
	assert.NoFileExists(t, b.host("proj/g"))
	assert.NoError(t, b.RemoveAll("sub"))
	assert.NoDirExists(t, b.host("proj/sub"))
}

func TestInstructionsWithRepeatedInodeNumbersOnMount(t *testing.T) {
	top := colliding(t, "proj", "home/user", "skills", "more", "one", "two", "bob")
	testenv.Build(t, top, "skills/one -> ../one", "more/two -> ../two")
	b := jailed(t, top, jail.Config{InstructionDirs: list("../skills", "../more")})
	b.reads("../skills/one/f", "one/f")
	b.reads("../more/two/f", "two/f")
	b.refuses(containment.ErrEscapes, readOps, "../bob/f", "../home/user/f")
}

func TestRootReplacedByOneWithItsNumberOnMount(t *testing.T) {
	top := colliding(t, "a/root", "b/root")
	b := jailed(t, top, jail.Config{Root: "$TOP/a/root"})
	b.reads("f", "a/root/f")
	require.NoError(t, os.Rename(top+"/a", top+"/old"))
	require.NoError(t, os.Rename(top+"/b", top+"/a"))
	defer func() {
		require.NoError(t, os.Rename(top+"/a", top+"/b"))
		require.NoError(t, os.Rename(top+"/old", top+"/a"))
	}()
	b.plant("a/root/new")
	b.reads("f", "b/root/f")
	b.writes("f", "a/root/f")
}

func TestShortNamesOnMount(t *testing.T) {
	top := treeAt(t, testenv.OnMount(t, testenv.ShortNames), "proj/.env", "proj/credentials/f", "proj/.git/config", "proj/long directory/package-lock.json",
		"proj/ordinary name.text", "proj/backup~1", "proj/key.pem -> backup~1", "proj/innocent -> ENV~1", "private stuff/node_modules/f")
	for entry, short := range map[string]string{
		"proj/.env": "ENV~1", "proj/credentials": "CREDEN~1", "proj/.git": "GIT~1", "proj/long directory": "LONGDI~1", "proj/key.pem": "KEY~1",
		"proj/long directory/package-lock.json": "PACKAG~1.JSO", "proj/ordinary name.text": "ORDINA~1.TEX", "private stuff": "PRIVAT~1",
	} {
		testenv.SetShortName(t, top+"/"+entry, short)
	}
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		b := jailed(t, top, jail.Config{Deny: list(".env", "credentials", "*.pem", "private *"), AdmitCaches: true,
			ReadOnly: list(".git", "long directory/package-lock.json")})
		b.reachable("ENV~1", "CREDEN~1/f", "KEY~1", "GIT~1/config", "LONGDI~1/PACKAG~1.JSO", "../PRIVAT~1/node_modules/f")
		b.refuses(jail.ErrDenied, allOps, "ENV~1", "$TOP/proj/ENV~1", "CREDEN~1/f", "CREDEN~1/new", "CREDEN~1/../backup~1", "KEY~1")
		b.refuses(jail.ErrDenied, readOps, "innocent", "../PRIVAT~1/node_modules/f")
		b.refuses(jail.ErrReadOnly, changeOps, "GIT~1/config", "LONGDI~1/PACKAG~1.JSO", "long directory/PACKAG~1.JSO")
		b.refuses(jail.ErrReadOnly, unlinkOps, "LONGDI~1")
		b.reads("ORDINA~1.TEX", "proj/ordinary name.text")
		b.reads("backup~1", "proj/backup~1")
		b.writes("LONGDI~1/new", "proj/long directory/new")
	})
}

// A client swaps two directories. "ENV~1" is an ordinary file in one of them, and
// the denied file in the other.
func TestShortNameUnderAClientsRenamesOnMount(t *testing.T) {
	top := treeAt(t, testenv.OnMount(t, testenv.ShortNames), "proj/a/ENV~1", "proj/b/.env")
	testenv.SetShortName(t, top+"/proj/b/.env", "ENV~1")
	b := jailed(t, top, jail.Config{Deny: list(".env")})
	meanwhile(t, func() {
		_, _, _ = b.Rename("a", "c"), b.Rename("b", "a"), b.Rename("c", "b")
		time.Sleep(time.Millisecond)
	})
	race(t, func() {
		data, _ := b.ReadFile("a/ENV~1")
		assert.NotEqual(t, "proj/b/.env", string(data))
	}, func() bool {
		path, _ := b.Resolve("a/ENV~1", jail.Read)
		time.Sleep(time.Millisecond)
		data, _ := os.ReadFile(path)
		return string(data) == "proj/b/.env"
	})
}

// A firmlink on macOS gives a directory a second path in the same way.
func TestSecondPathThroughABindMount(t *testing.T) {
	top := tree(t, "users/me/lib/f", "users/me/other", "data/users/", "view/")
	testenv.BindMount(t, top+"/users", top+"/data/users")
	testenv.BindMount(t, top+"/proj", top+"/view")
	if testenv.GVisor {
		t.Skip("needs a bind mount that keeps the device number")
	}
	jailed(t, top, jail.Config{}).writes("$TOP/view/f", "proj/f")

	b := jailed(t, top, jail.Config{Unconfined: true, ReadOnly: list("../users/me/lib")})
	b.refuses(jail.ErrReadOnly, changeOps, "../data/users/me/lib/f")
	b.refuses(jail.ErrReadOnly, unlinkOps, "../data/users/me")
	b.writes("../data/users/me/other", "users/me/other")
}

// exfat-fuse decodes overlong UTF-8, and ends a name at a decoded NUL.
func TestBytesThatAreNotUTF8OnMount(t *testing.T) {
	top := treeAt(t, testenv.OnMount(t, testenv.InodePerCase), "proj/mine/gen/evil", "proj/d/", "control/")
	require.NoError(t, os.WriteFile(top+"/control/\xc0\xaeenv", nil, 0o644))
	require.FileExists(t, top+"/control/.env")

	jailed(t, top, jail.Config{Deny: list(".env")}).refuses(jail.ErrDenied, changeOps, "\xc0\xaeenv", ".env\xc0\x80x", "\xe0\x80\xaeenv", "new/\xc0\xaeenv")
	b := jailed(t, top, jail.Config{ReadOnly: list("out/gen", "go.mod")})
	b.refuses(jail.ErrReadOnly, changeOps, "go\xc0\xaemod", "\xc1\xafut/gen", "out/\xc1\xa7en")
	assert.ErrorIs(t, b.Rename("mine", "\xc1\xafut"), jail.ErrReadOnly)
	require.NoError(t, b.duringPut(func(temp string) {
		for _, o := range overwriteOps {
			assert.ErrorIs(t, o.do(b.Jail, "d/\xc0\xae"+temp[3:]), jail.ErrDenied, o.name)
		}
	}))
	b.reads("d/f", "mine")
}

func TestOpaqueNamesNeedNoListingOnTmpfsMount(t *testing.T) {
	top := testenv.Dir(t)
	testenv.BindMount(t, top, top) // This skips the test unless it has mounts of its own.
	if testenv.GVisor {
		t.Skip("needs inotify to report a listing")
	}
	require.NoError(t, unix.Mount("tmpfs", top, "tmpfs", 0, ""))
	t.Cleanup(func() { assert.NoError(t, unix.Unmount(top, unix.MNT_DETACH)) })
	b := jailed(t, treeAt(t, top, "proj/d/"), jail.Config{Deny: list(".env"), ReadOnly: list("d/lock")})
	listed := b.watchFor(unix.IN_ACCESS, "proj/d")
	for _, name := range list("d/caf\xe9", "d/\xc0\xaeenv", "d/f~1.txt") {
		b.writes(name, "proj/"+name)
		listed()
		assert.NoError(t, failure(b.Stat(name)))
		assert.False(t, listed(), name)
	}
	assert.NoError(t, sliceFailure(b.ReadDir("d")))
	assert.True(t, listed())
}

func TestShortNameThatAppearsDuringACallOnMount(t *testing.T) {
	top := treeAt(t, testenv.OnMount(t, testenv.VFAT), "proj/d/", "proj/e/")
	b := jailed(t, top, jail.Config{Deny: list(".env"), ReadOnly: list("output-dir/gen")})
	assert.ErrorIs(t, b.PutFunc("ENV~1", 0o644, func(io.Writer) error {
		b.plant("proj/.env")
		return nil
	}), jail.ErrDenied)
	assert.Error(t, b.PutFunc("d/ENV~1", 0o644, func(io.Writer) error {
		require.NoError(t, errors.Join(b.Rename("d", "moved"), b.Rename("e", "d")))
		b.plant("proj/moved/.env")
		return nil
	}))
	for _, entry := range list("proj/.env", "proj/moved/.env") {
		data, _ := os.ReadFile(b.host(entry))
		assert.Equal(t, entry, string(data))
	}

	for range 60 {
		var wg sync.WaitGroup
		wg.Go(func() { assert.NoError(t, b.MkdirAll("output-dir", 0o755)) })
		for range 5 {
			assert.Error(t, opening("", os.O_WRONLY|os.O_CREATE).do(b.Jail, "OUTPUT~1/gen"))
		}
		wg.Wait()
		b.reachable("OUTPUT~1")
		require.NoError(t, os.Remove(b.host("proj/output-dir")))
	}
}

func TestOtherLetterCasesOnMounts(t *testing.T) {
	testenv.OnMounts(t, testenv.FoldingMounts, func(t *testing.T, top string) {
		treeAt(t, top, "proj/.git/config", "proj/go.mod", "proj/a/b/lock", "proj/a/f", "proj/.env", "proj/out/", "lib/f", "etc/conf", "etc/secret")
		config := jail.Config{ReadOnly: list(".git", "go.mod", "a/b/lock", "later", "../lib", "../etc/conf"), Writable: list("out"), Deny: list(".env")}
		for _, config.Unconfined = range []bool{false, true} {
			b := jailed(t, top, config)
			b.reachable(".GIT/config", "GO.MOD", "A/B/LOCK", "../PROJ/Go.Mod")
			b.refuses(jail.ErrReadOnly, changeOps, ".GIT/config", ".Git/new", "GO.MOD", "A/B/LOCK", "LATER", "../PROJ/Go.Mod", "../LIB/f", "../ETC/CONF")
			b.refuses(jail.ErrReadOnly, unlinkOps, "A", "a/B")
			b.refuses(containment.ErrIsRoot, unlinkOps, "OUT", "$TOP/PROJ/out")
			b.refuses(jail.ErrDenied, readOps, ".ENV", "$TOP/PROJ/.Env")
			b.reads("GO.MOD", "proj/go.mod")
			b.reads("$TOP/PROJ/A/F", "proj/a/f")
			b.reads("../LIB/F", "lib/f")
			b.reads("../ETC/CONF", "etc/conf")
			b.writes("$TOP/PROJ/OUT/f", "proj/out/f")
		}
		assert.ErrorIs(t, jailed(t, top, jail.Config{ReadOnly: list("../etc/conf")}).read("../ETC/SECRET"), containment.ErrEscapes)

		b := jailed(t, top, jail.Config{Writable: list("out"), ReadOnly: list("OUT", "$TOP/PROJ/GO.MOD")})
		b.refuses(jail.ErrReadOnly, changeOps, "out/f", "Out/f", "go.mod")
		assert.Empty(t, b.Relaxations())
		assert.Contains(t, jailed(t, top, jail.Config{Root: "$TOP/HOME/USER"}).Relaxations()[0].Detail, "home")
	})
}

func TestTrailingDotsAndShortNamesOnMount(t *testing.T) {
	top := treeAt(t, testenv.OnMount(t, testenv.VFAT), "proj/.env", "proj/go.mod", "proj/.git/config", "proj/credentials/f",
		"proj/long directory/package-lock.json", "proj/ordinary name.text", "proj/notes", "proj/d/")
	b := jailed(t, top, jail.Config{Deny: list(".env", "credentials", "*.pem"), ReadOnly: list("go.mod", ".git", "long directory/package-lock.json", "later")})
	denied := list(".env.", ".ENV...", "ENV~1", "env~1.", "CREDEN~1/f", "credentials./f")
	readOnly := list("go.mod.", "GO.MOD..", ".git./config", "GIT~1/config", "LONGDI~1/PACKAG~1.JSO", "long directory./packag~1.jso.")
	b.reachable(append(denied, readOnly...)...)
	b.refuses(jail.ErrDenied, allOps, denied...)
	b.refuses(jail.ErrReadOnly, changeOps, readOnly...)
	b.refuses(jail.ErrReadOnly, unlinkOps, "LONGDI~1", "long directory.")
	b.refuses(jail.ErrDenied, changeOps, "d/.env.", "key.pem.")
	b.refuses(jail.ErrReadOnly, changeOps, "later.", "LATER./f")
	b.reads("ORDINA~1.TEX", "proj/ordinary name.text")
	b.reads("notes.", "proj/notes")
	b.writes("ORDINA~1.TEX", "proj/ordinary name.text")
	b.writes("backup~1", "proj/backup~1")

	jailed(t, top, jail.Config{ReadOnly: list("LONGDI~1/PACKAG~1.JSO")}).refuses(jail.ErrReadOnly, changeOps, "long directory/package-lock.json")
	jailed(t, top, jail.Config{Deny: list(".env*"), DenyExcept: list(".env.*", "*~1")}).refuses(jail.ErrDenied, allOps, ".env.", "ENV~1", "d/.env.")
}

func TestDenyExceptGoesByTheListedNameOnMounts(t *testing.T) {
	testenv.OnMounts(t, []testenv.Mount{testenv.InodePerCase, testenv.VFAT, testenv.ExFAT, testenv.CIFS, testenv.Casefold}, func(t *testing.T, top string) {
		b := jailed(t, treeAt(t, top, "proj/Id_Secret", "proj/id_public"), jail.Config{Deny: list("id_*"), DenyExcept: list("id_[a-z]*")})
		b.reachable("id_secret")
		b.refuses(jail.ErrDenied, allOps, "Id_Secret", "id_secret")
		b.reads("id_public", "proj/id_public")
	})
}

// Some file systems give the new directory the number of the old one, even
// while that is held open.
func TestRootThatIsMadeAgainOnMounts(t *testing.T) {
	// On lowntfs-3g, even package os cannot use a directory that replaces an open one.
	mounts := slices.DeleteFunc(slices.Clone(testenv.EveryMount), func(m testenv.Mount) bool { return m == testenv.FoldedCase })
	testenv.OnMounts(t, mounts, testRootThatIsMadeAgain)
}

// Most of these mounts give no file handles, so there the jail goes by names and attributes.
func TestReadOnlyRootThatIsRenamedOnMounts(t *testing.T) {
	testenv.OnMounts(t, testenv.EveryMount, func(t *testing.T, top string) {
		successors := [][]string{{}, {"vendor/sub/f"}, {"vendor/"}, {"vendor"}}
		if slices.Contains(testenv.LinkingMounts, testenv.MountOf(top)) {
			successors = append(successors, list("vendor -> moved"), list("vendor/sub -> ../moved/sub"))
		}
		for _, readOnly := range list("vendor", "vendor/sub") {
			for _, successor := range successors {
				b := jailed(t, treeAt(t, top, "proj/vendor/sub/f", "proj/other/sub/f"), jail.Config{ReadOnly: list(readOnly)})
				err := os.Rename(b.host("proj/vendor"), b.host("proj/moved"))
				if testenv.MountOf(top) == testenv.CIFS && errors.Is(err, os.ErrPermission) {
					t.Skip("this server does not rename what holds an open directory")
				}
				require.NoError(t, err)
				testenv.Build(t, b.host("proj"), successor...)
				b.reachable("moved/sub/f")
				assert.ErrorIs(t, b.put("moved/sub/f"), jail.ErrReadOnly, "%s, and then %q", readOnly, successor)
				b.writes("other/sub/f", "proj/other/sub/f")
				require.NoError(t, errors.Join(b.Close(), os.RemoveAll(b.host("proj"))))
			}
		}
	})
}

func TestDirectoryReplacedByAnotherClientOfTheMount(t *testing.T) {
	top := treeAt(t, testenv.OnMount(t, testenv.NFS))
	b := jailed(t, top, jail.Config{Deny: list(".env")})
	for i, o := range []op{writeOps[5], writeOps[6], readOps[3], readOps[2], unlinkOps[0], unlinkOps[2]} {
		dir := "a" + strconv.Itoa(i) + "/d"
		other := testenv.OnOtherClient(b.host("proj"))
		testenv.Build(t, other, dir+"/")
		b.reachable(".", dir+"/..", dir) // This fills the cache.
		require.NoError(t, os.RemoveAll(other+"/"+dir))
		testenv.Build(t, other, dir+"/f")
		name := dir + "/f"
		if o.name == "MkdirAll" {
			name = dir + "/new"
		}
		assert.NoError(t, o.do(b.Jail, name), o.name)
	}
}

func TestPutDecidesAtTheEnd(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list("ro")}, "proj/f", "proj/ro")
	require.NoError(t, b.PutFunc("f", 0o644, func(io.Writer) error { return os.Chmod(b.host("proj/f"), 0o600) }))
	roottest.AssertPerm(t, 0o600, b.host("proj/f"))
	assert.ErrorIs(t, b.PutFunc("fifo", 0o644, func(io.Writer) error { return unix.Mkfifo(b.host("proj/fifo"), 0o644) }), containment.ErrNotRegular)
	assert.ErrorIs(t, b.PutFunc("link", 0o644, func(io.Writer) error { return os.Symlink("ro", b.host("proj/link")) }), containment.ErrSymlink)
	b.reads("link", "proj/ro")
}
