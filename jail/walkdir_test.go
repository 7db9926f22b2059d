package jail_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// walked returns the paths that WalkDir gives, and checks that the jail takes each.
func (b testJail) walked(top string) (paths []string) {
	b.t.Helper()
	require.NoError(b.t, b.WalkDir(b.path(top), func(path string, entry fs.DirEntry, err error) error {
		require.NoError(b.t, err)
		want, err := b.Lstat(path)
		require.NoError(b.t, err)
		got, err := entry.Info()
		require.NoError(b.t, err)
		assert.True(b.t, os.SameFile(want, got), path)
		assert.Equal(b.t, filepath.Base(path), entry.Name())
		assert.Equal(b.t, want.Mode().Type(), entry.Type())
		paths = append(paths, filepath.ToSlash(strings.Replace(path, b.top, "$TOP", 1)))
		return nil
	}))
	return paths
}

func TestWalkDir(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		b := newJail(t, jail.Config{Deny: list(".env", "secrets"), ReadOnly: list("../lib", "d/ro"), AdmitCaches: true},
			"proj/a", "proj/d/.ENV", "proj/d/ro/f", "proj/d/z", "proj/secrets/f", "proj/~/f", "proj/x~1/f", "lib/f", "lib/.env", "c/node_modules/f")
		assert.Equal(t, list(".", "a", "d", "d/ro", "d/ro/f", "d/z", "x~1", "x~1/f", "./~", "./~/f"), b.walked("."))
		for top, want := range map[string][]string{
			"d": list("d", "d/ro", "d/ro/f", "d/z"), "./d/ro/": list("./d/ro/", "./d/ro/f"), "a": list("a"), "x~1": list("x~1", "x~1/f"),
			"../lib": list("../lib", "../lib/f"), "$TOP/lib": list("$TOP/lib", "$TOP/lib/f"),
			"../c/node_modules": list("../c/node_modules", "../c/node_modules/f"),
		} {
			assert.Equal(t, want, b.walked(top))
		}
	})
}

func TestWalkDirEntersNoLink(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list("secrets")}, "out/f", "proj/secrets/f", "proj/d/e/f", "proj/d/out -> ../../out", "proj/d/s -> ../secrets", "proj/link -> d/e")
	assert.Equal(t, list("d", "d/e", "d/e/f", "d/out", "d/s"), b.walked("d"))
	assert.Equal(t, list("link"), b.walked("link"))
	assert.Equal(t, list("link/", "link/f"), b.walked("link/"))
	b.refuses(containment.ErrEscapes, lstatOps, "d/out/")
	b.refuses(jail.ErrDenied, lstatOps, "d/s/")

	var seen []string
	var swapped error
	require.NoError(t, b.WalkDir("d", func(path string, entry fs.DirEntry, err error) error {
		if seen = append(seen, entry.Name()); err != nil {
			swapped = err
		} else if entry.Name() == "e" {
			require.NoError(t, errors.Join(b.Rename(path, "gone"), b.Rename("d/s", path)))
		}
		return nil
	}))
	assert.NotContains(t, seen, "f")
	assert.ErrorIs(t, swapped, containment.ErrSymlink)
}

func TestWalkDirHasTheRulesOfFilepath(t *testing.T) {
	b := newJail(t, jail.Config{}, "proj/a/b/c", "proj/a/b/d", "proj/a/e", "proj/a/f/g", "proj/h")
	for _, top := range list("proj", "proj/a", "proj/h", "proj/none") {
		for _, answer := range []error{nil, fs.SkipDir, fs.SkipAll, containment.ErrSymlink, &fs.PathError{Op: "own", Err: fs.ErrClosed}} {
			for _, at := range []int{0, 1, 3, 5} {
				record := func(walk func(string, fs.WalkDirFunc) error) (calls []string, err error) {
					err = walk(b.host(top), func(path string, entry fs.DirEntry, err error) error {
						if calls = append(calls, fmt.Sprint(path, entry, errors.Is(err, fs.ErrNotExist))); len(calls) == at+1 {
							return answer
						}
						return nil
					})
					return calls, err
				}
				want, wantErr := record(filepath.WalkDir)
				got, err := record(b.WalkDir)
				require.Equal(t, want, got)
				require.Equal(t, wantErr, err)
			}
		}
	}
}

func TestWalkDirTakesNamesThatAreNotUTF8(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list(".env")})
	const latin1 = "caf\xe9"
	err := os.Mkdir(b.host("proj/"+latin1), 0o755)
	if entries, _ := os.ReadDir(b.host("proj")); err != nil || len(entries) != 1 || entries[0].Name() != latin1 {
		t.Skip("needs a file system that takes any bytes")
	}
	b.plant("proj/"+latin1+"/f", "proj/"+latin1+"/.env")
	assert.Equal(t, list(".", latin1, latin1+"/f"), b.walked("."))
}

func TestWalkDirReportsInTheCallersSpelling(t *testing.T) {
	testenv.NeedPermissions(t)
	b := newJail(t, jail.Config{AdmitCaches: true}, "c/node_modules/locked/f", "proj/dep -> ../c/node_modules")
	testenv.Chmod(t, b.host("c/node_modules/locked"), 0)
	err := lstatOps[1].do(b.Jail, "dep/")
	assert.ErrorIs(t, err, fs.ErrPermission)
	assert.ErrorContains(t, err, "open dep/locked:")
}

func TestWalkDirOfADeepTree(t *testing.T) {
	deep := strings.Repeat("d/", 40)
	b := newJail(t, jail.Config{Deny: list("d/**/key")}, "proj/"+deep+"f", "proj/"+deep+"key", "proj/key")
	paths := b.walked(".")
	assert.Equal(t, list(deep+"f", "key"), paths[41:])
}
