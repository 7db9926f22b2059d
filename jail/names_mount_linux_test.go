package jail_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

func TestPutToANameThatBecomesAShortNameOnMount(t *testing.T) {
	b := jailed(t, treeAt(t, testenv.OnMount(t, testenv.ShortNames), "proj/.env"), jail.Config{Deny: list(".env")})
	assert.ErrorIs(t, b.PutFunc("ENV~1", 0o644, func(io.Writer) error {
		testenv.SetShortName(t, b.host("proj/.env"), "ENV~1")
		return nil
	}), jail.ErrDenied)
	data, _ := os.ReadFile(b.host("proj/ENV~1"))
	assert.Equal(t, "proj/.env", string(data))
}

func TestShortNamesOfTemporaryFilesOnMount(t *testing.T) {
	b := jailed(t, treeAt(t, testenv.OnMount(t, testenv.ShortNames)), jail.Config{})
	b.refuses(jail.ErrDenied, overwriteOps, "CONTAI~1.TMP", "CO1F3A~1.TMP", "_7K2QX~B.TMP", "new/CO1F3A~1.TMP")
	b.writes("backup~1.tmp", "proj/backup~1.tmp")
}

// Whatever spelling the file system takes for a denied path, the jail refuses.
func TestDeniedPathUnderOtherSpellingsOnMounts(t *testing.T) {
	testenv.OnMounts(t, testenv.EveryMount, func(t *testing.T, top string) {
		const dir, file = "configuration", composed + "-production.yml"
		treeAt(t, top, "proj/"+dir+"/"+file, "proj/"+dir+"/dev.yml", "proj/mine/key", "proj/sites/a.d/key", "proj/README")
		mount := testenv.MountOf(top)
		if mount == testenv.ShortNames {
			testenv.SetShortName(t, top+"/proj/"+dir, "CONFIG~1")
			testenv.SetShortName(t, top+"/proj/"+dir+"/"+file, "CAF-PR~1.YML")
		}
		b := jailed(t, top, jail.Config{Deny: list(dir+"/"+file, "later/key", "sites/*.d/key", "/[^a-z]EADME")})
		found := 0
		for _, d := range list(dir, "CONFIGURATION", dir+".", "CONFIG~1") {
			for _, f := range list(file, decomposed+"-PRODUCTION.yml", file+".", "CAF-PR~1.YML") {
				if failure(os.Lstat(b.host("proj/"+d+"/"+f))) != nil {
					continue
				}
				found++
				assert.ErrorIs(t, b.read(d+"/"+f), jail.ErrDenied, "%s/%s", d, f)
				assert.ErrorIs(t, b.put(d+"/"+f), jail.ErrDenied, "%s/%s", d, f)
			}
			if entries, err := b.ReadDir(d); !errors.Is(err, fs.ErrNotExist) {
				assert.Equal(t, list("dev.yml"), names(entries), d)
				assert.ErrorIs(t, b.Rename(d, "moved"), jail.ErrDenied, d)
				assert.ErrorIs(t, b.RemoveAll(d), jail.ErrDenied, d)
			}
		}
		assert.Equal(t, mount == testenv.ShortNames || slices.Contains(testenv.FoldingMounts, mount), found > 1)
		b.writes(dir+"/dev.yml", "proj/"+dir+"/dev.yml")
		if mount != testenv.FoldedCase { // It lists every name in lower case.
			assert.Error(t, b.read("rEADME"))
		}

		// Whether these work depends on the file system. Neither may reach what is denied.
		for _, name := range list("LATER", "later.", "later ") {
			_, _ = b.MkdirAll(name+"/key", 0o755), b.RenameNew("mine", name)
			assert.Error(t, failure(os.Lstat(b.host("proj/later/key"))), name)
		}
		_ = b.Rename("sites/a.d", "sites/b.d.")
		assert.Error(t, b.read("sites/b.d./key"))
	})
}

// The same holds for an ignore file, whose "!" must not open another entry than it names.
func TestIgnoredPathUnderOtherSpellingsOnMounts(t *testing.T) {
	testenv.OnMounts(t, testenv.EveryMount, func(t *testing.T, top string) {
		treeAt(t, top, "proj/build-output/f", "proj/d/build-output", "proj/"+composed+".key", "proj/Id_Secret", "proj/id_public", "proj/Docs/a.key", "proj/e/")
		mount := testenv.MountOf(top)
		if mount == testenv.ShortNames {
			testenv.SetShortName(t, top+"/proj/build-output", "BUILD-~1")
			testenv.SetShortName(t, top+"/proj/Id_Secret", "ID_SEC~1")
		}
		b := ignoring(t, top, jail.Config{}, "build-output/", "*.key", "id_*", "!id_[a-z]*", "!*~1", "!docs/*.key", "!*.key?")
		paths := list("build-output/f", "BUILD-OUTPUT/f", "build-output./f", "BUILD-~1/f", decomposed+".KEY", composed+".key.", "ID_SEC~1")
		if mount != testenv.FoldedCase { // It lists every name in lower case.
			paths = append(paths, "id_secret", "docs/a.key")
			entries, _ := b.ReadDir("docs")
			assert.Empty(t, entries)
		}
		found := 0
		for _, path := range paths {
			if failure(os.Lstat(b.host("proj/"+path))) == nil {
				found++
				assert.ErrorIs(t, b.read(path), jail.ErrDenied, path)
				assert.ErrorIs(t, b.put(path), jail.ErrDenied, path)
			}
		}
		assert.Equal(t, mount == testenv.ShortNames || slices.Contains(testenv.FoldingMounts, mount), found > 1)
		b.reads("id_public", "proj/id_public")
		b.writes("d/build-output", "proj/d/build-output")

		// Whether these work depends on the file system. None may make what is denied, or change the file.
		before, _ := os.ReadFile(b.host("proj/.gitignore"))
		for _, end := range list(".", " ") {
			_, _, _ = b.MkdirAll("e/build-output"+end, 0o755), b.put("e/a.key"+end), b.put(".gitignore"+end)
		}
		_ = b.put(".GITIGNORE")
		assert.NoDirExists(t, b.host("proj/e/build-output"))
		assert.NoFileExists(t, b.host("proj/e/a.key"))
		after, _ := os.ReadFile(b.host("proj/.gitignore"))
		assert.Equal(t, before, after)
	})
}

func TestDeniedPathThroughABindMount(t *testing.T) {
	top := tree(t, "users/me/.ssh/id", "users/me/f", "data/", "keys/")
	testenv.BindMount(t, top+"/users", top+"/data")
	testenv.BindMount(t, top+"/users/me/.ssh", top+"/keys")
	if testenv.GVisor {
		t.Skip("needs a bind mount that keeps the device number")
	}
	b := jailed(t, top, jail.Config{Unconfined: true, Deny: list("../users/me/.ssh")})
	b.reachable("../data/me/.ssh/id", "../keys/id")
	b.refuses(jail.ErrDenied, allOps, "../data/me/.ssh/id", "../keys/id")
	b.reads("../data/me/f", "users/me/f")
	ignoring(t, top, jail.Config{Root: "$TOP/users", Unconfined: true}, "/me/.ssh/").refuses(jail.ErrDenied, readOps, "../data/me/.ssh/id")
	jailed(t, top, jail.Config{Root: "$TOP/data/me", Deny: list("$TOP/users/me/.ssh")}).refuses(jail.ErrDenied, allOps, ".ssh/id")
}
