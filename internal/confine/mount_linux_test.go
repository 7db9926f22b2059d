//go:build !containment_portable && !containment_bsd

package confine_test

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/roottest"
	"github.com/containment/containment/internal/testenv"
)

func TestEveryMountAgreesWithPackageOS(t *testing.T) {
	testenv.OnMounts(t, testenv.EveryMount, func(t *testing.T, top string) {
		entries := []string{"store/f", "store/spare", "store/a/f", "out/secret"}
		names := map[string]error{"a/f": nil, "a/new": nil, "../out/secret": containment.ErrEscapes}
		if slices.Contains(testenv.LinkingMounts, testenv.MountOf(top)) {
			entries = append(entries, "store/in -> $TOP/store/a", "store/esc -> ../out")
			names["in/f"], names["esc/secret"] = nil, containment.ErrEscapes
		}
		w := roottest.Twins{Guarded: top + "/guarded", Loose: top + "/loose"}
		testenv.Build(t, w.Guarded, entries...)
		testenv.Build(t, w.Loose, entries...)
		require.Equal(t, "out/secret", roottest.Content(t, w.Guarded+"/store/../out/secret"))
		w.Root = roottest.OpenRoot(t, w.Guarded+"/store")
		for _, name := range slices.Sorted(maps.Keys(names)) {
			for _, op := range roottest.Operations { // Each finds what the one before has left.
				switch {
				case names[name] != nil:
					_, err := op.Do(w.Root, name)
					assert.ErrorIs(t, err, names[name], "%s(%q)", op.Name, name)
				case op.Name != "PutNew" || testenv.MountOf(top) != testenv.InodePerCase:
					got, gotErr := op.Do(w.Root, name)
					want, wantErr := op.Do(roottest.Plain(w.Loose+"/store"), name)
					require.Equal(t, roottest.Errno(wantErr), roottest.Errno(gotErr), "%s(%q): %v, not %v", op.Name, name, gotErr, wantErr)
					require.Equal(t, want, got, "%s(%q)", op.Name, name)
				}
			}
			require.Equal(t, testenv.Snapshot(t, w.Loose), testenv.Snapshot(t, w.Guarded), name)
		}
	})
}

func TestEveryMountRenamesWithoutReplacingOrSaysThatItCannot(t *testing.T) {
	testenv.OnMounts(t, testenv.EveryMount, func(t *testing.T, top string) {
		testenv.Build(t, top, "f", "d/", "control")
		can := unix.Renameat2(unix.AT_FDCWD, top+"/control", unix.AT_FDCWD, top+"/moved", unix.RENAME_NOREPLACE) == nil
		root := roottest.OpenRoot(t, top)
		assert.ErrorIs(t, root.RenameNew("f", "d"), fs.ErrExist)
		assert.ErrorIs(t, root.RenameNew("d", "d/below"), unix.EINVAL)
		errs := []error{root.RenameNew("f", "g"), root.RenameNew("d", "e")}
		if err := root.PutNew("new", strings.NewReader("x"), 0o644); testenv.MountOf(top) == testenv.InodePerCase {
			errs = append(errs, err) // It has no hard links either.
		} else {
			assert.NoError(t, err)
			assert.Equal(t, "x", roottest.Read(root, "new"))
		}
		for _, err := range errs {
			if can {
				assert.NoError(t, err)
			} else if assert.ErrorIs(t, err, errors.ErrUnsupported) {
				assert.ErrorContains(t, err, "this file system")
				assert.Equal(t, 500, containment.HTTPStatus(err))
				assert.Equal(t, "f", roottest.Read(root, "f"))
			}
		}
	})
}

func TestEveryMountKeepsTheModeThroughPut(t *testing.T) {
	testenv.OnMounts(t, testenv.EveryMount, func(t *testing.T, top string) {
		root := roottest.OpenRoot(t, top)
		for name, perm := range map[string]fs.FileMode{"private": 0o600, "public": 0o644} {
			require.NoError(t, os.WriteFile(top+"/"+name, nil, perm))
			before, err := root.Stat(name)
			require.NoError(t, err)
			require.NoError(t, root.Put(name, strings.NewReader("new"), 0o666))
			assert.Equal(t, "new", roottest.Read(root, name))
			after, err := root.Stat(name)
			require.NoError(t, err)
			assert.Equal(t, before.Mode(), after.Mode())
		}
	})
}

func TestEveryMountBlamesANameThatItWillNotHave(t *testing.T) {
	testenv.OnMounts(t, testenv.EveryMount, func(t *testing.T, top string) {
		testenv.Build(t, top, "f", "d/")
		root := roottest.OpenRoot(t, top)
		for _, name := range []string{"...", "d/....", "bad\xff", "d/a?b", strings.Repeat("n", 256)} {
			if os.WriteFile(top+"/"+name, nil, 0o644) == nil {
				require.NoError(t, root.Put(name, strings.NewReader(""), 0o644), "%q is ordinary here", name)
				assert.ErrorIs(t, root.Rename("missing", name), fs.ErrNotExist)
				require.NoError(t, root.Remove(name))
				continue
			}
			testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
				for call, err := range map[string]error{
					"WriteFile": root.WriteFile(name, nil, 0o644), "Put": root.Put(name, strings.NewReader(""), 0o644),
					"Mkdir": root.Mkdir(name, 0o755), "MkdirAll": root.MkdirAll(name+"/sub", 0o755), "Rename": root.Rename("f", name),
				} {
					assert.Equal(t, 400, containment.HTTPStatus(err), "%s(%.20q): %v", call, name, err)
				}
				for call, do := range everyCall(root, name) {
					if err := do(); !errors.Is(err, errors.ErrUnsupported) {
						assert.Less(t, containment.HTTPStatus(err), 500, "%s(%.20q): %v", call, name, err)
					}
				}
				for _, err := range []error{root.PutNew(name, strings.NewReader(""), 0o644), root.RenameNew("f", name)} {
					assert.True(t, containment.HTTPStatus(err) == 400 || isFUSE(t, top), "%.20q: %v", name, err)
				}
			})
		}
		assert.Len(t, testenv.Snapshot(t, top), 2)
	})
}

func isFUSE(t *testing.T, path string) bool {
	var mount unix.Statfs_t
	require.NoError(t, unix.Statfs(path, &mount))
	return mount.Type == unix.FUSE_SUPER_MAGIC
}

func TestAnOddNameIsNotBlamedForADirectoryThatHasGone(t *testing.T) {
	top := testenv.Tree(t, "d/")
	root := roottest.OpenRoot(t, top+"/d")
	require.NoError(t, os.Remove(top+"/d"))
	assert.ErrorIs(t, root.Mkdir("...", 0o755), fs.ErrNotExist)
	assert.ErrorIs(t, root.WriteFile("bad\xff", nil, 0o644), fs.ErrNotExist)
}

func TestMountWhoseOtherClientReplacesADirectory(t *testing.T) {
	top := testenv.OnMount(t, testenv.NFS)
	other, n := testenv.OnOtherClient(top), 0
	// stale returns a directory in which this client believes that "a/d" is one that has gone.
	stale := func(replaced string) string {
		n++
		dir := "/" + strconv.Itoa(n)
		testenv.Build(t, top+dir, "spare", "a/d/old", "abs -> $TOP/a/d", "rel -> a/d")
		require.Equal(t, "a/d/old", roottest.Content(t, top+dir+"/a/d/old"))
		require.NoError(t, os.RemoveAll(other+dir+"/"+replaced))
		testenv.Build(t, other+dir, "a/d/f")
		return top + dir
	}
	held, err := unix.Open(stale("a/d")+"/a/d", unix.O_PATH, 0)
	require.NoError(t, err)
	require.ErrorIs(t, unix.Mkdirat(held, "new", 0o755), unix.ESTALE, "the control")
	require.NoError(t, unix.Close(held))

	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		for _, c := range [][2]string{{"a/d", "a/d"}, {"a", "abs"}} {
			dir, writes := c[1], 0
			for call, do := range map[string]func(*containment.Root) error{
				"Put": func(r *containment.Root) error {
					return r.PutFunc(dir+"/f", 0o644, func(io.Writer) error { writes++; return nil })
				},
				"Mkdir":       func(r *containment.Root) error { return r.Mkdir(dir+"/new", 0o755) },
				"MkdirAll":    func(r *containment.Root) error { return r.MkdirAll(dir+"/new/sub", 0o755) },
				"Rename from": func(r *containment.Root) error { return r.Rename(dir+"/f", "moved") },
				"Rename to":   func(r *containment.Root) error { return r.Rename("spare", dir+"/new") },
				"Remove":      func(r *containment.Root) error { return r.Remove(dir + "/f") },
				"RemoveAll":   func(r *containment.Root) error { return r.RemoveAll(dir + "/f") },
				"Chmod":       func(r *containment.Root) error { return r.Chmod(dir+"/f", 0o600) },
				"WriteFile":   func(r *containment.Root) error { return r.WriteFile(dir+"/new", nil, 0o644) },
				"Stat":        func(r *containment.Root) error { _, err := r.Stat(dir + "/f"); return err },
				"Resolve":     func(r *containment.Root) error { _, err := r.Resolve(dir + "/f"); return err },
				"Check":       func(r *containment.Root) error { return containment.Check(r.Name(), r.Name()+"/"+dir+"/f") },
				"WalkDir":     func(r *containment.Root) error { return everyCall(r, dir+"/f")["WalkDir"]() },
			} {
				assert.NoError(t, do(roottest.OpenRoot(t, stale(c[0]))), "%s in %s", call, dir)
			}
			assert.Equal(t, 1, writes)
		}
	})

	t.Run("during the upload", func(t *testing.T) {
		testenv.Build(t, top, "up/")
		writes := 0
		err := roottest.OpenRoot(t, top).PutFunc("up/f", 0o644, func(io.Writer) error {
			writes++
			return errors.Join(os.RemoveAll(other+"/up"), os.Mkdir(other+"/up", 0o755))
		})
		assert.Equal(t, 500, containment.HTTPStatus(err), "%v", err)
		assert.Equal(t, 1, writes)
	})
	t.Run("the root itself", func(t *testing.T) {
		testenv.Build(t, top, "gone/")
		root := roottest.OpenRoot(t, top+"/gone")
		require.NoError(t, os.Remove(other+"/gone"))
		err := root.Mkdir("new", 0o755)
		assert.ErrorIs(t, err, unix.ESTALE)
		assert.Equal(t, 500, containment.HTTPStatus(err))
	})
}
