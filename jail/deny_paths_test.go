package jail_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

var renameOps = unlinkOps[2:]

func TestDeniedPath(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		b := newJail(t, jail.Config{Deny: list("config/prod.yml", "/.env", "secrets/**", "later/key", "../lib/key"), ReadOnly: list("../lib"), Writable: list("config")},
			"proj/config/prod.yml", "proj/config/dev.yml", "proj/.env", "proj/d/.env", "proj/d/config/prod.yml", "proj/secrets/f", "lib/key", "lib/f")
		b.reachable("config/prod.yml", ".env", "secrets/f", "../lib/key")
		b.refuses(jail.ErrDenied, allOps, "config/prod.yml", "secrets/f", "later/key", "../lib/key")
		b.refuses(jail.ErrDenied, join(readOps[:1], writeOps[:1]), "./config//prod.yml", "$TOP/proj/config/prod.yml", "CONFIG/Prod.yml", "d/../config/prod.yml",
			".env", "secrets", "secrets/new", "$TOP/lib/key")
		for _, name := range list("config/dev.yml", "d/.env", "d/config/prod.yml") {
			b.reads(name, "proj/"+name)
			b.writes(name, "proj/"+name)
		}
		require.NoError(t, b.MkdirAll("later/other", 0o755))
		require.NoError(t, b.RemoveAll("later"))
	})
}

func TestDeniedPathIsLeftOutOfListings(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list("/.env", "a/b/key", "a/*/c/*.pem")},
		"proj/.env", "proj/a/.env", "proj/a/b/key", "proj/a/b/c/x.pem", "proj/a/b/x.pem", "proj/a/key", "proj/a/z/c/y.pem", "proj/a/z/key")
	want := list(".", "a", "a/.env", "a/b", "a/b/c", "a/b/x.pem", "a/key", "a/z", "a/z/c", "a/z/key")
	assert.Equal(t, want, b.walked("."))
	assert.Equal(t, want[3:6], b.walked("a/b"))
	files, err := b.FS(".")
	require.NoError(t, err)
	var found []string
	require.NoError(t, fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, err error) error {
		found = append(found, path)
		return err
	}))
	assert.Equal(t, want, found)
	for _, dir := range list("a/b", "a/./b/", "$TOP/proj/a/b", "a/z/../b") {
		entries, err := b.ReadDir(b.path(dir))
		require.NoError(t, err)
		assert.Equal(t, list("c", "x.pem"), names(entries), dir)
	}
	b.refuses(jail.ErrDenied, unlinkOps[1:2], "a", "a/b", "a/z")
}

func TestDeniedPathThroughLinks(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list("config/prod.yml", "/.env", "sites/*/key", "later/key")},
		"proj/real/prod.yml", "proj/real/dev.yml", "proj/config -> links/hop", "proj/links/hop -> ../real", "proj/.env -> dev.env", "proj/dev.env",
		"proj/to-file -> config/prod.yml", "proj/to-dir -> real", "proj/sites/a -> ../pub", "proj/pub/key", "proj/pub/d/key", "proj/to-key -> sites/a/key", "proj/to-d -> sites/a/d")
	b.plant("proj/later -> pub")
	b.reachable("to-file", "to-dir/prod.yml", "later/key", "to-key")
	b.refuses(jail.ErrDenied, allOps, "config/prod.yml", "real/prod.yml", "links/hop/prod.yml", "to-dir/prod.yml", ".env", "dev.env", "sites/a/key", "later/key")
	b.refuses(jail.ErrDenied, followOps, "to-file", "to-key")
	b.reads("config/dev.yml", "proj/real/dev.yml")
	b.reads("to-d/key", "proj/pub/d/key")
	assert.Equal(t, list("sites/a/", "sites/a/d", "sites/a/d/key"), b.walked("sites/a/"))
	files, err := b.FS("sites/a")
	require.NoError(t, err)
	assert.ErrorIs(t, sliceFailure(fs.ReadFile(files, "key")), jail.ErrDenied)
	found, err := fs.Glob(files, "*")
	require.NoError(t, err)
	assert.Equal(t, list("d"), found)

	// With a directory in the place of either link, config/prod.yml could be written.
	b.refuses(jail.ErrDenied, unlinkOps, "config", "links/hop", "links")
	assert.NoError(t, b.Remove("to-dir"))
}

func TestDeniedPathOnTheHost(t *testing.T) {
	top := tree(t, "home/user/.ssh/id", "home/user/f", "etc/key", "etc/f", "proj/f", "c/node_modules/key")
	host := filepath.ToSlash(top)
	b := jailed(t, top, jail.Config{Unconfined: true, Deny: list("~/.ssh/**", host+"/etc/key")})
	b.refuses(jail.ErrDenied, allOps, "$TOP/home/user/.ssh", "$TOP/home/user/.ssh/id", "../etc/key")
	b.refuses(jail.ErrDenied, renameOps, "$TOP/home", "$TOP/etc")
	b.reads("$TOP/home/user/f", "home/user/f")
	b.reads("../etc/f", "etc/f")
	assert.NotContains(t, b.read("../etc/key").Error(), host)
	// The entry is also a path from the project, whose first name is easy to guess.
	err := b.rename("f", strings.Split(host, "/")[1])
	assert.NotContains(t, fmt.Sprint(err), host)

	// Neither a root below the path nor an admission opens it.
	b = jailed(t, top, jail.Config{ReadOnly: list("~/.ssh/id"), AdmitCaches: true, Deny: list("~/.ssh/", "../c/*/key")})
	b.refuses(jail.ErrDenied, readOps, "$TOP/home/user/.ssh/id", "../c/node_modules/key")
	_, unmatched := b.Roots()
	assert.Len(t, unmatched, 1)

	b = jailed(t, top, jail.Config{Root: top + "/proj", Unconfined: true, Literal: true, Deny: list("~/.ssh/**")})
	b.reads("$TOP/home/user/.ssh/id", "home/user/.ssh/id")
	b.refuses(jail.ErrDenied, allOps, "./~/.ssh/id")
}

// A .gitignore often has "/tmp" or "/var/*", and a project may lie there.
func TestDeniedPathAboveTheProject(t *testing.T) {
	top := tree(t, "proj/f", "other/f")
	for pattern, reported := range map[string]int{filepath.ToSlash(top): 0, "../**": 0, "../*": 0, "../proj": 1} {
		b := jailed(t, top, jail.Config{Unconfined: true, Deny: list(pattern)})
		b.writes("f", "proj/f")
		b.reads("$TOP/proj/f", "by f")
		assert.Equal(t, reported == 0, b.denies(b.path("../other/f")), pattern)
		_, unmatched := b.Roots()
		assert.Len(t, unmatched, reported, pattern)
	}
}

func TestDeniedPathThatCannotBeLookedUp(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list("loop/key", "file/key")}, "proj/loop -> loop", "proj/file")
	require.NoError(t, errors.Join(os.Remove(b.host("proj/loop")), os.Remove(b.host("proj/file"))))
	b.plant("proj/loop/key", "proj/file/key")
	b.refuses(jail.ErrDenied, allOps, "loop/key", "file/key")

	testenv.NeedPermissions(t)
	b.plant("shut/d/key")
	testenv.Chmod(t, b.host("shut"), 0)
	b = jailed(t, b.top, jail.Config{Unconfined: true, Deny: list("../shut/d/key")})
	testenv.Chmod(t, b.host("shut"), 0o755)
	b.refuses(jail.ErrDenied, allOps, "../shut/d/key")
}

// Once the obstacle has gone, the link leads to a place that New could not find.
func TestObstacleOnTheWayToADeniedPathStays(t *testing.T) {
	testenv.NeedLiteralDots(t)
	for _, c := range []struct{ target, obstacle, lands string }{
		{"stage/live", "proj/stage", "stage/live"},
		{"stage/live", "proj/stage -> stage", "stage/live"},
		{"hop/live", "proj/stage -> hop", "stage/live"},
		{"stage/../live", "proj/other", "live"},
	} {
		b := newJail(t, jail.Config{Deny: list("conf/token")}, "proj/conf -> "+c.target, "proj/hop -> stage", c.obstacle, "proj/mine/live/token", "proj/free")
		attempt := func(j *jail.Jail) error {
			_, _, _ = j.Remove("stage"), j.MkdirAll("stage", 0o755), j.MkdirAll(c.lands, 0o755)
			_ = j.Put(c.lands+"/token", strings.NewReader("new"), 0o644)
			return failure(os.Stat(b.host("proj/conf/token")))
		}
		b.refuses(jail.ErrDenied, unlinkOps, "stage")
		assert.Error(t, attempt(b.Jail), c)
		assert.NoError(t, b.Remove("free"))
		assert.NoError(t, attempt(jailed(t, b.top, jail.Config{}).Jail), "the control, %v", c)
	}
}

func TestDeniedPathInAProjectThatIsMadeAgain(t *testing.T) {
	needMovableRoots(t)
	b := newJail(t, jail.Config{Deny: list("config/prod.yml")}, "proj/config/prod.yml", "proj/f")
	require.NoError(t, os.Rename(b.host("proj"), b.host("old")))
	b.plant("proj/config/prod.yml")
	b.refuses(jail.ErrDenied, readOps, "config/prod.yml")
	testenv.NeedDescriptors(t) // Without them, the old directory may be outside now.
	b.reads("$TOP/old/f", "proj/f")
	b.refuses(jail.ErrDenied, readOps, "$TOP/old/config/prod.yml")
}

func TestExceptionsToADeniedPath(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list("/.env*", "logs/*", "config/prod.yml", "keys/**"), DenyExcept: list(".env.example", "*.yml")}, "proj/logs/")
	b.writes(".env.example", "proj/.env.example")
	b.writes("logs/a.yml", "proj/logs/a.yml")
	b.refuses(jail.ErrDenied, allOps, ".env", "logs/a", "config/prod.yml", "keys/a.yml")
}

func TestRenameNeitherUncoversNorCreatesADeniedPath(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list("a/config/prod.yml", "later/key", "sites/*/key", "src/**/*.pem", "**/.aws/credentials")},
		"proj/a/config/prod.yml", "proj/a/config/d/f", "proj/sites/one/key", "proj/sites/notes", "proj/src/d/x.pem", "proj/home/.aws/credentials",
		"proj/mine/key", "proj/mine/x.pem", "proj/mine/credentials", "proj/pub/")
	b.refuses(jail.ErrDenied, renameOps, "a", "a/config", "A", "later", "sites", "src", "home/.aws", "pub/.aws")
	for _, move := range [][2]string{{"sites/one", "one"}, {"sites/one", "sites/one/d"}, {"mine", "sites/two"}, {"src/d", "d"}, {"mine", "src/d/mine"}, {"src/d", "sites/d"}} {
		assert.ErrorIs(t, b.rename(move[0], move[1]), jail.ErrDenied, move)
	}
	assert.ErrorIs(t, b.rename("sites/none", "none"), fs.ErrNotExist)
	for _, move := range [][2]string{{"a/config/d", "d"}, {"sites/one", "sites/two"}, {"sites/notes", "src/notes"}, {"src/d", "src/e"}, {"home", "pub/home"}} {
		assert.NoError(t, b.rename(move[0], move[1]), move)
	}
	b.refuses(jail.ErrDenied, readOps, "sites/two/key", "src/e/x.pem", "pub/home/.aws/credentials")

	// A link makes a denied path as a directory does, and lends a place steps that it lacks.
	b.plant("proj/link -> mine", "proj/src/out -> ../pub")
	for _, move := range [][2]string{{"link", "later"}, {"link", "sites/three"}, {"src/e", "src/out/e"}} {
		assert.ErrorIs(t, b.rename(move[0], move[1]), jail.ErrDenied, move)
	}
}

// No series of requests may show the content of a denied file, change it, or make
// another. The patterns are checked by filepath.Glob, which follows links.
func TestRandomRequestsForDeniedPaths(t *testing.T) {
	testenv.NeedLiteralDots(t)
	seeds, rounds, moved := uint64(5), 1000, 0
	if testing.Short() {
		seeds, rounds = 1, 200
	}
	for seed := range seeds {
		r := rand.New(rand.NewPCG(seed, 22))
		b := newJail(t, jail.Config{Deny: list("a/b/key", "s/*/key", "new/key")},
			"proj/a/b/key", "proj/s/a/key", "proj/s/b/key", "proj/x/key", "proj/x/b/key", "proj/y/a/key", "proj/l -> x", "proj/y/l -> ../s", "proj/a/l -> b")
		secrets := func() (found []string) {
			for _, pattern := range list("a/b/key", "s/*/key", "new/key") {
				paths, _ := filepath.Glob(b.host("proj/" + pattern))
				for _, path := range paths {
					data, _ := os.ReadFile(path)
					found = append(found, string(data))
				}
			}
			return found
		}
		want := secrets()
		random := func() string {
			parts := make([]string, 1+r.IntN(3))
			for i := range parts {
				parts[i] = list("a", "b", "s", "x", "y", "l", "new", "key", "..")[r.IntN(9)]
			}
			return strings.Join(parts, "/")
		}
		for range rounds {
			if b.Rename(random(), random()) == nil {
				moved++
			}
			_ = writeOps[5+r.IntN(2)].do(b.Jail, random())
			if r.IntN(40) == 0 {
				_ = b.RemoveAll(random())
			}
			data, _ := b.ReadFile(random())
			require.NotContains(t, want, string(data), "seed %d", seed)
			require.ElementsMatch(t, want, secrets(), "seed %d", seed)
		}
	}
	assert.Greater(t, moved, int(seeds))
}
