//go:build !containment_portable && !containment_bsd

package confine_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

func TestEveryMountAgreesWithPackageOS(t *testing.T) {
	testenv.OnMounts(t, testenv.EveryMount, func(t *testing.T, top string) {
		entries := []string{"store/f", "store/spare", "store/a/f", "out/secret"}
		names := map[string]error{"a/f": nil, "a/new": nil, "../out/secret": containment.ErrEscapes}
		if slices.Contains(testenv.LinkingMounts, testenv.MountOf(top)) {
			entries = append(entries, "store/in -> $TOP/store/a", "store/esc -> ../out")
			names["in/f"], names["esc/secret"] = nil, containment.ErrEscapes
		}
		for i, name := range slices.Sorted(maps.Keys(names)) {
			w := roottest.Twins{Guarded: top + "/guarded" + strconv.Itoa(i), Loose: top + "/loose" + strconv.Itoa(i)}
			testenv.Build(t, w.Guarded, entries...)
			testenv.Build(t, w.Loose, entries...)
			require.Equal(t, "out/secret", roottest.Content(t, w.Guarded+"/store/../out/secret"))
			w.Root = roottest.OpenRoot(t, w.Guarded+"/store")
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
	assert.ErrorIs(t, root.Mkdir("...", 0o755), containment.ErrNoRoot)
	assert.ErrorIs(t, root.WriteFile("bad\xff", nil, 0o644), containment.ErrNoRoot)
}

func TestMountWhoseOtherClientReplacesADirectory(t *testing.T) {
	top := testenv.OnMount(t, testenv.NFS)
	other, n := testenv.OnOtherClient(top), 0
	// stale returns a root in which this client believes that "a/d" is a directory that has gone.
	stale := func(t *testing.T, replaced string) *containment.Root {
		n++
		dir := "/" + strconv.Itoa(n)
		testenv.Build(t, other+dir, "spare", "a/d/", "abs -> "+top+dir+"/a/d")
		root := roottest.OpenRoot(t, top+dir)
		for _, name := range []string{"", "/a", "/a/d", "/abs/."} { // This fills the cache.
			require.DirExists(t, top+dir+name)
		}
		require.NoError(t, os.RemoveAll(other+dir+"/"+replaced))
		testenv.Build(t, other+dir, "a/d/f")

		held, err := unix.Open(top+dir+"/a/d", unix.O_PATH, 0)
		require.NoError(t, err)
		require.ErrorIs(t, unix.Mkdirat(held, "new", 0o755), unix.ESTALE, "the control")
		require.NoError(t, unix.Close(held))
		return root
	}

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
				assert.NoError(t, do(stale(t, c[0])), "%s in %s", call, dir)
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

func TestEveryMountPublishesWholeFiles(t *testing.T) {
	testenv.OnMounts(t, testenv.EveryMount, func(t *testing.T, top string) {
		testenv.Build(t, top, "d/Put", "d/Commit")
		root := roottest.OpenRoot(t, top)
		for _, p := range roottest.Publishers {
			name := "d/" + p.Name
			before := roottest.Read(root, name)
			err := p.Do(root, name, io.MultiReader(strings.NewReader("new"), roottest.ReaderFunc(func() error {
				assert.Equal(t, before, roottest.Read(root, name), p.Name)
				return io.EOF
			})))
			if !p.Replaces && testenv.MountOf(top) == testenv.InodePerCase {
				assert.ErrorIs(t, err, errors.ErrUnsupported)
				continue
			}
			assert.NoError(t, err, p.Name)
			assert.Equal(t, "new", roottest.Read(root, name))
			if !p.Replaces {
				assert.ErrorIs(t, p.Do(root, name, strings.NewReader("again")), fs.ErrExist, p.Name)
			}
		}
		for name := range testenv.Snapshot(t, top) {
			assert.False(t, containment.IsTemporary(name))
		}
	})
}

func TestEveryMountBlamesTheServerForASweep(t *testing.T) {
	testenv.OnMounts(t, testenv.EveryMount, roottest.SweptFileIsTheServersFault)
}

func TestMountThatIsFull(t *testing.T) {
	top := testenv.OnMount(t, testenv.Btrfs)
	require.NoError(t, unix.Mount("tmpfs", top, "tmpfs", 0, "size=64k"))
	t.Cleanup(func() { assert.NoError(t, unix.Unmount(top, unix.MNT_DETACH)) })
	testenv.Build(t, top, "Put", "Commit")
	root, before := roottest.OpenRoot(t, top), testenv.Snapshot(t, top)
	for _, p := range roottest.Publishers {
		err := p.Do(root, p.Name, strings.NewReader(strings.Repeat("x", 1<<17)))
		assert.ErrorIs(t, err, unix.ENOSPC, p.Name)
		assert.Equal(t, 500, containment.HTTPStatus(err))
		assert.Equal(t, before, testenv.Snapshot(t, top))
	}
	assert.NoError(t, root.Put("Put", strings.NewReader("this fits"), 0o644))
}

// rightsOn lets the server's kernel say what some users may do with a file there.
func rightsOn(t *testing.T, path string) (rights []string) {
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH, 0)
	require.NoError(t, err)
	defer func() { _ = unix.Close(dir) }()
	runtime.LockOSThread() // The ids for file access belong to a thread.
	defer runtime.UnlockOSThread()
	for _, who := range [][2]int{{1234, 1234}, {7, 7}, {50, 0}, {50, 33}, {50, 500}, {50, 50}} {
		require.NoError(t, errors.Join(unix.Setfsgid(who[1]), unix.Setfsuid(who[0])))
		for what, flag := range map[string]int{"r": unix.O_RDONLY, "w": unix.O_WRONLY} {
			if fd, err := unix.Openat(dir, filepath.Base(path), flag, 0); err == nil {
				rights = append(rights, fmt.Sprint(who, what))
				_ = unix.Close(fd)
			}
		}
		require.NoError(t, errors.Join(unix.Setfsuid(0), unix.Setfsgid(0)))
	}
	slices.Sort(rights)
	return rights
}

func setfacl(t *testing.T, arguments ...string) {
	out, err := exec.Command("setfacl", arguments...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestPutKeepsTheAccessOnTheServerOfAMount(t *testing.T) {
	testenv.OnMounts(t, []testenv.Mount{testenv.NFS, testenv.CIFS}, func(t *testing.T, top string) {
		server := testenv.OnServer(top)
		acls := map[string]string{
			"private": "u::rw,g::-,o::-", "group": "u::rw,g::rw,o::-", "public": "u::rw,g::r,o::r",
			"named": "u::rw,u:1234:rw,g::-,o::-", "shut-out": "u::rw,u:1234:-,g::r,o::r",
		}
		for name, acl := range acls {
			testenv.Build(t, server, name)
			setfacl(t, "--set", acl, server+"/"+name)
		}
		require.NoError(t, os.Chmod(server, 0o755))
		setfacl(t, "-d", "-m", "u:7:rw,o::r", server)
		require.NoError(t, os.WriteFile(top+"/control", nil, 0o666))
		require.Contains(t, rightsOn(t, server+"/control"), "[7 7]r", "a new file inherits")

		root := roottest.OpenRoot(t, top)
		for name := range acls {
			before := rightsOn(t, server+"/"+name)
			require.NoError(t, root.PutFunc(name, 0o666, func(io.Writer) error {
				temps, err := filepath.Glob(server + "/.containment-*")
				require.Len(t, temps, 1)
				assert.Subset(t, before, rightsOn(t, temps[0]), "%s, before the first byte", name)
				return err
			}), name)
			assert.Equal(t, before, rightsOn(t, server+"/"+name), name)
		}
	})
}

func TestPutSeesWhatAnotherClientOfTheMountHasDone(t *testing.T) {
	top := testenv.OnMount(t, testenv.NFS)
	other, server := testenv.OnOtherClient(top), testenv.OnServer(top)
	testenv.Build(t, server, "narrowed", "revoked", "fifo")
	setfacl(t, "-m", "u:1234:rw", server+"/revoked")
	root := roottest.OpenRoot(t, top)
	for name, change := range map[string]func(path string) error{
		"narrowed": func(path string) error { return os.Chmod(path, 0o600) },
		"appeared": func(path string) error { return os.WriteFile(path, nil, 0o600) },
		"revoked":  func(string) error { setfacl(t, "-b", server+"/revoked"); return nil },
	} {
		var want []string
		require.NoError(t, root.PutFunc(name, 0o644, func(io.Writer) error {
			err := change(other + "/" + name)
			want = rightsOn(t, server+"/"+name)
			return err
		}))
		assert.Equal(t, want, rightsOn(t, server+"/"+name), name)
	}
	assert.ErrorIs(t, root.PutFunc("fifo", 0o644, func(io.Writer) error {
		return errors.Join(os.Remove(other+"/fifo"), unix.Mkfifo(other+"/fifo", 0o644))
	}), containment.ErrNotRegular)
}

func TestPutOnAMountWhereItMayNotKeepTheGroup(t *testing.T) {
	roottest.InChild(t, func(string) {
		top := testenv.OnMount(t, testenv.NFS)
		server := testenv.OnServer(top)
		testenv.Build(t, server, "plain", "named")
		give(t, top, 500, 500, 0o755)
		give(t, server+"/plain", 500, 33, 0o664)
		give(t, server+"/named", 500, 33, 0o660)
		setfacl(t, "-m", "u:1234:rw", server+"/named")
		root := roottest.OpenRoot(t, top)

		require.NoError(t, errors.Join(syscall.Setegid(500), syscall.Seteuid(500)))
		errPlain, errNamed := root.Put("plain", strings.NewReader("new"), 0o666), root.Put("named", strings.NewReader("new"), 0o666)
		require.NoError(t, syscall.Seteuid(0))

		assert.NoError(t, errPlain)
		assert.Equal(t, "500:500 644", accessOf(t, server+"/plain"))
		assert.ErrorIs(t, errNamed, fs.ErrPermission)
		assert.ErrorContains(t, errNamed, "ACL")
		assert.Equal(t, "named", roottest.Content(t, server+"/named"))
		assert.Len(t, testenv.Snapshot(t, server), 2)
	}, "as another user")
}
