package jail_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

func TestOnlyTheProjectByDefault(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		b := newJail(t, jail.Config{}, "proj/d/f", "out/f", "proj-evil/f", "out/node_modules/f")
		t.Chdir(b.host("out"))
		b.refuses(containment.ErrEscapes, allOps, "../out/f", "$TOP/out/f", "$TOP/out/new", "$TOP/proj-evil/f",
			"d/../../out/f", "..", "$TOP", "$TOP/proj/../out/f", "$TOP/out/node_modules/f")
		for _, path := range list("d/f", "./d//f", "d/../d/f", "$TOP/proj/d/f", "../proj/d/f") {
			b.reads(path, "proj/d/f")
		}
		b.writes("f", "proj/f")
		b.writes("$TOP/proj/d/new", "proj/d/new")
		assert.Empty(t, b.Relaxations())
	})
}

func TestMostSpecificRootWins(t *testing.T) {
	b := newJail(t, jail.Config{
		Writable: list("../sib", "ro/out", "$TOP/both", "$TOP/lib/build"),
		ReadOnly: list("ro", "ro/out/keep", "$TOP/both/", "$TOP/lib"),
	}, "proj/ro/f", "proj/ro/out/keep/f", "sib/f", "both/f", "lib/f", "lib/build/")
	for _, entry := range list("proj/ro/f", "proj/ro/out/keep/f", "both/f", "lib/f") {
		b.reads("$TOP/"+entry, entry)
		b.refuses(jail.ErrReadOnly, changeOps, "$TOP/"+entry)
	}
	b.writes("ro/out/f", "proj/ro/out/f")
	b.writes("../sib/f", "sib/f")
	b.writes("../lib/build/f", "lib/build/f")

	b = newJail(t, jail.Config{ReadOnly: list(".")}, "proj/f")
	b.reads("f", "proj/f")
	b.refuses(jail.ErrReadOnly, changeOps, "f", "new")
}

func TestLinksHaveTheAccessOfWhereTheyLand(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		b := newJail(t, jail.Config{Writable: list("../sib"), ReadOnly: list("../lib")},
			"sib/f", "lib/f", "out/f", "proj/f", "alias -> proj", "out/deep/alias -> ../../proj",
			"proj/sib -> ../sib", "proj/lib -> $TOP/lib", "proj/libf -> lib/f", "lib/back -> ../proj/f",
			"proj/out -> ../out", "proj/outf -> ../out/f", "proj/dangling -> ../out/new", "proj/dangling-ro -> ../lib/new",
			"proj/round -> ../out/deep/alias/f")
		b.reads("lib/f", "lib/f")
		b.reads("$TOP/alias/f", "proj/f")
		b.reads("round", "proj/f")
		b.writes("sib/f", "sib/f")
		b.writes("lib/back", "proj/f")
		b.refuses(jail.ErrReadOnly, writeOps, "lib/f", "libf", "dangling-ro", "lib/new/dir")
		b.refuses(containment.ErrEscapes, followOps, "out", "out/", "out/f", "outf", "dangling")

		// Remove, Rename and Lstat go by the entry.
		b.refuses(jail.ErrReadOnly, unlinkOps, "lib/back", "lib/f")
		b.refuses(containment.ErrEscapes, join(unlinkOps, lstatOps), "$TOP/alias", "out/f")
		fi, err := b.Lstat("outf")
		require.NoError(t, err)
		assert.Equal(t, fs.ModeSymlink, fi.Mode().Type())
		assert.ErrorIs(t, b.Remove("sib/"), syscall.ENOTDIR)
		assert.NoError(t, b.Rename("outf", "libf"))
		assert.NoError(t, b.Remove("libf"))
		assert.NoError(t, b.RemoveAll("lib"))
		assert.NoError(t, b.RemoveAll("out/"))
		for _, link := range list("outf", "libf", "lib", "out") {
			assert.ErrorIs(t, failure(os.Lstat(b.host("proj/"+link))), fs.ErrNotExist)
		}
		assert.FileExists(t, b.host("lib/f"))
		assert.FileExists(t, b.host("out/f"))
	})
}

func TestDotDotOutsideIsRefused(t *testing.T) {
	testenv.NeedUnix(t)
	b := newJail(t, jail.Config{ReadOnly: list("../sib")}, "proj/f", "proj/d/", "sib/f", "out/d/", "proj/out -> ../out", "proj/top -> /",
		"proj/probe -> ../out/d/../../proj/f", "proj/chain -> out/../proj/f", "proj/fine -> d/../../sib/f",
		"out/own -> d/../../proj", "proj/via -> d/../../out")
	probes := list("$TOP/out/../proj/f", "../out/../proj/f", "out/../proj/f", "top/..$TOP/proj/f", "/..$TOP/proj/f", "probe", "chain")
	for _, path := range probes {
		full := b.path(path)
		if full[0] != '/' {
			full = b.top + "/proj/" + full
		}
		assert.NoError(t, failure(os.Stat(full)), "an unguarded call must reach the file")
	}
	b.refuses(containment.ErrEscapes, followOps, probes...)
	assert.ErrorContains(t, b.read(probes[0]), `".."`)

	b.plant("proj/up -> $TOP/../" + b.top[strings.LastIndexByte(b.top, '/')+1:] + "/sib/f")
	b.reads("up", "sib/f")
	b.reads("fine", "sib/f")
	b.reads("../sib/../proj/f", "proj/f")
	b.reads("via/own/f", "proj/f") // A link that lies outside is the host's own.
}

func TestFailuresOutsideAllLookAlike(t *testing.T) {
	ops := allOps
	if testing.Short() {
		ops = join(readOps[:1], lstatOps[:1], writeOps[:1], unlinkOps[:1])
	}
	for _, admit := range []bool{false, true} {
		b := newJail(t, jail.Config{Deny: list(".env"), AdmitCaches: admit},
			"out/dir/x", "out/dir/.env", "out/file", "out/loop -> loop", "out/link -> dir", "out/dangling -> none", "out/locked/x", "proj/out -> ../out")
		testenv.Chmod(t, b.host("out/locked"), 0)
		for _, form := range list("$TOP/out/%", "out/%/x", "../out/%/.env", "out/%/x/y/../z", "out/%/node_modules/x", "out/%/", "out/%/"+strings.Repeat("n", 300)) {
			for _, o := range ops {
				reasons := map[string]bool{}
				for _, name := range list("dir", "file", "loop", "link", "dangling", "locked", "none") {
					err := o.do(b.Jail, b.path(strings.Replace(form, "%", name, 1)))
					require.ErrorIs(t, err, containment.ErrEscapes, "%s %s %s", o.name, form, name)
					require.NotErrorIs(t, err, fs.ErrNotExist)
					reasons[strings.Replace(errors.Unwrap(err).Error(), b.path("out/"+name+"/"), "", 1)] = true
				}
				assert.Len(t, reasons, 1, "%s %s", o.name, form)
			}
		}
	}

	b := newJail(t, jail.Config{}, "out/node_modules/file", "proj/dep -> ../out/node_modules")
	testenv.NeedUnix(t)
	assert.Equal(t, errors.Unwrap(b.read("dep/none/x/../y")), errors.Unwrap(b.read("dep/file/x/../y")))
}

func TestRootsStay(t *testing.T) {
	b := newJail(t, jail.Config{Writable: list("a/b/out", "../sib")}, "proj/a/b/out/f", "proj/a/other/f", "proj/empty/", "sib/")
	b.refuses(containment.ErrIsRoot, unlinkOps, ".", "./", "a/..", "$TOP/proj", "$TOP/proj/", "../sib", "a/b/out", "a/b/out/.", "a/b", "a")
	b.refuses(containment.ErrInvalidName, unlinkOps, "a/other/.", "empty/./")
	assert.ErrorIs(t, b.put("."), containment.ErrNotRegular)
	assert.NoError(t, b.MkdirAll(".", 0o755))
	assert.NoError(t, b.RemoveAll("a/other"))
	assert.NoError(t, b.Remove("a/b/out/f"))
	assert.NoError(t, b.Remove("empty/"))
}

func TestRenameBetweenRoots(t *testing.T) {
	b := newJail(t, jail.Config{Writable: list("../sib", "out")}, "proj/d/f", "proj/out/", "sib/")
	require.NoError(t, b.rename("d", "../sib/d"))
	require.NoError(t, b.rename("$TOP/sib/d/f", "out/g"))
	require.NoError(t, b.rename("out/g", "h"))
	b.reads("h", "proj/d/f")
	assert.DirExists(t, b.host("sib/d"))
}

func TestUnconfined(t *testing.T) {
	b := newJail(t, jail.Config{Unconfined: true, AdmitCaches: true, ReadOnly: list("../lib", "../later"), Deny: list("*.pem")},
		"out/f", "out/d/", "out/k.pem", "lib/f", "out/node_modules/f")
	b.reads("$TOP/out/d/../f", "out/f")
	b.reads("../out/node_modules/f", "out/node_modules/f")
	b.writes("../out/node_modules/f", "out/node_modules/f")
	assert.NoError(t, b.MkdirAll(b.path("$TOP/new/dir"), 0o755))
	assert.NoError(t, b.rename("../out/f", "f"))
	assert.NoError(t, b.RemoveAll(b.path("../new")))
	b.refuses(jail.ErrReadOnly, changeOps, "../lib/f", "../later/f")
	b.refuses(jail.ErrDenied, allOps, "../out/k.pem")
	b.refuses(containment.ErrIsRoot, unlinkOps, ".")
	assert.Len(t, b.Relaxations(), 3)
}

func TestBadRequests(t *testing.T) {
	b := newJail(t, jail.Config{}, "home/user/f", "proj/~/f", "proj/~$a.docx", "proj/~bob/f", "proj/$HOME/f", "proj/f")
	b.refuses(containment.ErrInvalidName, allOps, "", "a\x00b", strings.Repeat("a/", 20000), "~", "~/f", "~/new/dir")
	assert.ErrorContains(t, b.read("~/f"), "not expanded")
	for _, name := range list("./~/f", "~$a.docx", "~bob/f", "$HOME/f") {
		b.reads(name, "proj/"+strings.TrimPrefix(name, "./"))
	}
	for _, a := range []jail.Access{0, 3} {
		assert.ErrorIs(t, failure(b.Resolve("f", a)), fs.ErrInvalid)
	}
}

func TestRefusalsNameRuleAndSetting(t *testing.T) {
	top := tree(t, "proj/.git/f", "lib/f", "out/f", "envlib/f")
	t.Setenv("APP_READ_ONLY", top+"/envlib")
	b := jailed(t, top, jail.Config{ReadOnly: list(".git", top+"/lib"), Deny: list("*.pem"), EnvPrefix: "APP"})
	for _, c := range []struct {
		err  error
		says []string
	}{
		{b.read("../out/f"), list("outside every root", "ReadOnly or APP_READ_ONLY")},
		{b.put("../out/f"), list("outside every root", "Writable or APP_WRITABLE")},
		{b.put(".git/f"), list("read-only", `".git" in ReadOnly`, "Writable")},
		{b.put("../lib/f"), list("read-only", "in ReadOnly")},
		{b.put("../envlib/f"), list("read-only", "in APP_READ_ONLY")},
		{b.read("a.pem"), list("denied", `"*.pem"`, "Deny")},
		{b.Remove("."), list("no root can be removed", "Root")},
		{b.rename("\x1b[2J.pem", "x"), list(`\x1b[2J`)},
	} {
		for _, text := range c.says {
			assert.ErrorContains(t, c.err, text)
		}
		assert.NotContains(t, c.err.Error(), top)
		assert.NotContains(t, c.err.Error(), "\x1b")
	}
	for _, err := range []error{jail.ErrReadOnly, jail.ErrDenied} {
		assert.ErrorIs(t, err, fs.ErrPermission)
		assert.Equal(t, 403, containment.HTTPStatus(err))
	}
	var pathErr *fs.PathError
	require.ErrorAs(t, b.read("./missing"), &pathErr)
	assert.Equal(t, b.path("./missing"), pathErr.Path)
	var linkErr *os.LinkError
	require.ErrorAs(t, b.Rename("missing", "other"), &linkErr)
	assert.Equal(t, list("missing", "other"), list(linkErr.Old, linkErr.New))
}

func TestTheHintAtACacheShowsNoOtherFile(t *testing.T) {
	b := newJail(t, jail.Config{}, "out/file", "out/dir/", "proj/file -> ../out/file/node_modules",
		"proj/dir -> ../out/dir/node_modules", "proj/none -> ../out/none/node_modules")
	for _, form := range list("%/x", "../out/%/go/./pkg/mod/x") {
		want := errors.Unwrap(b.read(strings.Replace(form, "%", "file", 1)))
		require.ErrorIs(t, want, containment.ErrEscapes)
		for _, name := range list("dir", "none") {
			assert.EqualError(t, errors.Unwrap(b.read(strings.Replace(form, "%", name, 1))), want.Error(), form)
		}
	}
	b.plant("out/dir/node_modules/")
	assert.ErrorContains(t, b.read("dir/x"), "AdmitCaches")
}

func TestRenameChangesLetterCase(t *testing.T) {
	b := newJail(t, jail.Config{}, "proj/readme", "probe/lower")
	require.NoError(t, os.Rename(b.host("probe/lower"), b.host("probe/LOWER")))
	if entries, _ := os.ReadDir(b.host("probe")); names(entries)[0] != "LOWER" {
		t.Skip("needs a system on which a rename can change letter case")
	}
	require.NoError(t, b.Rename("readme", "README"))
	entries, err := b.ReadDir(".")
	require.NoError(t, err)
	assert.Equal(t, list("README"), names(entries))
}
