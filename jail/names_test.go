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

	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

const composed, decomposed = "caf\u00e9", "cafe\u0301"

func TestSpellingKeyJoinsEveryCaseAndNormalization(t *testing.T) {
	end := rune(0x20000)
	if testing.Short() {
		end = 0x3100
	}
	for r := range end {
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

// storesBytes reports whether the jail knows that the tree's file system has no aliases.
func (b testJail) storesBytes() bool {
	known, err := jail.StoresBytes(roottest.OpenRoot(b.t, b.top))
	require.NoError(b.t, err)
	return known
}

func TestDoubtfulNamesInADirectoryThatCannotBeListed(t *testing.T) {
	testenv.NeedPermissions(t)
	top := tree(t, "proj/d/backup~1", "proj/d/plain", "proj/d/.env", "proj/d/Makefile")
	b := jailed(t, top, jail.Config{Deny: list(".env", "*.pem"), DenyExcept: list("public.pem"), ReadOnly: list("d/Makefile")})
	testenv.Chmod(t, top+"/proj/d", 0o333)
	if sliceFailure(roottest.OpenRoot(t, top).ReadFile("proj/d/plain")) != nil {
		t.Skip("needs a back end that can pass through a directory without reading it")
	}
	b.reads("d/plain", "proj/d/plain")
	assert.ErrorIs(t, b.read("d/.env"), jail.ErrDenied)
	assert.ErrorIs(t, b.put("d/Makefile"), jail.ErrReadOnly)
	if !b.storesBytes() || testenv.FoldsCase(t) {
		if !b.storesBytes() {
			assert.ErrorIs(t, b.read("d/backup~1"), jail.ErrDenied)
			assert.ErrorContains(t, b.read("d/backup~1"), "another spelling")
		}
		jailed(t, top, jail.Config{}).writes("d/backup~1", "proj/d/backup~1")
		return
	}
	for _, name := range list("d/backup~1", "d/new~1", "d/copy~1.tmp", "d/caf\xe9", "d/.env.", "d/public.pem", "d/makefile") {
		b.writes(name, "proj/"+name)
		b.writes(name, "proj/"+name)
		b.reads(name, "by "+name)
	}
}

func TestShortNamesOfTemporaryFilesAreReservedOnlyWhereTheyExist(t *testing.T) {
	b := newJail(t, jail.Config{})
	for _, name := range list("copy~1.tmp", "CO1F3A~1.TMP", "_7K2QX~B.TMP") {
		if b.storesBytes() {
			b.writes(name, "proj/"+name)
			assert.NoError(t, b.MkdirAll("new/"+name+"/d", 0o755))
		} else {
			b.refuses(jail.ErrDenied, overwriteOps, name)
		}
	}
}

// reachable shows that an unguarded call finds each path in the project.
func (b testJail) reachable(paths ...string) {
	b.t.Helper()
	for _, path := range paths {
		require.NoError(b.t, failure(os.Lstat(b.host("proj")+"/"+path)))
	}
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
