package jail_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/roottest"
	"github.com/containment/containment/internal/testenv"
	"github.com/containment/containment/jail"
)

const composed, decomposed = "caf\u00e9", "cafe\u0301"

func TestSpellingKeyJoinsEveryCaseAndNormalization(t *testing.T) {
	for r := rune(0); r < 0x20000; r++ {
		s := string(r)
		others := list(string(unicode.SimpleFold(r)), string(unicode.ToUpper(r)), string(unicode.ToLower(r)), norm.NFD.String(s), norm.NFC.String(s))
		for _, other := range others {
			if other != s && jail.SpellingKey("a"+s+"z") != jail.SpellingKey("a"+other+"z") {
				t.Errorf("%+q and %+q have different keys", s, other)
			}
		}
	}
	for _, other := range list("cafe", "caf\u00e8", "caf\u00e9s") {
		assert.NotEqual(t, jail.SpellingKey(composed), jail.SpellingKey(other))
	}
}

func TestDenyInAnyNormalization(t *testing.T) {
	top := tree(t)
	for pattern, c := range map[string]struct{ denied, allowed []string }{
		composed + ".key":   {list(decomposed+".key", "CAFE\u0301.KEY"), list("cafe.key")},
		decomposed + ".key": {list(composed+".key", "CAF\u00c9.KEY"), list("cafe.key")},
		"caf?":              {list(composed, decomposed), list(decomposed + "s")},
		"caf[e\u0301x]":     {list(composed, decomposed), list("caf\u00e8")},
		"\ud55c*":           {list("\u1112\u1161\u11ab.txt"), list("\ud558.txt")},
		"\u304b*":           {list("\u304b.txt"), list("\u304c.txt")},
	} {
		b := jailed(t, top, jail.Config{Deny: list(pattern)})
		b.refuses(jail.ErrDenied, join(readOps[:1], writeOps[:1]), c.denied...)
		for _, name := range c.allowed {
			b.writes(name, "proj/"+name)
			b.reads(name, "by "+name)
		}
	}
}

func TestReadOnlyInAnotherNormalization(t *testing.T) {
	for _, pair := range [][2]string{{composed, decomposed}, {decomposed, composed}} {
		b := newJail(t, jail.Config{ReadOnly: list(pair[0] + "/conf")})
		b.refuses(jail.ErrReadOnly, changeOps, pair[0]+"/conf", pair[1]+"/conf", strings.ToUpper(pair[1])+"/CONF")
		b.refuses(jail.ErrReadOnly, unlinkOps, pair[1])
		b.writes("caf\u00e8", "proj/caf\u00e8")
	}
}

func TestSpellingsThatTheFileSystemTellsApart(t *testing.T) {
	testenv.NeedUnix(t)
	ordinary := list("notes.", "notes ", "backup~1", "BACKUP~1.TXT", "ENV~1", "GO~1.MOD", "dir~1/f~2", ".env.", "go.mod.", "...", "~1")
	b := newJail(t, jail.Config{Deny: list(".env", "*.pem"), ReadOnly: list("go.mod", ".git")}, "proj/.env", "proj/go.mod", "proj/dir~1/")
	testenv.WithAndWithoutOpenat2(t, func(*testing.T) {
		for _, name := range ordinary {
			assert.ErrorIs(t, b.read(name), fs.ErrNotExist, name)
			b.writes(name, "proj/"+name)
			b.writes(name, "proj/"+name)
			b.reads(name, "by "+name)
			assert.NoError(t, b.Rename(name, "moved"), name)
			assert.NoError(t, b.Rename("moved", name), name)
			assert.NoError(t, b.Remove(name), name)
		}
	})

	// With nothing to compare them to, these could make the protected entry, except
	// on a file system that is known to keep such names apart.
	if known, _ := jail.StoresBytes(roottest.OpenRoot(t, b.top)); known {
		for _, name := range list("key.pem. .", "dir~1/.env.", "key.pem::$DATA", ".git.", ".git ") {
			b.writes(name, "proj/"+name)
		}
		b.refuses(jail.ErrReadOnly, changeOps, ".GIT/config")
	} else {
		b.refuses(jail.ErrDenied, changeOps, "key.pem.", "key.pem. .", "dir~1/.env.", "new/.env./f", "key.pem::$DATA")
		b.refuses(jail.ErrReadOnly, changeOps, ".git.", ".GIT../config", ".git ")
	}
	b.plant("proj/key.pem.")
	b.reads("key.pem.", "proj/key.pem.")
}

func TestShortNameInADirectoryThatCannotBeListed(t *testing.T) {
	testenv.NeedPermissions(t)
	top := tree(t, "proj/d/backup~1", "proj/d/plain")
	testenv.Chmod(t, top+"/proj/d", 0o300)
	b := jailed(t, top, jail.Config{Deny: list(".env")})
	assert.ErrorIs(t, b.read("d/backup~1"), jail.ErrDenied)
	assert.ErrorContains(t, b.read("d/backup~1"), "another spelling")
	b.reads("d/plain", "proj/d/plain")
	jailed(t, top, jail.Config{}).writes("d/backup~1", "proj/d/backup~1")
}

var foldingMounts = []testenv.Mount{testenv.InodePerCase, testenv.FoldedCase, testenv.VFAT}

// reachable shows that an unguarded call finds each path in the project.
func (b testJail) reachable(paths ...string) {
	b.t.Helper()
	for _, path := range paths {
		require.NoError(b.t, failure(os.Lstat(b.host("proj")+"/"+path)))
	}
}

func TestOtherLetterCasesOnMounts(t *testing.T) {
	testenv.OnMounts(t, foldingMounts, func(t *testing.T, top string) {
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

func TestDenyExcept(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		b := newJail(t, jail.Config{Deny: list(".env*", "secrets", "*.pem"), DenyExcept: list(".env.example", "", "public-*.pem", "unrelated")},
			"proj/.env", "proj/.env.local", "proj/.env.example", "proj/secrets/.env.example", "proj/d/public-a.pem", "proj/e/.env.example")
		for _, name := range list(".env.example", "d/public-a.pem") {
			b.reads(name, "proj/"+name)
			b.writes(name, "proj/"+name)
		}
		b.writes("d/.env.example", "proj/d/.env.example")
		b.refuses(jail.ErrDenied, allOps, ".env", ".env.local", ".ENV.EXAMPLE", ".env.example2", ".env.ex\u200dample", "secrets/.env.example", "d/PUBLIC-a.pem")
		assert.ErrorIs(t, b.Rename(".env.example", ".env"), jail.ErrDenied)
		assert.ErrorIs(t, b.Rename(".env.example", ".ENV.example"), jail.ErrDenied)
		entries, err := b.ReadDir(".")
		require.NoError(t, err)
		assert.Equal(t, list(".env.example", "d", "e", "spare"), names(entries))
		assert.Equal(t, list("e", "e/.env.example"), b.walked("e"))
		assert.NoError(t, b.RemoveAll("e"))
	})

	// Some file system takes each of these for ".env".
	b := newJail(t, jail.Config{Deny: list(".env*"), DenyExcept: list(".env?*")}, "proj/.env")
	b.refuses(jail.ErrDenied, allOps, ".env\u200d", ".env\ufe0f")
	b.writes(".env.sample", "proj/.env.sample")
	testenv.NeedUnix(t)
	b.refuses(jail.ErrDenied, allOps, ".env.", ".env ", ".env::$DATA")
}

func TestDenyExceptGoesByTheListedNameOnMounts(t *testing.T) {
	testenv.OnMounts(t, []testenv.Mount{testenv.InodePerCase, testenv.VFAT}, func(t *testing.T, top string) {
		b := jailed(t, treeAt(t, top, "proj/Id_Secret", "proj/id_public"), jail.Config{Deny: list("id_*"), DenyExcept: list("id_[a-z]*")})
		b.reachable("id_secret")
		b.refuses(jail.ErrDenied, allOps, "Id_Secret", "id_secret")
		b.reads("id_public", "proj/id_public")
	})
}

func TestCompatibilityCharactersAreOrdinary(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list(".*", "~*", "#*")})
	for _, name := range list("…and more.txt", "～タイトル～.txt", "＃1.txt") {
		b.writes(name, "proj/"+name)
		b.reads(name, "by "+name)
	}
}

func TestDenyExceptTakesAnyExactName(t *testing.T) {
	exact := list("คำ.key", "µ.key", decomposed+".key", "a\u200cb.key")
	b := newJail(t, jail.Config{Deny: list("*.key"), DenyExcept: exact})
	for _, name := range exact {
		b.writes(name, "proj/"+name)
		b.reads(name, "by "+name)
	}
	b.refuses(jail.ErrDenied, writeOps, "ab.key", "\u03bc.key")
}
