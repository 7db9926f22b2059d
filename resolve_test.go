package containment_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

func TestFortyLinks(t *testing.T) {
	for end, want := range map[string]string{"f": "ok", "missing": "ok", "../secret": "ErrEscapes", "../missing": "ErrEscapes"} {
		top := testenv.Tree(t, append(roottest.Chain("store/", "l", 41, end), "store/f", "secret", "alias -> store")...)
		roottest.Expect(t, want, top+"/store", "l2")
		roottest.Expect(t, "ErrUnresolved", top+"/store", "l1")
		testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
			// A path's links count from its start, base's included.
			assert.Equal(t, want, roottest.Verdict(containment.Check(top+"/alias", top+"/alias/l3")))
			assert.ErrorIs(t, containment.Check(top+"/alias", top+"/alias/l2"), syscall.ELOOP)

			root := roottest.OpenRoot(t, top+"/store")
			assert.Equal(t, want, roottest.Verdict(root.WriteFile("l2", nil, 0o644)))
			assert.ErrorIs(t, root.WriteFile("l1", nil, 0o644), syscall.ELOOP)
		})
	}
}

func TestUnsearchableDirectory(t *testing.T) {
	testenv.NeedPermissions(t)
	top := testenv.Tree(t, "store/f", "store/locked/f", "store/blind/f", "out/locked/f", "store/esc -> ../out")
	testenv.Chmod(t, top+"/store/locked", 0o600)
	testenv.Chmod(t, top+"/out/locked", 0o600)
	testenv.Chmod(t, top+"/store/blind", 0o111)
	for name, want := range map[string]string{
		"locked": "ok", "locked/": "ok", "blind/f": "ok", "blind/new": "ok", "blind/../f": "ok",
		"locked/f": "ErrUnresolved", "locked/new": "ErrUnresolved", "locked/.": "ErrUnresolved", "locked/../f": "ErrUnresolved",
		"esc/locked/f": "ErrEscapes",
	} {
		roottest.Expect(t, want, top+"/store", name)
	}
	assert.Equal(t, 400, containment.HTTPStatus(containment.Check(top, top+"/store/locked/f")))
	roottest.Expect(t, "ErrBadRoot", top+"/store/locked", "f")
	roottest.Expect(t, "ok", top+"/store/blind", "f")
	_, err := containment.OpenRoot(top + "/store/blind")
	assert.Equal(t, "ErrBadRoot", roottest.Verdict(err))
}

func TestRelativePaths(t *testing.T) {
	top := testenv.Tree(t, "store/a/f", "store/.f", "store-old/f", "secret")
	for _, tc := range [][4]string{ // working directory, base, path, and the name or verdict
		{"", "store", "store/a/f", "a/f"},
		{"", "./store", "store/a/new", "a/new"},
		{"", "store", "store-old/f", "ErrEscapes"},
		{"", "store", "$TOP/store/a", "a"},
		{"", "store", "secret", "ErrEscapes"},
		{"store", ".", "a/f", "a/f"},
		{"store", ".", ".f", ".f"},
		{"store", "./", ".", "."},
		{"store", ".", "../secret", "ErrEscapes"},
		{"store", ".", "$TOP/secret", "ErrEscapes"},
		{"store", "$TOP/store", "../store/a", "a"},
		{"store/a", "..", "f", "a/f"},
		{"store/a", "$TOP/store", "../new", "new"},
		{"store/a", "..", "../../secret", "ErrEscapes"},
		{"store-old", "../store", "f", "ErrEscapes"},
		{"store-old", "../store", "../store/a/f", "a/f"},
	} {
		testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
			t.Chdir(filepath.Join(top, tc[0]))
			base, path := fixture.Expand(tc[1], top), fixture.Expand(tc[2], top)
			name, err := containment.Rel(base, path)
			assert.Equal(t, err == nil, containment.Contained(base, path), "%q", tc)
			if err != nil {
				assert.Equal(t, tc[3], roottest.Verdict(err), "%q", tc)
				return
			}
			assert.Equal(t, tc[3], filepath.ToSlash(name), "%q", tc)
			resolved, err := containment.Resolve(path)
			assert.NoError(t, err)
			assert.Equal(t, filepath.Join(top, "store", name), resolved)
			joined, err := containment.Join(base, "a/f")
			assert.NoError(t, err)
			assert.Equal(t, filepath.Join(top, "store/a/f"), joined)
		})
	}
}

func TestWorkingDirectoryBelowALockedOne(t *testing.T) {
	testenv.NeedPermissions(t)
	testenv.NeedDescriptors(t)
	top := testenv.Tree(t, "locked/cwd/store/f", "locked/cwd/secret", "locked/cwd/store/in -> ../store/f")
	t.Chdir(top + "/locked/cwd")
	testenv.Chmod(t, top+"/locked", 0)
	roottest.Expect(t, "ErrEscapes", "store", "../secret")
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		assert.NoError(t, containment.Check("store", "store/f"))
		assert.NoError(t, containment.Check("store", "store/in"))
	})
}

func TestNamesThatAreNotUTF8(t *testing.T) {
	if runtime.GOOS != "linux" || testenv.FoldsCase(t) {
		t.Skip("needs a file system whose names are bytes")
	}
	top := testenv.Tree(t, "store/\xff/\xfe", "secret", "store/\xfd -> \xff", "store/\xfc -> ../secret")
	roottest.Expect(t, "ok", top+"/store", "\xfd/\xfe")
	roottest.Expect(t, "ErrEscapes", top+"/store", "\xfc")
	got, err := containment.Join(top+"/store", "\xfd/\x80")
	require.NoError(t, err)
	assert.Equal(t, top+"/store/\xff/\x80", got)
}

func TestRealPathBeyondPathMax(t *testing.T) {
	testenv.NeedDescriptors(t)
	top := testenv.Tree(t, "store/f", "secret")
	// Each link "n" is short, and leads two long directories further down. On macOS,
	// its text and the rest of a path must fit in 1,024 bytes together.
	long := strings.Repeat(strings.Repeat("d", 200)+"/", 2)
	bottom := top + "/store"
	for range 12 {
		require.NoError(t, fixture.Build(bottom, long, "n -> "+long))
		bottom += "/n"
	}
	require.NoError(t, fixture.Build(bottom, "f", "out -> "+top+"/secret", "back -> "+top+"/store/f"))
	require.Equal(t, "secret", roottest.Content(t, bottom+"/out"))
	name := bottom[len(top+"/store/"):]

	roottest.Expect(t, "ErrEscapes", top+"/store", name+"/out")
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		root := roottest.OpenRoot(t, top+"/store")
		_, err := root.ReadFile(name + "/out")
		assert.ErrorIs(t, err, containment.ErrEscapes)
		for _, last := range []string{"/f", "/back", "/new"} {
			assert.NoError(t, containment.Check(top+"/store", bottom+last))
			assert.NoError(t, root.WriteFile(name+last, nil, 0o644))
			_, err = containment.Join(top+"/store", name+last)
			assert.ErrorIs(t, err, containment.ErrUnresolved, "the result is too long for the OS")
		}
	})

	t.Chdir(bottom)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		assert.NoError(t, containment.Check(top+"/store", "f"))
		assert.ErrorIs(t, containment.Check(top+"/store", "out"), containment.ErrEscapes)
	})
}

func TestLongInput(t *testing.T) {
	top := testenv.Tree(t, "a/f")
	if _, err := os.Lstat(top + "/" + strings.Repeat("n", 300)); os.IsNotExist(err) {
		t.Skip("this file system does not say that a name is too long until it is created")
	}
	for _, dir := range []string{"", "a/", "new/"} {
		roottest.Expect(t, "ok", top, dir+strings.Repeat("n", 255))
		roottest.Expect(t, "ErrUnresolved", top, dir+strings.Repeat("n", 256))
		roottest.Expect(t, "ErrUnresolved", top, dir+strings.Repeat("n", 256)+"/x")
		if hasReference {
			assert.Equal(t, "ok", reference(top, top+"/"+dir+strings.Repeat("n", 255)), dir)
			assert.Equal(t, "ErrUnresolved", reference(top, top+"/"+dir+strings.Repeat("n", 300)), dir)
		}
	}
}

func TestInputLimit(t *testing.T) {
	top := testenv.Tree(t, "a/f")
	name := strings.Repeat("a/../", 6552) + "./a///f"
	require.Len(t, name, 32767)
	got, err := containment.Join(top, name)
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(top, "a/f"), got)
	_, err = roottest.OpenRoot(t, top).Stat(name)
	assert.NoError(t, err)
	roottest.Expect(t, "ErrInvalidName", top, name+"f")
}

// A link's target must not tell what exists outside.
func TestTargetsCannotProbe(t *testing.T) {
	testenv.NeedUnix(t)
	top := testenv.Tree(t, "t/alice/f", "t/bob/x/", "t/bob/home -> x/../../alice",
		"t/alice/exists -> ../bob/x/../../alice/f", "t/alice/absent -> ../bob/y/../../alice/f",
		"t/alice/ancestors -> ../../t/../t/alice/f", "t/alice/absolute -> $TOP/t/../t/alice/f", "t/alice/alias -> ../bob/home/f")
	alice := top + "/t/alice"
	require.Equal(t, "t/alice/f", roottest.Content(t, alice+"/exists"))
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		for name, want := range map[string]string{"exists": "ErrEscapes", "absent": "ErrEscapes", "ancestors": "ok", "absolute": "ok", "alias": "ok"} {
			_, err := containment.Join(alice, name)
			assert.Equal(t, want, roottest.Verdict(err), name)
			_, err = roottest.OpenRoot(t, alice).ReadFile(name)
			assert.Equal(t, want, roottest.Verdict(err), name)
		}
		assert.NoError(t, containment.Check(alice, alice+"/exists"), "for a path, only where it lands counts")
	})
}

func TestRootInAnotherCase(t *testing.T) {
	top := testenv.Tree(t, "store/f", "secret")
	want := "ErrEscapes"
	if testenv.FoldsCase(t) {
		want = "ok"
	} else {
		require.NoError(t, fixture.Build(top, "STORE/F"))
	}
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		assert.Equal(t, want, roottest.Verdict(containment.Check(top+"/store", top+"/STORE/F")))
		assert.Equal(t, "ErrEscapes", roottest.Verdict(containment.Check(top+"/store", top+"/STORE/../SECRET")))
	})
}

func TestTopAsBase(t *testing.T) {
	testenv.NeedUnix(t)
	top := testenv.Tree(t, "f")
	for _, name := range []string{top[1:] + "/f", "../.." + top + "/f"} {
		roottest.Expect(t, "ok", "/", name)
		got, err := containment.Join("/", name)
		assert.NoError(t, err)
		assert.Equal(t, top+"/f", got)
	}
	_, err := containment.Join("/", "..")
	assert.ErrorIs(t, err, containment.ErrIsRoot)
}

func TestExplain(t *testing.T) {
	top := testenv.Tree(t, "store/f", "out/secret", "store/esc -> ../out")
	at := func(name string) string { return filepath.Join(top, name) }
	trace := containment.Explain(at("store"), at("store/esc/secret"))
	assert.Equal(t, []containment.Step{
		{Component: "store", At: at("store"), Inside: true},
		{Component: "esc", At: at("store/esc"), Target: filepath.FromSlash("../out"), Inside: true},
		{Component: "..", At: top},
		{Component: "out", At: at("out")},
		{Component: "secret", At: at("out/secret")},
	}, trace.Steps[len(trace.Steps)-5:])
	assert.Equal(t, at("out/secret"), trace.Resolved)
	assert.Contains(t, trace.String(), at("store/esc")+" -> "+filepath.FromSlash("../out")+"\noutside  ..")
	assert.True(t, strings.HasSuffix(trace.String(), "\nrefused: path escapes the root"))

	trace = containment.Explain(at("store"), at("store/f/\x1b"))
	assert.Empty(t, trace.Resolved)
	assert.Equal(t, at("store/f/\x1b"), trace.Steps[len(trace.Steps)-1].At)
	assert.NotContains(t, trace.String(), "\x1b")
	assert.True(t, strings.HasSuffix(containment.Explain(top, top).String(), "\ncontained"))
}

// The kernel may finish a walk only from a directory, and base may hold a "..".
func TestShortcutAfterALink(t *testing.T) {
	top := testenv.Tree(t, "other/", "store/f", "store/a/b/g", "store/back -> $TOP/store/a", "store/up -> ../../x", "store/to-f -> f")
	roottest.Expect(t, "ok", top+"/store", "a/b/g")
	roottest.Expect(t, "ErrUnresolved", top+"/store", "to-f/a/b/g")

	testenv.NeedLiteralDots(t)
	base := top + "/other/../store"
	roottest.Expect(t, "ErrEscapes", base, "up")
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		name, err := containment.Rel(base, base+"/../../"+filepath.Base(top)+"/store/back/b")
		assert.NoError(t, err)
		assert.Equal(t, "a/b", name)
	})
}

func TestExplainOfALongPathIsShort(t *testing.T) {
	top := testenv.Dir(t)
	path := top + strings.Repeat("/n", 16000)
	trace := containment.Explain(top, path)
	require.NoError(t, trace.Err)
	assert.Less(t, len(trace.String()), 200*len(path))
	assert.Contains(t, trace.String(), "lands on "+filepath.Clean(path))
}

func TestJoinWithEveryKindOfBase(t *testing.T) {
	testenv.NeedLiteralDots(t)
	top := testenv.Tree(t, "cwd/", "real/store/d/f", "real/store/in -> d", "real/store/esc -> ../secret", "real/secret", "store/d/f",
		"rel -> real/store", "abs -> $TOP/real/store", "twice -> rel", "real/sub/back -> ../store", "sub -> real/sub", "file -> real/secret")
	t.Chdir(top + "/cwd")
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		for _, base := range []string{"real/store", "rel", "abs/", "twice", "sub/back", "sub/../store", "rel/."} {
			for _, base := range []string{top + "/" + base, "./../" + base} {
				for name, want := range map[string]string{"d/f": "d/f", "d/new/x": "d/new/x", "in/f": "d/f", "in/": "in", "esc": "ErrEscapes", ".": "ErrIsRoot"} {
					got, err := containment.Join(base, name)
					if err != nil {
						got = roottest.Verdict(err)
					}
					assert.Equal(t, want, strings.TrimPrefix(got, top+"/real/store/"), "Join(%q, %q)", base, name)
				}
			}
		}
		_, err := containment.Join(top+"/file", "x")
		assert.ErrorIs(t, err, containment.ErrBadRoot)
	})
}
