package jail_test

import (
	"bytes"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

func save(t *testing.T, path string, lines ...string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o644))
}

// ignoring returns a jail that has proj/.gitignore, with the given lines, as its last ignore file.
func ignoring(t *testing.T, top string, c jail.Config, lines ...string) testJail {
	t.Helper()
	save(t, top+"/proj/.gitignore", lines...)
	c.IgnoreFiles = append(c.IgnoreFiles, "$TOP/proj/.gitignore")
	return jailed(t, top, c)
}

// A path that ends in a slash stands for a directory.
func TestIgnoreFileMeansWhatGitMeans(t *testing.T) {
	top := tree(t)
	t.Setenv("id", "1")
	for lines, c := range map[string]struct{ denied, allowed string }{
		".env*\n!.env.example":                 {".env d/.env.local .ENV .ENV.EXAMPLE", ".env.example d/.env.example"},
		"!.env.example\n.env*":                 {".env.example", "env"},
		"*.log\n!a*.log\nab.log":               {"b.log ab.log", "a.log"},
		".vscode/*\n!.vscode/settings.json":    {".vscode/a .VSCODE/settings.json", ".vscode/ .vscode/settings.json d/.vscode/a"},
		".vscode/\n!.vscode/settings.json":     {".vscode/ .vscode/settings.json", ".vscode"},
		"/*\n!/src/":                           {"a a/ d/src/ src", "src/ src/a src/d/a"},
		"*\n!*/\n!*.go":                        {"a d/a", "d/ d/e/ d/e/a.go"},
		"build/":                               {"build/ BUILD/ d/build/f", "build scripts/build BUILD"},
		"/tmp/**/*\n/var\n/private":            {"tmp/a tmp/d/a", "a tmp/ d/tmp/a"},
		"a/**\n!a/**/\n!a/**/keep":             {"a/f a/d/f", "a/ a/d/ a/keep a/d/keep"},
		"**/a/b\nc/**/d":                       {"a/b x/a/b c/d c/x/y/d", "a/x/b x/c/d"},
		"routes/$id.tsx\n~/x\n$id\n{a}":        {"routes/$id.tsx ./~/x $id {a}", "routes/1.tsx 1 a"},
		"v[[:digit:]]\n[[:upper:][:punct:]]x":  {"v1 Ax ax _x", "va 1x"},
		".env.[!e]*":                           {".env.local", ".env.example"},
		"[Bb]in/\n[]-a]x\n[z-a]y":              {"bin/ Bin/f ]x _x zy", "bin bx ay"},
		"?.a\n??.b\n[é][é].c\n*.d\n!?.d":       {"e.a é.b é.c é.d", "é.a e.b éé.c e.d"},
		"密钥/\n*.PEM\nCafé":                     {"密钥/f d/密.pem cafe\u0301 CAFÉ", "密钥 密/f cafe"},
		"\\#a\n\\!b\n#c\nd  \n'e'":             {"#a !b d 'e'", "#c c b e"},
		"out/\n!**/src/**/out/":                {"out/ d/out/", "src/out/ d/src/e/out/f"},
		"*.x\n![!a-z].x":                       {"a.x A.x", "1.x"},
		"Read(./.env)\n^a$\n!(b)\n*.pem *.key": {"^a$", ".env a a.pem"},
	} {
		b := ignoring(t, top, jail.Config{}, lines)
		b.sorts(lines, c.denied, c.allowed)
	}
}

func TestIgnoredPathWithEveryMethod(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top := tree(t, "proj/.env", "proj/.env.example", "proj/build/f", "proj/d/build", "proj/conf/prod.yml", "proj/conf/dev.yml", "proj/e/")
		b := ignoring(t, top, jail.Config{}, ".env*", "!.env.example", "build/", "/conf/*", "!/conf/dev.yml")
		b.reachable(".env", "build/f", "conf/prod.yml")
		b.refuses(jail.ErrDenied, allOps, ".env", "build", "build/f", "conf/prod.yml", "$TOP/proj/CONF/new", "e/build/f")
		b.refuses(jail.ErrDenied, unlinkOps[1:], "conf")
		for _, name := range list(".env.example", "d/build", "conf/dev.yml") {
			b.reads(name, "proj/"+name)
			b.writes(name, "proj/"+name)
			assert.NoError(t, b.Rename(name, "moved"))
			assert.NoError(t, b.Rename("moved", name))
		}

		want := list(".", ".env.example", ".gitignore", "conf", "conf/dev.yml", "d", "d/build", "e", "spare")
		assert.Equal(t, want, b.walked("."))
		files, err := b.FS(".")
		require.NoError(t, err)
		var found []string
		require.NoError(t, fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, err error) error {
			found = append(found, path)
			return err
		}))
		assert.Equal(t, want, found)
		assert.NoError(t, b.RemoveAll("d"))
		assert.EqualError(t, sliceFailure(b.ReadFile("conf/prod.yml")), `read conf/prod.yml: path is denied: a component matches the pattern "/conf/*" in line 4 of ".gitignore"; `+
			"to allow this, change that line or drop the file from IgnoreFiles")
	})
}

func TestIgnoredKindCannotBeMadeOrRemoved(t *testing.T) {
	top := tree(t, "proj/dir/", "proj/file", "proj/a/build/", "proj/b/src")
	b := ignoring(t, top, jail.Config{}, "build/", "src", "!src/")
	b.refuses(jail.ErrDenied, writeOps[6:7], "build", "build/", "new/build", "build/d")
	b.refuses(jail.ErrDenied, writeOps[3:6], "src", "build/f")
	b.refuses(jail.ErrDenied, unlinkOps[1:2], "a", "b")
	assert.ErrorIs(t, b.Rename("dir", "build"), jail.ErrDenied)
	assert.ErrorIs(t, b.Rename("file", "src"), jail.ErrDenied)
	assert.ErrorIs(t, b.Rename("build", "new"), fs.ErrNotExist)
	assert.NoError(t, b.Rename("file", "build"))
	assert.NoError(t, b.Rename("dir", "src"))
	assert.NoError(t, b.MkdirAll("new/src/src", 0o755))
	b.writes("new/build", "proj/new/build")
}

func TestNegationOpensOnlyItsOwnFile(t *testing.T) {
	top := tree(t, "proj/pkg/")
	save(t, top+"/first", "first", "!own", "!last")
	save(t, top+"/proj/pkg/.gitignore", "!*")
	c := jail.Config{Deny: list("typed", "/path", "*.pem"), DenyExcept: list("a.pem", "b.pem"), IgnoreFiles: list("../first", "pkg/.gitignore")}
	b := ignoring(t, top, c, "*", "!*", "last", "a.pem")
	for _, name := range list("typed", "path", "first", "pkg/first", "last", "pkg/last", "a.pem", "c.pem") {
		assert.True(t, b.denies(name), name)
	}
	b.writes("own", "proj/own")
	b.writes("b.pem", "proj/b.pem")
}

func TestLinesApplyToTheProjectAlone(t *testing.T) {
	top := tree(t, "proj/p[1]/", "proj/ro/a.log", "sib/a.log", "sib/top", "etc/")
	save(t, top+"/etc/ignore", "*.log", "/top", "../sib/top", filepath.ToSlash(top))
	save(t, top+"/proj/p[1]/ignore", "*.out", "/here")
	b := jailed(t, top, jail.Config{Writable: list("../sib"), ReadOnly: list("ro"), IgnoreFiles: list("$TOP/etc/ignore", "p[1]/ignore")})
	b.refuses(jail.ErrDenied, readOps, "a.log", "ro/a.log", "top", "p[1]/a.out", "p[1]/d/a.out", "p[1]/here", "../sib/../proj/top")
	for _, name := range list("a.out", "here", "p1/a.out", "p[1]/d/here", "p[1]/top", "../sib/a.log", "../sib/top") {
		assert.False(t, b.denies(name), name)
	}
	assert.NotContains(t, b.read("a.log").Error(), "etc")
	b.refuses(containment.ErrEscapes, allOps, "../etc/ignore", "../etc")
	assert.Equal(t, list("Writable write $TOP/sib"), b.relaxed())

	b.plant("proj/to-sib -> ../sib", "sib/to-proj -> ../proj")
	b.reads("to-sib/a.log", "sib/a.log")
	b.refuses(jail.ErrDenied, readOps, "../sib/to-proj/ro/a.log")
}

func TestLinesApplyFromARootAroundTheProject(t *testing.T) {
	top := tree(t, "proj/key", "proj/d/key", "proj/d/top", "proj/top", "sib/proj/key")
	for _, c := range []jail.Config{{ReadOnly: list("..")}, {Writable: list("..")}, {Unconfined: true}} {
		b := ignoring(t, top, c, "key", "/top")
		b.refuses(jail.ErrDenied, readOps, "$TOP/proj/key", "$TOP/proj/d/key", "$TOP/proj/top")
		b.reads("$TOP/proj/d/top", "proj/d/top")
		b.reads("$TOP/sib/proj/key", "sib/proj/key")
		entries, err := b.ReadDir(top + "/proj")
		require.NoError(t, err)
		assert.Subset(t, list(".gitignore", "d", "spare"), names(entries))
		for _, from := range list("..", "$TOP") {
			if from == ".." && runtime.GOOS == "windows" {
				continue // Windows gives the top its real name, which walked does not expect.
			}
			walked := b.walked(from)
			assert.Subset(t, walked, list(from+"/proj/d/top", from+"/sib/proj/key"))
			for _, name := range list("key", "d/key", "top") {
				assert.NotContains(t, walked, from+"/proj/"+name)
			}
		}
	}
}

func TestExcludeFileStartsAtItsWorkTree(t *testing.T) {
	top := tree(t, "proj/.git/info/", "proj/sub/.git/info/", "proj/info/")
	save(t, top+"/proj/.git/info/exclude", "key", "/top")
	save(t, top+"/proj/sub/.git/info/exclude", "/inner")
	save(t, top+"/proj/info/exclude", "other")
	b := jailed(t, top, jail.Config{IgnoreFiles: list(".git/info/exclude", "sub/.git/info/exclude", "info/exclude")})
	b.refuses(jail.ErrDenied, readOps, "key", "d/key", "top", "sub/inner", "info/other")
	for _, name := range list("d/top", "inner", "other") {
		assert.False(t, b.denies(name), name)
	}
}

func TestIgnoredPathThroughLinks(t *testing.T) {
	top := tree(t, "proj/real/a.key", "proj/real/prod.yml", "proj/real/d/", "proj/secrets/f", "proj/open -> real", "proj/conf -> real",
		"proj/to-key -> real/a.key", "proj/to-dir -> secrets", "proj/build -> real", "proj/l.key -> real/prod.yml")
	b := ignoring(t, top, jail.Config{}, "*.key", "!open/a.key", "secrets/", "conf/prod.yml", "build/")
	b.reachable("open/a.key", "to-key", "to-dir/f", "conf/prod.yml")
	b.refuses(jail.ErrDenied, allOps, "open/a.key", "to-dir/f", "conf/prod.yml", "l.key")
	b.refuses(jail.ErrDenied, followOps, "to-key", "to-dir")
	assert.Equal(t, list("open/", "open/d", "open/prod.yml"), b.walked("open/"))

	// No line is followed to the target of a link, and to Git a link is no directory.
	b.reads("real/prod.yml", "proj/real/prod.yml")
	b.reads("build/prod.yml", "proj/real/prod.yml")
	assert.NoError(t, b.Rename("build/d", "build/e"))
}

func TestRenameNeitherUncoversNorCreatesAnIgnoredPath(t *testing.T) {
	top := tree(t, "proj/d/a.key", "proj/pub/a.key", "proj/sites/one/token", "proj/mine/token", "proj/e/", "sib/")
	b := ignoring(t, top, jail.Config{Writable: list("../sib")}, "*.key", "!pub*/*.key", "sites/*/token")
	for _, move := range [][2]string{{"d", "pub2"}, {"pub", "closed"}, {"d", "../sib/d"}, {"sites/one", "one"}, {"mine", "sites/two"}, {"pub/a.key", "a.key"}} {
		err := b.rename(move[0], move[1])
		assert.ErrorIs(t, err, jail.ErrDenied, move)
		assert.ErrorContains(t, err, `of ".gitignore"`)
	}
	for _, move := range [][2]string{{"d", "e/d"}, {"pub", "pub2"}, {"sites/one", "sites/two"}, {"mine/token", "../sib/token"}} {
		assert.NoError(t, b.rename(move[0], move[1]), move)
	}
	b.refuses(jail.ErrDenied, readOps, "e/d/a.key", "sites/two/token")
}

func TestIgnoreFileIsReadOnly(t *testing.T) {
	top := tree(t, "proj/d/", "proj/.env", "sib/")
	save(t, top+"/proj/d/ignore", "x")
	save(t, top+"/sib/ignore", "y")
	b := ignoring(t, top, jail.Config{Writable: list("../sib"), IgnoreFiles: list("d/ignore", "later/ignore", "../sib/ignore")}, ".env")
	b.refuses(jail.ErrReadOnly, changeOps, ".gitignore", "d/ignore", "later/ignore", "LATER/Ignore", "../sib/ignore")
	b.refuses(jail.ErrReadOnly, unlinkOps, "d", "later")
	b.reads(".gitignore", ".env")
	b.writes("d/f", "proj/d/f")
	assert.ErrorContains(t, b.put(".gitignore"), "IgnoreFiles")
	_, unmatched := b.Roots()
	assert.Equal(t, []jail.Unmatched{{Source: "IgnoreFiles", Entry: "later/ignore", Reason: b.host("proj/later/ignore") + " does not exist"}}, unmatched)

	save(t, top+"/proj/.gitignore")
	assert.True(t, b.denies(".env"), "the file is read once")
	jailed(t, top, jail.Config{}).writes(".gitignore", "proj/.gitignore")
}

func TestIgnoreFileThatIsALink(t *testing.T) {
	top := tree(t, "proj/shared/", "proj/.gitignore -> shared/ignore", "proj/out -> ../ignore", "proj/up -> ..", "proj/gone -> ../none", "alias -> ignore")
	save(t, top+"/proj/shared/ignore", "/key")
	save(t, top+"/ignore", "{outside,secret}")
	b := jailed(t, top, jail.Config{IgnoreFiles: list(".gitignore", "../alias")})
	b.refuses(jail.ErrDenied, readOps, "key", "{outside,secret}")
	b.writes("shared/key", "proj/shared/key")
	b.refuses(jail.ErrReadOnly, changeOps, ".gitignore", "shared/ignore")
	for _, entry := range list("out", "up/ignore", "gone", top+"/proj/out") {
		_, err := jail.New(jail.Config{Root: top + "/proj", Writable: list(".."), IgnoreFiles: list(entry)})
		assert.ErrorIs(t, err, containment.ErrBadRoot, entry)
		assert.ErrorContains(t, err, "leads it out", entry)
	}
}

func TestIgnoreFileThatCannotBeUsed(t *testing.T) {
	top := tree(t, "proj/dir/")
	testenv.NoLeaks(t)
	save(t, top+"/proj/large", strings.Repeat("#", 1<<20), "")
	save(t, top+"/proj/full", strings.Repeat("#", 1<<20))
	save(t, top+"/proj/latin1", "# cl\xe9s", "cl\xe9.pem")
	jailed(t, top, jail.Config{IgnoreFiles: list("full", "")})
	for entry, cause := range map[string]string{"dir": "regular", "large": "1 MiB", "latin1": "latin1:2: the line is not UTF-8"} {
		_, err := jail.New(jail.Config{Root: top + "/proj", IgnoreFiles: list(entry)})
		assert.ErrorIs(t, err, containment.ErrBadRoot, entry)
		assert.ErrorContains(t, err, "IgnoreFiles "+entry)
		assert.ErrorContains(t, err, cause)
	}
}

func TestIgnoreFileAsEditorsSaveIt(t *testing.T) {
	const clean = "*.pem\n\n# keys\n!clé.pem\nbuild/\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	top := tree(t)
	for _, content := range list(clean, windows, "\ufeff"+windows, utf16, strings.TrimSpace(clean), strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, "\n", "  \r\n")) {
		b := ignoring(t, top, jail.Config{}, content)
		assert.Equal(t, []bool{true, false, true, false}, []bool{b.denies("a.pem"), b.denies("clé.pem"), b.denies("build/f"), b.denies("build")}, "%q", content)
		_, unmatched := b.Roots()
		assert.Empty(t, unmatched)
	}
}

func TestLinesThatDoNotDoWhatTheySeemToAreReported(t *testing.T) {
	top := tree(t)
	for line, hint := range map[string]string{
		"*.{pem,key}": "braces", "./a.pem": "/a for ./a", "d//a.pem": "empty", "../a.pem": `".."`, "/": "empty", "!": "empty", "[a.pem": "not closed", `a.pem\`: "ends it",
		"[[:letter:]].pem": "class", "a.pem\t": "blank", " a.pem": "blank", "a.pem\u00a0": "blank", "a.pem # key": "comment", "a**/b": "alone",
		"! a.pem": "blank", "!a**/b": "alone",
	} {
		b := ignoring(t, top, jail.Config{}, "# keys", "  # more", "Icon\r\r", `a\ `, line, "b.pem")
		assert.False(t, b.denies("a.pem"), line)
		assert.True(t, b.denies("b.pem"), line)
		_, unmatched := b.Roots()
		require.Len(t, unmatched, 1, line)
		assert.Equal(t, "$TOP/proj/.gitignore:5", unmatched[0].Entry)
		assert.Contains(t, unmatched[0].Reason, line)
		assert.Contains(t, unmatched[0].Reason, hint)
		var log bytes.Buffer
		b.Warn(slog.New(slog.NewTextHandler(&log, nil)))
		assert.Contains(t, log.String(), ".gitignore:5")
	}
}

func TestIgnoreFileInAProjectThatIsMadeAgain(t *testing.T) {
	needMovableRoots(t)
	b := ignoring(t, tree(t, "proj/key", "proj/f"), jail.Config{}, "/key")
	require.NoError(t, os.Rename(b.host("proj"), b.host("old")))
	b.plant("proj/key")
	b.refuses(jail.ErrDenied, readOps, "key")
	b.refuses(jail.ErrReadOnly, writeOps, ".gitignore")
	testenv.NeedDescriptors(t) // Without them, the old directory may be outside now.
	b.reads("$TOP/old/f", "proj/f")
	b.refuses(jail.ErrDenied, readOps, "$TOP/old/key")
}

// Some file system takes each of these for "a.key".
func TestNegationOpensNoOtherSpelling(t *testing.T) {
	testenv.NeedUnix(t)
	b := ignoring(t, tree(t), jail.Config{}, "*.key*", "!*.key?*", "!b.key.")
	b.refuses(jail.ErrDenied, writeOps, "a.key.", "a.key ", "a.key\u200d", "a.key::$DATA")
	b.writes("a.keys", "proj/a.keys")
}
