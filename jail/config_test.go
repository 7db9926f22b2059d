package jail_test

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// relaxed returns a line for each relaxation.
func (b testJail) relaxed() (lines []string) {
	for _, r := range b.Relaxations() {
		assert.NotEmpty(b.t, r.Detail)
		lines = append(lines, r.Source+" "+r.Access.String()+" "+filepath.ToSlash(strings.Replace(r.Path, b.top, "$TOP", 1)))
	}
	return lines
}

func TestExpansion(t *testing.T) {
	t.Setenv("NAME", "lib")
	t.Setenv("TWICE", "$NAME")
	for entry, dir := range map[string]string{
		"~": "home/user", "~/x": "home/user/x", "$HOME/x": "home/user/x", "${HOME}/x/": "home/user/x",
		"$TOP/$NAME": "lib", "$TOP/${NAME}2//": "lib2", "$TOP/$NAME-$NAME": "lib-lib", "../$NAME": "lib",
		"$TOP/$TWICE": "$NAME", "$TOP/$$NAME": "$NAME", "$TOP/a$": "a$", "$TOP/$1": "$1", "$TOP/~": "~",
	} {
		b := newJail(t, jail.Config{Writable: list("", entry, entry)}, dir+"/")
		assert.Equal(t, list("Writable write $TOP/"+dir), b.relaxed(), entry)
	}
}

func TestHomeFallsBackToThePlatform(t *testing.T) {
	top := tree(t)
	t.Setenv("HOME", "")
	home, err := os.UserHomeDir()
	if u, userErr := user.Current(); err != nil && userErr == nil {
		home, err = u.HomeDir, nil
	}
	if err != nil || home == "" {
		t.Skip("needs a user with a home directory")
	}
	want, err := containment.Resolve(filepath.Join(home, "containment-missing"))
	if err != nil {
		t.Skip("needs a home directory that can be searched")
	}
	got := jailed(t, top, jail.Config{ReadOnly: list("~/containment-missing")}).Relaxations()
	require.Len(t, got, 1)
	assert.Equal(t, want, got[0].Path)
}

func TestNewReportsEveryBadEntry(t *testing.T) {
	top := tree(t, "file", "proj/é/")
	testenv.NoLeaks(t)
	t.Setenv("EMPTY", "")
	t.Setenv("APP_WRITABLE", "$JAIL_UNSET_3")
	j, err := jail.New(jail.Config{
		Root:            top + "/proj",
		Writable:        list("$JAIL_UNSET_1/", "../missing", "../file", top),
		ReadOnly:        list("${EMPTY}/$JAIL_UNSET_2", "${TOP", "${}", "${TOP:-x}", "~bob/x", "é/ü", "é/fine", "a\x00b"),
		InstructionDirs: list("$JAIL_UNSET_4"),
		Deny:            list("[", "a*[b-", "a/!(b)", "a/b", "fine"),
		DenyExcept:      list("[", "fine"),
		EnvPrefix:       "APP",
	})
	assert.Nil(t, j)
	require.ErrorIs(t, err, containment.ErrBadRoot)
	assert.ErrorIs(t, err, path.ErrBadPattern)
	assert.NotErrorIs(t, err, fs.ErrNotExist)
	assert.Equal(t, 500, containment.HTTPStatus(err))
	lines := strings.Split(err.Error(), "\n")
	want := [][2]string{
		{"Writable $JAIL_UNSET_1/:", "empty: $JAIL_UNSET_1"}, {"Writable ../missing:", ""}, {"Writable ../file:", ""},
		{"APP_WRITABLE $JAIL_UNSET_3:", ""}, {"ReadOnly ${EMPTY}/$JAIL_UNSET_2:", "$EMPTY, $JAIL_UNSET_2"},
		{"ReadOnly ${TOP:", `"}"`}, {"ReadOnly ${}:", `"}"`}, {"ReadOnly ${TOP:-x}:", `"}"`}, {"ReadOnly ~bob/x:", "./~"},
		{`ReadOnly "a\x00b":`, "NUL"}, {"InstructionDirs $JAIL_UNSET_4:", ""},
		{"Deny [:", ""}, {"Deny a*[b-:", ""}, {"Deny a/!(b):", "DenyExcept"}, {"DenyExcept [:", ""},
	}
	require.Len(t, lines, len(want), err)
	for i, w := range want {
		assert.True(t, strings.HasPrefix(lines[i], w[0]), lines[i])
		assert.Contains(t, lines[i], w[1])
	}
}

func TestBadRoot(t *testing.T) {
	top := tree(t, "file")
	for _, root := range list("", "$JAIL_UNSET/", top+"/missing", top+"/file", top+"/file/x") {
		_, err := jail.New(jail.Config{Root: root, ReadOnly: list(".git", "$JAIL_OTHER"), InstructionDirs: list(top), Unconfined: true})
		assert.ErrorIs(t, err, containment.ErrBadRoot, root)
		assert.ErrorContains(t, err, "Root "+root)
		assert.ErrorContains(t, err, "JAIL_OTHER")
	}
	t.Chdir(top)
	b := jailed(t, top, jail.Config{Root: "proj/"})
	t.Chdir(b.host("home"))
	b.writes("f", "proj/f")
}

func TestMissingRootIsErrNoRoot(t *testing.T) {
	top := tree(t, "file")
	for root, isMissing := range map[string]bool{"missing": true, "missing/x": true, "file": false, "file/x": false, "$JAIL_UNSET": false} {
		for _, c := range []jail.Config{{Root: top + "/" + root}, {Root: top, Writable: list(root)}} {
			_, err := jail.New(c)
			assert.ErrorIs(t, err, containment.ErrBadRoot, c)
			assert.NotErrorIs(t, err, fs.ErrNotExist, c)
			assert.Equal(t, isMissing, errors.Is(err, containment.ErrNoRoot), c)
		}
	}
	needMovableRoots(t)
	b := jailed(t, top, jail.Config{})
	require.NoError(t, os.Remove(b.host("proj")))
	for _, o := range writeOps {
		assert.ErrorIs(t, o.do(b.Jail, "f"), containment.ErrNoRoot, o.name)
		assert.ErrorIs(t, o.do(b.Jail, b.host("proj/d/f")), containment.ErrNoRoot, o.name)
	}
}

func TestLinkedRoots(t *testing.T) {
	b := newJail(t, jail.Config{Root: "$TOP/alias/", ReadOnly: list("$TOP/to-lib", "../lib", "../to-new")},
		"lib/f", "alias -> proj", "to-lib -> lib", "to-new -> proj/new")
	b.writes("$TOP/alias/f", "proj/f")
	b.reads("$TOP/to-lib/f", "lib/f")
	b.refuses(jail.ErrReadOnly, changeOps, "new")
	assert.Equal(t, list("ReadOnly read $TOP/lib"), b.relaxed())
	got, err := b.Resolve(b.path("$TOP/alias/d/new"), jail.Write)
	assert.NoError(t, err)
	assert.Equal(t, b.host("proj/d/new"), got)
}

func TestEnvironmentIsOptIn(t *testing.T) {
	top := tree(t, "a/f", "b/f", "c/f")
	separator := string(os.PathListSeparator)
	for _, prefix := range list("", "APP") {
		t.Setenv(prefix+"_WRITABLE", separator+"$TOP/a"+separator+separator+"../b/")
		t.Setenv(prefix+"_READ_ONLY", "../c")
	}
	b := jailed(t, top, jail.Config{})
	b.refuses(containment.ErrEscapes, allOps, "../a/f", "../c/f")
	assert.Empty(t, b.Relaxations())

	b = jailed(t, top, jail.Config{EnvPrefix: "APP"})
	b.writes("../a/f", "a/f")
	b.reads("../c/f", "c/f")
	b.refuses(jail.ErrReadOnly, changeOps, "../c/f")
	assert.Equal(t, list("APP_WRITABLE write $TOP/a", "APP_WRITABLE write $TOP/b", "APP_READ_ONLY read $TOP/c"), b.relaxed())
}

func TestRelaxations(t *testing.T) {
	top := tree(t, "proj/.git/", "proj/out/", "proj/skills/", "sib/", "both/", "skills/")
	slash := filepath.ToSlash(filepath.VolumeName(top)) + "/"
	for _, c := range []struct {
		config jail.Config
		want   []string
		detail string
	}{
		{config: jail.Config{ReadOnly: list(".git", "none", "."), Writable: list("out", "."), Deny: list("x"),
			InstructionDirs: list("skills"), AdmitCaches: true, EnvPrefix: "JAIL_UNSET"}},
		{jail.Config{Writable: list("../sib", "../both"), ReadOnly: list("../both", "../none", "../none/"), InstructionDirs: list("../skills")},
			list("Writable write $TOP/sib", "ReadOnly read $TOP/both", "ReadOnly read $TOP/none", "InstructionDirs read $TOP/skills"), "outside"},
		{jail.Config{Unconfined: true}, list("Unconfined write /"), "every path"},
		{jail.Config{Root: "~"}, list("Root write $TOP/home/user"), "whole home"},
		{jail.Config{Root: "~/.."}, list("Root write $TOP/home"), "ancestor of the home"},
		{jail.Config{ReadOnly: list("~")}, list("ReadOnly read $TOP/home/user"), "whole home"},
		{jail.Config{Root: slash}, list("Root write " + slash), "whole file system"},
	} {
		b := jailed(t, top, c.config)
		require.Equal(t, c.want, b.relaxed())
		if c.want != nil {
			assert.Contains(t, b.Relaxations()[0].Detail, c.detail)
		}
	}
}

func TestRelaxationsTellOfALinkInTheProject(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list("vendor", "inner", "../alias")},
		"a/", "b/", "proj/d/", "proj/vendor -> ../a", "proj/inner -> d", "alias -> b")
	require.Equal(t, list("ReadOnly read $TOP/a", "ReadOnly read $TOP/b"), b.relaxed())
	assert.Contains(t, b.Relaxations()[0].Detail, "through a link in a writable root")
	assert.NotContains(t, b.Relaxations()[1].Detail, "link")
}

func TestWarn(t *testing.T) {
	var out bytes.Buffer
	logger := slog.New(slog.NewJSONHandler(&out, nil))
	newJail(t, jail.Config{}).Warn(logger)
	assert.Empty(t, out.String())

	b := newJail(t, jail.Config{Unconfined: true, Writable: list("../si\u202eb")}, "si\u202eb/")
	b.Warn(logger)
	assert.Equal(t, 2, strings.Count(out.String(), `"level":"WARN"`))
	assert.Contains(t, out.String(), `"source":"Writable"`)
	assert.Contains(t, out.String(), `"access":"write"`)
	assert.NotContains(t, out.String(), "\u202e")

	defer slog.SetDefault(slog.Default())
	slog.SetDefault(logger)
	b.Warn(nil)
	assert.Equal(t, 4, strings.Count(out.String(), `"level":"WARN"`))
}

func TestMissingWritableRootSaysSo(t *testing.T) {
	tree(t, "proj/there/")
	_, err := jail.New(jail.Config{Root: "$TOP/proj", Writable: list("there", "gone/deep")})
	assert.EqualError(t, err, "Writable gone/deep: unusable root: "+syscall.ENOENT.Error())
}

func TestLiteral(t *testing.T) {
	t.Setenv("ID", "1")
	top := tree(t, "t/1/f", "t/1/data/", "t/$ID/f", "t/$ID/~/", "t/$ID/$ID/", "t/${/f", "t/a$$b/f", "t/a$b/", "t/$JAIL_UNSET/f", "t/c$/f")
	t.Chdir(top)
	for _, id := range list("$ID", "${", "a$$b", "$JAIL_UNSET") {
		dir := top + "/t/" + id
		for _, c := range []jail.Config{
			{Root: dir}, {Root: "t/" + id}, {Root: dir + "/data"}, {Root: top + "/proj", Writable: list(dir)},
			{Root: top + "/proj", ReadOnly: list(dir + "/.git")}, {Root: top + "/proj", InstructionDirs: list(dir)},
		} {
			_, err := jail.New(c)
			require.ErrorIs(t, err, containment.ErrBadRoot, c)
			for _, text := range list("ambiguous", "Literal", `"$$"`) {
				assert.ErrorContains(t, err, text)
			}
		}
		jailed(t, top, jail.Config{Root: dir, Literal: true}).reads("f", "t/"+id+"/f")
		jailed(t, top, jail.Config{Root: top + "/t/" + strings.ReplaceAll(id, "$", "$$")}).reads("f", "t/"+id+"/f")
	}
	jailed(t, top, jail.Config{Root: top + "/t/${ID}"}).reads("f", "t/1/f")
	jailed(t, top, jail.Config{Root: top + "/t/c$"}).reads("f", "t/c$/f")

	t.Setenv("APP_READ_ONLY", "$ID")
	b := jailed(t, top, jail.Config{Root: top + "/t/$ID", ReadOnly: list("~"), EnvPrefix: "APP", Literal: true})
	assert.ErrorIs(t, b.put("./~/f"), jail.ErrReadOnly)
	assert.ErrorIs(t, b.put("$ID/f"), jail.ErrReadOnly)
	assert.Empty(t, b.Relaxations())

	t.Chdir(top + "/t")
	assert.ErrorContains(t, failure(jail.New(jail.Config{Root: "$ID/data"})), "ambiguous")

	// A stray directory named "~" makes only "~" itself ambiguous.
	t.Chdir(top + "/t/$ID")
	assert.ErrorContains(t, failure(jail.New(jail.Config{Root: "~"})), "ambiguous")
	require.NoError(t, os.Mkdir(top+"/home/user/app", 0o755))
	jailed(t, top, jail.Config{Root: "~/app"}).writes("f", "home/user/app/f")
}

func TestRoots(t *testing.T) {
	b := newJail(t, jail.Config{Writable: list("../sib"), ReadOnly: list(".git", "typo"), AdmitCaches: true}, "sib/", "proj/.git/", "c/node_modules/f")
	b.reads("../c/node_modules/f", "c/node_modules/f")
	roots, unmatched := b.Roots()
	assert.Equal(t, []jail.Root{
		{Source: "Root", Entry: "$TOP/proj", Path: b.host("proj"), Access: jail.Write},
		{Source: "Writable", Entry: "../sib", Path: b.host("sib"), Access: jail.Write, Relaxes: "a root outside the project"},
		{Source: "ReadOnly", Entry: ".git", Path: b.host("proj/.git"), Access: jail.Read},
		{Source: "ReadOnly", Entry: "typo", Path: b.host("proj/typo"), Access: jail.Read},
		{Source: "AdmitCaches", Entry: "node_modules", Path: b.host("c/node_modules"), Access: jail.Read, Relaxes: "a package cache (node_modules), admitted on first use"},
	}, roots)
	assert.Equal(t, []jail.Unmatched{{Source: "ReadOnly", Entry: "typo", Reason: b.host("proj/typo") + " does not exist"}}, unmatched)
}
