//go:build !containment_portable && !containment_bsd

package walk_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

func TestMagicLinks(t *testing.T) {
	top := testenv.Tree(t, "f", "magic -> /proc/self/root$TOP/f")
	dir, err := os.Open(top)
	require.NoError(t, err)
	defer func() { _ = dir.Close() }()
	t.Chdir(top)
	byNumber := fmt.Sprint("/proc/self/fd/", dir.Fd())

	for _, path := range []string{"/proc/self/root" + top + "/f", "/proc/thread-self/cwd/f", byNumber + "/f", top + "/magic"} {
		require.Equal(t, "f", roottest.Content(t, path))
		roottest.Expect(t, "ErrUnresolved", "/", path[1:])
		testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
			assert.ErrorIs(t, containment.Check(top, path), containment.ErrEscapes)
			_, err := containment.Resolve(path)
			assert.ErrorIs(t, err, containment.ErrUnresolved)
			_, err = roottest.OpenRoot(t, "/").ReadFile(path[1:])
			assert.ErrorIs(t, err, syscall.ELOOP)
		})
	}
	for _, ordinary := range []string{"self/status", "thread-self/status"} {
		roottest.Expect(t, "ok", "/proc", ordinary)
	}
	if !testenv.GVisor { // Its /proc gives these two links other sizes than Linux does.
		roottest.Expect(t, "ErrUnresolved", "/proc", "self/ns/mnt")
		roottest.Expect(t, "ok", "/proc", "mounts")
	}

	// Base itself is opened as the OS opens it.
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		assert.NoError(t, containment.Check(byNumber, top+"/f"))
		assert.ErrorIs(t, containment.Check(byNumber, byNumber+"/f"), containment.ErrEscapes)
		got, err := containment.Join(byNumber, "f")
		assert.NoError(t, err)
		assert.Equal(t, top+"/f", got)
	})
}

func TestBaseWithoutAPath(t *testing.T) {
	top := testenv.Tree(t, "gone/", "gone (deleted)/")
	dir, err := os.Open(top + "/gone")
	require.NoError(t, err)
	defer func() { _ = dir.Close() }()
	require.NoError(t, os.Remove(top+"/gone"))
	// The link's text now names the other directory.
	_, err = containment.Join(fmt.Sprint("/proc/self/fd/", dir.Fd()), "f")
	assert.ErrorIs(t, err, containment.ErrBadRoot)
}

func TestRemovedWorkingDirectory(t *testing.T) {
	top := testenv.Tree(t, "gone/")
	t.Chdir(top + "/gone")
	assert.True(t, containment.Contained(".", "./new"))
	require.NoError(t, os.Remove(top+"/gone"))
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) { assert.False(t, containment.Contained(".", "./new")) })
}

// followsAsKernel demands that name be refused exactly if the kernel refuses it.
func followsAsKernel(t *testing.T, top, name string) {
	_, kernel := os.ReadFile(top + "/" + name)
	want := "ok"
	if kernel != nil {
		want = "ErrUnresolved"
	}
	roottest.Expect(t, want, top, name)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		_, err := roottest.OpenRoot(t, top).ReadFile(name)
		assert.Equal(t, roottest.Errno(kernel), roottest.Errno(err), name)
	})
}

func TestNoSymFollowMount(t *testing.T) {
	top := testenv.Tree(t, "mnt/", "twin -> $TOP/mnt/d")
	if err := unix.Mount("none", top+"/mnt", "tmpfs", unix.MS_NOSYMFOLLOW, ""); err != nil {
		t.Skip("needs the right to mount:", err)
	}
	t.Cleanup(func() { assert.NoError(t, unix.Unmount(top+"/mnt", unix.MNT_DETACH)) })
	require.NoError(t, fixture.Build(top, "mnt/d/f", "mnt/rel -> d", "mnt/abs -> $TOP/mnt/d"))
	_, err := os.Stat(top + "/mnt/rel")
	require.ErrorIs(t, err, syscall.ELOOP)
	for _, name := range []string{"mnt/rel/f", "mnt/abs/f", "twin/f"} {
		followsAsKernel(t, top, name)
	}
}

func TestProtectedSymlinks(t *testing.T) {
	top := testenv.Tree(t, "d/f", "tmp/theirs -> $TOP/d/f", "tmp/their-dir -> $TOP/d", "tmp/mine -> $TOP/d/f",
		"d/tmp/theirs -> $TOP/d/f")
	testenv.Chmod(t, top+"/tmp", os.ModeSticky|0o777)
	testenv.Chmod(t, top+"/d/tmp", os.ModeSticky|0o777)
	for _, link := range []string{"/tmp/theirs", "/tmp/their-dir", "/d/tmp/theirs"} {
		if err := os.Lchown(top+link, os.Geteuid()+1, -1); err != nil {
			t.Skip("needs the right to give a link away:", err)
		}
	}
	for _, name := range []string{"tmp/theirs", "tmp/their-dir/f", "tmp/mine", "d/tmp/theirs"} {
		followsAsKernel(t, top, name)
	}
	if _, err := os.Stat(top + "/tmp/theirs"); err == nil {
		t.Skip("fs.protected_symlinks is off, so only the accepted twins were tested")
	}
}

// A magic link's size is 64 whatever its text, so at that length only its mode
// gives it away.
func TestMagicLinkOf64Bytes(t *testing.T) {
	fd, err := unix.MemfdCreate(strings.Repeat("n", 64-len("/memfd: (deleted)")), unix.MFD_CLOEXEC)
	require.NoError(t, err)
	defer func() { _ = unix.Close(fd) }()
	name := fmt.Sprint("proc/self/fd/", fd)
	target, err := os.Readlink("/" + name)
	require.NoError(t, err)
	require.Len(t, target, 64)
	roottest.Expect(t, "ErrUnresolved", "/", name)
}

// The walker allocates at least three times, so fewer prove that it did not run.
func TestFastPaths(t *testing.T) {
	top := testenv.Tree(t, "a/b/f", "l -> a")
	path := top + "/a/b/f"
	if sys.At("", "").AskLinkFree(path) != sys.Found {
		t.Skip("needs openat2")
	}
	assert.Equal(t, sys.Absent, sys.At("", "").AskLinkFree(path+"x"))
	assert.Equal(t, sys.Linked, sys.At("", "").AskLinkFree(top+"/l/b"))
	for name, call := range map[string]func() error{
		"Check":   func() error { return containment.Check(top, path) },
		"Rel":     func() error { _, err := containment.Rel(top, path); return err },
		"Resolve": func() error { _, err := containment.Resolve(path); return err },
		"Join":    func() error { _, err := containment.Join(top, "a/b/f"); return err },
	} {
		assert.NoError(t, call(), name)
		assert.LessOrEqual(t, testing.AllocsPerRun(10, func() { _ = call() }), 2.0, name)
	}

	// Otherwise every test of both ways would take one of them twice.
	defer sys.WithoutOpenat2()()
	assert.Equal(t, sys.Unknown, sys.At("", "").AskLinkFree(path))
}
