//go:build linux && !containment_portable && !containment_bsd

package confine_test

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

func TestUnderSeccomp(t *testing.T) {
	roottest.InChild(t, func(arg string) {
		refusal := map[string]syscall.Errno{"ENOSYS": unix.ENOSYS, "EPERM": unix.EPERM}[arg]
		top := testenv.Tree(t, "d/f", "shut")
		root := roottest.OpenRoot(t, top)
		require.Equal(t, "d/f", roottest.Read(root, "d/f"), "a first call, before the filter")

		calls := []uint32{unix.SYS_OPENAT2, unix.SYS_FCHMODAT2} // An older kernel lacks both.
		if runtime.GOARCH == "amd64" {                          // Elsewhere, every rename may be this call.
			calls = append(calls, unix.SYS_RENAMEAT2)
		}
		for _, call := range calls {
			require.NoError(t, testenv.RefuseCall(call, refusal))
		}
		_, err := unix.Openat2(unix.AT_FDCWD, top, &unix.OpenHow{})
		require.ErrorIs(t, err, refusal)

		require.Equal(t, "d/f", roottest.Read(root, "d/f"))
		require.NoError(t, root.Chmod("shut", 0))
		require.NoError(t, root.Chmod("shut", 0o640), "a file that cannot be opened")
		roottest.AssertPerm(t, 0o640, top+"/shut")
		roottest.RunMethodTable(t)
		if runtime.GOARCH == "amd64" {
			assert.ErrorIs(t, root.RenameNew("d/f", "new"), errors.ErrUnsupported)
			assert.Equal(t, "d/f", roottest.Read(root, "d/f"))
		}
		roottest.OnePutNewWins(t)
	}, "ENOSYS", "EPERM")
}

func TestVeryDeepTreeWithFewDescriptors(t *testing.T) {
	if testenv.Quick() {
		t.Skip("is too slow for the quick loop")
	}
	if testenv.FoldsCase(t) {
		t.Skip("this FUSE file system goes by whole paths")
	}
	roottest.InChild(t, func(string) {
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 32, Max: 32}))
		testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
			top := testenv.Tree(t, "keep")
			root, deep := roottest.OpenRoot(t, top), strings.Repeat("d/", 5000)
			require.NoError(t, root.MkdirAll(deep, 0o755))
			require.NoError(t, root.WriteFile(deep+"f", []byte("bottom"), 0o644))
			assert.Equal(t, "bottom", roottest.Read(root, deep+"../d/f"))
			require.NoError(t, root.MkdirAll(deep[:200]+"sibling", 0o755))
			seen := 0
			require.NoError(t, root.WalkDir("d", func(_ string, _ fs.DirEntry, err error) error { seen++; return err }))
			assert.Equal(t, 5002, seen)
			// No method would take a longer path, so the walk says where it stops.
			padded := strings.Repeat("./", 16381) + "d"
			var paths []string
			assert.ErrorIs(t, root.WalkDir(padded, func(path string, _ fs.DirEntry, err error) error {
				paths = append(paths, path[len(padded):])
				return err
			}), syscall.ENAMETOOLONG)
			assert.Equal(t, []string{"", "/d", "/d/d", "/d/d"}, paths)
			require.NoError(t, root.RemoveAll("d"))
			assert.Len(t, testenv.Snapshot(t, top), 1)
		})
	}, "limited")
}

func TestDescriptorFlags(t *testing.T) {
	top := testenv.Tree(t, "d/f")
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		root := roottest.OpenRoot(t, top)
		for name, open := range map[string]func(string) (*os.File, error){"d/f": root.OpenRegular, "d": root.Open, "d/new": root.Create} {
			f, err := open(name)
			require.NoError(t, err)
			assertFlags(t, f)
			assert.NoError(t, f.Close())
		}
	})
}

func assertFlags(t *testing.T, f *os.File) {
	t.Helper()
	flags, err := unix.FcntlInt(f.Fd(), unix.F_GETFD, 0)
	assert.NoError(t, err)
	assert.Equal(t, unix.FD_CLOEXEC, flags)
	flags, err = unix.FcntlInt(f.Fd(), unix.F_GETFL, 0)
	assert.NoError(t, err)
	assert.Zero(t, flags&unix.O_NONBLOCK)
}

func TestLinuxOpenFlags(t *testing.T) {
	top := testenv.Tree(t, "store/d/f", "store/in -> $TOP/store/d/f", "store/esc -> ../secret", "secret")
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		root := roottest.OpenRoot(t, top+"/store")
		_, err := root.OpenFile("esc", unix.O_PATH, 0)
		assert.ErrorIs(t, err, containment.ErrEscapes)
		// openat2 would reject the mode, and the last flag.
		for _, flag := range []int{os.O_RDONLY, unix.O_PATH, unix.O_PATH | unix.O_APPEND} {
			for _, name := range []string{"d/f", "in"} {
				got, err := roottest.Opening(flag)(root, name)
				assert.NoError(t, err)
				assert.Regexp(t, `^-\S+ 9$`, got)
			}
		}
		held, _, err := (*confine.Root)(root).Open(confine.Request{Name: "d/f", Flag: unix.O_PATH, Want: confine.WantRegular})
		require.NoError(t, err)
		assert.NoError(t, held.Close())
		link, err := roottest.Opening(unix.O_PATH|unix.O_NOFOLLOW)(root, "esc")
		assert.NoError(t, err)
		assert.Regexp(t, `^L`, link, "the link itself")

		// A 32-bit process needs O_LARGEFILE for this.
		f, err := root.Create("large")
		require.NoError(t, err)
		assert.NoError(t, f.Truncate(1<<32))
		assert.NoError(t, f.Close())
		_, err = roottest.Opening(os.O_RDONLY)(root, "large")
		assert.NoError(t, err)
	})
}

func TestChmodAndChtimesKeepDetail(t *testing.T) {
	top := testenv.Tree(t, "d/")
	root := roottest.OpenRoot(t, top)
	const mode = fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky | 0o750
	require.NoError(t, root.Chmod("d", mode))
	roottest.AssertPerm(t, mode, top+"/d")

	require.NoError(t, root.Chtimes("d", time.Time{}, roottest.SomeTime))
	require.NoError(t, root.Chtimes("d", time.Now(), time.Time{}))
	fi, err := os.Stat(top + "/d")
	require.NoError(t, err)
	assert.True(t, fi.ModTime().Equal(roottest.SomeTime))
}

func TestChownFollowsAndLchownDoesNot(t *testing.T) {
	top := testenv.Tree(t, "store/f", "store/in -> f", "store/esc -> ../secret", "secret", "probe")
	owner := func(name string) uint32 {
		var st unix.Stat_t
		require.NoError(t, unix.Lstat(top+"/"+name, &st))
		return st.Uid
	}
	if os.Chown(top+"/probe", 7, -1) != nil || owner("probe") != 7 {
		t.Skip("needs the right to give a file away")
	}
	root := roottest.OpenRoot(t, top+"/store")
	require.NoError(t, root.Chown("in", 7, -1))
	require.NoError(t, root.Lchown("esc", 8, -1))
	assert.ErrorIs(t, root.Chown("esc", 9, -1), containment.ErrEscapes)
	me := uint32(os.Geteuid())
	assert.Equal(t, []uint32{7, me, 8, me}, []uint32{owner("store/f"), owner("store/in"), owner("store/esc"), owner("secret")})
}

func TestSearchOnlyDirectories(t *testing.T) {
	testenv.NeedPermissions(t)
	top := testenv.Tree(t, "blind/d/f", "drop/")
	testenv.Chmod(t, top+"/blind", 0o111)
	testenv.Chmod(t, top+"/drop", 0o333)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		testenv.NoLeaks(t)
		root := roottest.OpenRoot(t, top)
		assert.Equal(t, "blind/d/f", roottest.Read(root, "blind/../blind/d/f"))
		assert.Equal(t, "blind/d/f", roottest.Read(roottest.Opened(t)(root.OpenRoot("blind/d")), "f"))
		assert.NoError(t, root.Put("drop/f", strings.NewReader(""), 0o644))
		dir, err := root.Open("blind/d")
		require.NoError(t, err)
		assertFlags(t, dir)
		entries, err := dir.ReadDir(-1)
		assert.NoError(t, err)
		assert.Len(t, entries, 1)
		assert.NoError(t, dir.Close())
	})
}

// Android kills a process for both calls, and the library treats it as a kernel without openat2.
func TestNoFchmodat2WithoutOpenat2(t *testing.T) {
	roottest.InChild(t, func(string) {
		root := roottest.OpenRoot(t, testenv.Tree(t, "f"))
		if err := testenv.RefuseCall(unix.SYS_FCHMODAT2, unix.EIO); err != nil {
			t.Skip("needs seccomp:", err)
		}
		require.ErrorIs(t, unix.Fchmodat(unix.AT_FDCWD, root.Name()+"/f", 0o600, unix.AT_SYMLINK_NOFOLLOW), unix.EIO, "the control")
		defer sys.WithoutOpenat2()()
		assert.NoError(t, root.Chmod("f", 0o600))
	}, "filtered")
}
