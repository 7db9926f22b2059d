package jail_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// denies reports whether path is denied, on which the walker and the fast path must agree.
func (b testJail) denies(path string) bool {
	b.t.Helper()
	denied := errors.Is(failure(b.Resolve(path, jail.Write)), jail.ErrDenied)
	assert.Equal(b.t, denied, errors.Is(failure(b.Stat(path)), jail.ErrDenied), path)
	return denied
}

func TestPatternsAsPeopleWriteThem(t *testing.T) {
	top := tree(t)
	t.Setenv("KEYS", "private/keys")
	t.Setenv("py", "")
	for pattern, c := range map[string]struct{ denied, allowed string }{
		"*.{pem,key}":           {"a.pem d/b.KEY a.{pem,key}", "a.crt pem"},
		"*.{pem, key}":          {"a.pem a.key", "a.crt"},
		"*.{pem}":               {"a.pem", "a.key"},
		"{a,b{c,d}}{,.x}":       {"a bc bd.x", "b ac"},
		"{{name}}":              {"{{name}}", "name {name}"},
		`\{a,b\}`:               {"{a,b}", "a b"},
		"{keys,config/x.yml}":   {"d/keys config/x.yml", "d/config/x.yml"},
		".env\r":                {".env d/.env", ".envrc"},
		".env\r\n":              {".env", ".envrc"},
		"\ufeff.env":            {".env", "env"},
		"*.pem ":                {"a.pem", "a.pems"},
		"\t*.pem\u00a0":         {"a.pem", "a.pems"},
		" secrets/ ":            {"d/secrets/f", "secret"},
		"'*.pem'":               {"a.pem", "a.key"},
		".env # all of *.* (x)": {".env", "a.b"},
		"# keys/certs [old":     {"", "keys certs"},
		"#*#":                   {"#a#", "a"},
		".env.[!e]*":            {".env.local .env.!", ".env .env.example"},
		".env.[^e]*":            {".env.local", ".env.example"},
		".env[._-]*":            {".env.a .env_a .env-a", ".env .envrc"},
		"[]a]x":                 {"]x ax", "bx"},
		"[-a-c-e]x":             {"-x bx ex", "dx"},
		"[^a-z]*":               {"README 1", "readme"},
		"*\u202e*":              {"a\u202egpj.exe", "a a.exe"},
		"\u200b*":               {"\u200ba", "a"},
		".env[._]\u200b*":       {".env.local", ".envrc"},
		"*.pem\u200b":           {"a.pem", "a"},
		"**/.env":               {".env d/e/.env", ".envrc"},
		".aws/":                 {".aws .aws/f d/.aws/f", "aws"},
		"**/keys/**":            {"keys d/keys/f", "key"},
		"**/keys/*":             {"keys d/keys/f", "key"},
		"/**/keys":              {"keys d/keys/f", "key"},
		"secrets/**":            {"secrets secrets/d/f SECRETS/f", "d/secrets/f"},
		"secrets/*":             {"secrets/f secrets/d/f", "secrets d/secrets/f"},
		"/.env":                 {".env ./.env", "d/.env"},
		"./.env.*":              {".env.local", ".env d/.env.local"},
		"/*.pem":                {"a.pem", "d/a.pem"},
		"config//./prod.yml":    {"config/prod.yml Config/PROD.yml", "config config/dev.yml prod.yml d/config/prod.yml"},
		"sites/*/settings.php":  {"sites/a/settings.php", "sites/settings.php sites/a/b/settings.php"},
		"src/**/*.key":          {"src/a.key src/d/e/a.key", "a.key d/src/a.key src/a"},
		"**/.aws/credentials":   {".aws/credentials d/.aws/credentials", "credentials .aws/config .aws/d/credentials"},
		"**/proj/**/*.go":       {"proj/a.go", "a.go"},
		`app/\[id]/key`:         {"app/[id]/key", "app/i/key"},
		`config\prod.yml`:       {"config/prod.yml configprod.yml", "config"},
		`.\certs\*.pem`:         {"certs/a.pem", "a.pem"},
		`*\.pem`:                {"a.pem", "pem d/a"},
		"$KEYS/*.txt":           {"private/keys/a.txt", "private/a.txt"},
		`routes/\$id`:           {"routes/$id", "routes/id"},
		"*$py.class":            {"a$py.class", "a.class"},
		"$RECYCLE.BIN/":         {"d/$RECYCLE.BIN/f", ".BIN"},
		"$KEYS":                 {"private/keys/a $KEYS", "private/a"},
		"${KEYS}.txt":           {"private/keys.txt", "private/keys"},
		"*.$$$":                 {"a.$$$", "a.$$"},
		"Copy of *.doc":         {"", "Copy a.doc"},
		`\^a\$`:                 {"^a$", "a"},
		"*.c++":                 {"a.c++", "a.c"},
		"Copy(1)":               {"Copy(1)", "1"},
		"app/(admin)/*.ts":      {"app/(admin)/a.ts", "app/admin/a.ts"},
		"*,v":                   {"a,v", "a v"},
		"~$*":                   {"~$a.doc", "a.doc"},
	} {
		b := jailed(t, top, jail.Config{Deny: list(pattern)})
		b.sorts(pattern, c.denied, c.allowed)
	}
}

// sorts asserts that a setting loads without a warning, and which names it denies and allows.
// Blanks separate the names.
func (b testJail) sorts(setting, denied, allowed string) {
	b.t.Helper()
	for name := range strings.FieldsSeq(denied) {
		assert.True(b.t, b.denies(name), "%q allows %s", setting, name)
	}
	for name := range strings.FieldsSeq(allowed) {
		assert.False(b.t, b.denies(name), "%q denies %s", setting, name)
	}
	_, unmatched := b.Roots()
	assert.Empty(b.t, unmatched, setting)
}

func TestPatternsThatWouldProtectLessThanTheySeemTo(t *testing.T) {
	root := tree(t) + "/proj"
	for pattern, hint := range map[string]string{
		".env.!(example)": "DenyExcept", "!(public)": "DenyExcept", "*.@(pem|key)": "{a,b}", "*.(pem|key)": "{a,b}", ".env?(.local)": "{a,b}",
		"[[:alpha:]]*": "[a-zA-Z]", "d/[[:digit:]]": "[0-9]", "key{1..3}": "{1,2,3}", "key.{a..c}": "{1,2,3}", "*.{pem,key": "not closed", "[z-a]": "swap",
		".env\n*.pem": "more than one line", ".env\r*.pem": "more than one line", "*.pem,*.key": "list", ".env;.envrc": "list", "d/[": "not closed", `keys\`: `"/"`,
		"a**/b": "alone", "*/../x": `".."`, "/": "whole project", ".": "whole project", strings.Repeat("{a,b}", 40): "256", strings.Repeat("a", 5000): "4096",
		"*.pem *.key": "list", ".env .env.local": "list", ".env*,": "list", "'.env', 'id_rsa'": "list", "- .env": "list",
		"Read(./.env)": "another tool", "Edit(secrets)": "another tool", "Deny(*.pem)": "another tool", "glob:*.pem": "another tool",
		`^\.env$`: "regular", `\.env$`: "regular", "^secrets/": "regular", `.*\.pem`: "regular", `key\d+`: "regular", "id_.+": "regular", "key[0-9]+": "regular", "(?i)secret": "regular", ".*secret.*": "regular",
		"`.env`": "quotes", "“.env”": "quotes", "‘*.pem’": "quotes", "$(HOME)/.ssh": "$NAME", ":(glob)*.pem": "another tool",
		"file:///src/app/.env": "URL", "FILE:/src/app/.env": "URL", "s3://bucket/key": "URL",
		`"my keys"/a`: "quotes", `%USERPROFILE%\.ssh`: "$NAME", strings.Repeat("{a,b}", 8) + strings.Repeat("x", 100): "16 KiB",
	} {
		_, err := jail.New(jail.Config{Root: root, Deny: list(pattern)})
		assert.ErrorIs(t, err, containment.ErrBadRoot, pattern)
		assert.ErrorIs(t, err, path.ErrBadPattern, pattern)
		assert.ErrorContains(t, err, hint, pattern)
	}
	for pattern, hint := range map[string]string{"$JAIL_UNSET/key": "unset", "~bob/.ssh": "./~"} {
		assert.ErrorContains(t, failure(jail.New(jail.Config{Root: root, Deny: list(pattern)})), hint)
	}
}

func TestValueOfAVariableIsNoPattern(t *testing.T) {
	top := tree(t, "keys[1]/a.pem", "keys[1]/a.pub", "keys1/a.pem")
	t.Setenv("KEYS", top+"/keys[1]")
	b := jailed(t, top, jail.Config{Unconfined: true, Deny: list("$KEYS/*.pem")})
	b.reachable("../keys[1]/a.pem")
	b.refuses(jail.ErrDenied, readOps, "../keys[1]/a.pem")
	b.reads("../keys[1]/a.pub", "keys[1]/a.pub")
	b.reads("../keys1/a.pem", "keys1/a.pem")
}

func TestMissingEntriesThatAreNotWrittenAsPaths(t *testing.T) {
	testenv.NeedUnix(t)
	top := tree(t, "proj/.git/", "proj/a,b/f", "proj/end /f")
	stray := list(".git\r", ".git\n", ".git ", " .git", "\ufeff.git", "file://"+top+"/proj/.git", `C:\app\.git`, "C:/app/.git")
	for i, entry := range append(stray, `".git"`, "'.git'", ".git,vendor", ".git:vendor", ".git;", ".git vendor", "- .git", "!.git", ".git # history", `^\.git$`, "Edit(./.git)", `.git\hooks`, "%APP%/.git", "`.git`", "“.git”", "$(HOME)/.git") {
		for _, c := range []jail.Config{{ReadOnly: list(entry)}, {InstructionDirs: list(entry)}, {IgnoreFiles: list(entry)}} {
			c.Root, c.Literal = top+"/proj", i < len(stray)
			_, err := jail.New(c)
			assert.ErrorIs(t, err, containment.ErrBadRoot, entry)
			assert.ErrorContains(t, err, "plain path", entry)
			assert.Equal(t, !c.Literal, strings.Contains(fmt.Sprint(err), "set Literal"), entry)
		}
	}
	assert.ErrorContains(t, failure(jail.New(jail.Config{Root: top, Deny: list(`C:\app\.env`)})), "another system")
	b := jailed(t, top, jail.Config{ReadOnly: list("a,b", "end ", "My Notes/Copy(1)", "app/(admin)", "it's", "c++", "@types", "C#", "logs/2024-01-01T10:00")})
	b.refuses(jail.ErrReadOnly, writeOps[:1], "a,b/f", "end /f", "My Notes/Copy(1)", "app/(admin)/f", "it's", "C#")
}

func TestRequestInAnotherNotation(t *testing.T) {
	b := newJail(t, jail.Config{})
	b.refuses(containment.ErrInvalidName, writeOps[5:7], "file:///src/app/f", "https://example.com/f")
	testenv.NeedUnix(t)
	foreign := list(`C:\Users\u\p`, "C:/Users/u/p", "c:", "file:/src/f", `\\server\share`, `.\src\f`, `..\f`, `~\f`, `%USERPROFILE%\f`)
	b.refuses(containment.ErrInvalidName, allOps, foreign...)
	for _, path := range foreign {
		assert.ErrorContains(t, b.MkdirAll(path, 0o755), `"./"`)
		require.NoError(t, b.MkdirAll("./"+path, 0o755))
		assert.ErrorIs(t, failure(b.Stat(path)), containment.ErrInvalidName, "the fast path")
	}
	for _, path := range b.walked(".") {
		assert.NoError(t, failure(b.Stat(path)))
	}
	for _, name := range list("a:b", "12:30", "notes:", "file:a", `a\b`, "%20") {
		b.writes(name, "proj/"+name)
	}
}

func TestAmbiguousExceptionIsAnError(t *testing.T) {
	root := tree(t) + "/proj"
	for _, exception := range list(".env.[!p]*", ".env.{example,sample}", ".env.example ", ".env.example\r", "!.env.example", "**/.env.example",
		"d/.env", ".env.!(prod)", ".env.[[:alpha:]]", ".env[._-]x", `d\.env`, ".env.example # fine") {
		_, err := jail.New(jail.Config{Root: root, Deny: list(".env*"), DenyExcept: list(exception)})
		assert.ErrorIs(t, err, containment.ErrBadRoot, exception)
		assert.ErrorContains(t, err, "DenyExcept ", exception)
	}
	b := newJail(t, jail.Config{Deny: list(".env*"), DenyExcept: list(".env.[^p]*")})
	assert.True(t, b.denies(".env.prod"))
	assert.False(t, b.denies(".env.example"))
}

func TestNegatedPatternOpensNothingAndIsReported(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list(".env*", "!.env.example", "!config/[x")})
	assert.True(t, b.denies(".env.example"))
	assert.True(t, b.denies("!.env.example"))
	_, unmatched := b.Roots()
	require.Len(t, unmatched, 2)
	assert.Equal(t, list("Deny", "!.env.example"), list(unmatched[0].Source, unmatched[0].Entry))
	assert.Contains(t, unmatched[0].Reason, "DenyExcept")
	assert.Empty(t, b.Relaxations())
	var log bytes.Buffer
	b.Warn(slog.New(slog.NewTextHandler(&log, nil)))
	assert.Equal(t, 2, strings.Count(log.String(), "DenyExcept"))
}

func TestReadOnlyEntriesThatLookLikePatterns(t *testing.T) {
	top := tree(t, "proj/vendor/f", "proj/{a,b}/f", "proj/v[12]/f")
	b := jailed(t, top, jail.Config{ReadOnly: list("vendor/**", "later/**/", "{a,b}", "v[12]/new", "app/[id]", "app/[...slug]/post-[n].tsx")})
	b.refuses(jail.ErrReadOnly, changeOps, "vendor/f", "later/f", "{a,b}/f", "v[12]/new", "app/[id]/f")
	b.writes("f", "proj/f")
	for _, entry := range list("**/*.lock", "*.lock", "vendor/*", "vendor/**/*.go", "go.{mod,sum}", "f?", "[Mm]akefile", "log[0-9]", "main.[ch]", "!(src)", "**", "/**") {
		for _, c := range []jail.Config{{ReadOnly: list(entry)}, {InstructionDirs: list(entry)}} {
			c.Root = top + "/proj"
			_, err := jail.New(c)
			assert.ErrorIs(t, err, containment.ErrBadRoot, entry)
			if runtime.GOOS != "windows" { // It has no such names at all.
				assert.ErrorContains(t, err, "looks like a pattern", entry)
			}
		}
	}
	testenv.NeedUnix(t)
	b = jailed(t, top, jail.Config{Root: top + "/proj", Literal: true, ReadOnly: list("*.lock", "../**")})
	b.refuses(jail.ErrReadOnly, changeOps, "*.lock")
	b.refuses(containment.ErrEscapes, readOps, "../home")
}

// Each generated pattern is the .gitignore of a directory of its own, and the Deny of
// a jail on that directory.
func TestWhateverGitIgnoresIsDenied(t *testing.T) {
	needGit(t)
	count := 800
	if testing.Short() {
		count = 100
	}
	r := rand.New(rand.NewPCG(22, 1))
	// The first pieces mean the same to Git and to the jail.
	exact := list("a", "a", "b", "ab", "/", "/", "*", "?", "[ab]", "[^a]", "/**/", "-")
	pieces := append(list("A", "**", "**/", ".", "[!a]", "[a-]", "[]a]", "[^a-z]", "[", "]", "!", `\`, " ", "\t", "\r", "#", "{", ",", "}", "é", "~", "$", "(", ")", "[[:alpha:]]"), exact...)
	names := list("a", "a", "a", "b", "b", "ab", "ba", "aa", "-", "A", "é", "aé", ".a", "a ", " a", "]", "[", "!", "!a", "#", "{", `\`, "*", "~", "$", "a.", "a\t")
	top, patterns, paths := tree(t), make([]string, count), make([][]string, count)
	var asked strings.Builder
	for i := range patterns {
		from, called := pieces, names
		if i%3 == 0 {
			from, called = exact, names[:9]
		}
		patterns[i] = pick(r, from, 5, "")
		require.NoError(t, os.Mkdir(fmt.Sprint(top, "/", i), 0o755))
		require.NoError(t, os.WriteFile(fmt.Sprint(top, "/", i, "/.gitignore"), []byte(patterns[i]+"\n"), 0o644))
		for range 40 {
			name := pick(r, called, 3, "/")
			paths[i] = append(paths[i], name)
			fmt.Fprintf(&asked, "%d/%s\x00%d/%s/a\x00", i, name, i, name)
		}
	}
	git(t, top, "", "init", "-q")
	ignored := map[string]bool{}
	for name := range strings.SplitSeq(git(t, top, asked.String(), "-c", "core.ignoreCase=false", "check-ignore", "--no-index", "--stdin", "-z"), "\x00") {
		ignored[name] = true
	}

	loaded, denied := 0, 0
	for i, pattern := range patterns {
		j, err := jail.New(jail.Config{Root: fmt.Sprint(top, "/", i), Deny: list(pattern), Literal: i%3 == 0})
		if err != nil {
			require.ErrorIs(t, err, containment.ErrBadRoot, pattern)
			continue
		}
		loaded++
		// The jail also reads a leading "/" as the host's, and denies the directory of "**/x/*".
		isExact := i%3 == 0 && pattern[0] != '/' && !strings.Contains(pattern, "//") && !strings.HasSuffix(strings.TrimRight(pattern, "/"), "**")
		for _, name := range paths[i] {
			got, full := testJail{j, t, top}.denies("./"+name), fmt.Sprint(i, "/", name)
			if ignored[full] {
				denied++
				assert.True(t, got, "%q allows %q", pattern, name)
			} else if isExact && !ignored[full+"/a"] {
				assert.False(t, got, "%q denies %q", pattern, name)
			}
		}
		require.NoError(t, j.Close())
	}
	t.Logf("%d of %d patterns loaded, and Git ignores %d of their paths", loaded, count, denied)
	assert.Greater(t, loaded, count*2/3)
	assert.Greater(t, denied, count)
}
