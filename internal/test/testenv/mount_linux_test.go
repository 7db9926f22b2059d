package testenv_test

import (
	"maps"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/test/testenv"
)

// These tests show that each environment has the peculiarity that it is there
// for. Without it, the tests of the library would pass there and prove nothing.

func sameFile(t *testing.T, one, other string) bool {
	t.Helper()
	a, err := os.Lstat(one)
	require.NoError(t, err)
	b, err := os.Lstat(other)
	require.NoError(t, err)
	return os.SameFile(a, b)
}

func names(t *testing.T, dir string) (list []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		list = append(list, entry.Name())
	}
	return list
}

func TestMountRepeatsInodeNumbers(t *testing.T) {
	top := testenv.OnMount(t, testenv.RepeatedInodes, "plain/")
	testenv.CollidingDirs(t, top, "alice", "bob")
	testenv.Build(t, top, "alice/hers", "bob/his")
	testenv.CollidingDirs(t, top, "alice/nested")
	assert.True(t, sameFile(t, top+"/alice", top+"/bob"))
	assert.True(t, sameFile(t, top+"/alice", top+"/alice/nested"))
	assert.True(t, sameFile(t, top+"/alice/hers", top+"/bob/his"))
	assert.False(t, sameFile(t, top+"/alice", top+"/plain"))
	assert.Equal(t, []string{"his"}, names(t, top+"/bob"))
}

func TestMountNumbersEachLetterCase(t *testing.T) {
	top := testenv.OnMount(t, testenv.InodePerCase, "go.mod")
	assert.False(t, sameFile(t, top+"/go.mod", top+"/GO.MOD"))
	assert.Equal(t, []string{"go.mod"}, names(t, top))
}

func TestMountHasShortNames(t *testing.T) {
	top := testenv.OnMount(t, testenv.ShortNames, ".env")
	testenv.SetShortName(t, top+"/.env", "ENV~1")
	assert.True(t, sameFile(t, top+"/.env", top+"/ENV~1"))
	assert.Equal(t, []string{".env"}, names(t, top))
}

func TestMountRefusesChmod(t *testing.T) {
	top := testenv.OnMount(t, testenv.NoChmod, "f")
	assert.ErrorIs(t, os.Chmod(top+"/f", 0o600), syscall.EPERM)
}

func TestMountFoldsCase(t *testing.T) {
	testenv.OnMounts(t, testenv.FoldingMounts, func(t *testing.T, top string) {
		testenv.Build(t, top, "go.mod")
		assert.FileExists(t, top+"/GO.MOD")
	})
}

func TestMountDropsTrailingDots(t *testing.T) {
	top := testenv.OnMount(t, testenv.VFAT, ".env")
	assert.True(t, sameFile(t, top+"/.env", top+"/.env."))
	assert.True(t, sameFile(t, top+"/.env", top+"/ENV~1"))
}

func TestMountsHaveTheirTypes(t *testing.T) {
	types := map[testenv.Mount]uint32{
		testenv.Overlay: unix.OVERLAYFS_SUPER_MAGIC, testenv.NFS: unix.NFS_SUPER_MAGIC, testenv.CIFS: unix.SMB2_SUPER_MAGIC, testenv.Btrfs: unix.BTRFS_SUPER_MAGIC,
		testenv.VFAT: unix.MSDOS_SUPER_MAGIC, testenv.ExFAT: unix.EXFAT_SUPER_MAGIC, testenv.Casefold: unix.EXT4_SUPER_MAGIC,
	}
	testenv.OnMounts(t, slices.Sorted(maps.Keys(types)), func(t *testing.T, top string) {
		var fs unix.Statfs_t
		require.NoError(t, unix.Statfs(top, &fs))
		assert.EqualValues(t, types[testenv.MountOf(top)], uint32(fs.Type))
	})
}

func TestMountCannotRenameWithoutReplacing(t *testing.T) {
	top := testenv.OnMount(t, testenv.NineP, "f")
	assert.ErrorIs(t, unix.Renameat2(unix.AT_FDCWD, top+"/f", unix.AT_FDCWD, top+"/g", unix.RENAME_NOREPLACE), unix.EINVAL)
}

func TestBindMount(t *testing.T) {
	top := testenv.Tree(t, "real/f", "alias/")
	testenv.BindMount(t, top+"/real", top+"/alias")
	assert.True(t, sameFile(t, top+"/real/f", top+"/alias/f"))
}

func TestGuestIsProtectedAndLacksFchmodat2(t *testing.T) {
	if os.Getenv("CONTAINMENT_TEST_ENV") != "guest" {
		t.Skip("needs .ci/testenv guest")
	}
	for _, what := range []string{"symlinks", "hardlinks", "regular", "fifos"} {
		assert.True(t, testenv.Protected(what), what)
	}
	_, _, errno := unix.Syscall6(unix.SYS_FCHMODAT2, 0, 0, 0, 0, 0, 0)
	assert.Equal(t, syscall.ENOSYS, errno)
}

func TestGVisorFollowsALinkDespiteNoFollow(t *testing.T) {
	if !testenv.GVisor {
		t.Skip("needs .ci/testenv gvisor")
	}
	top := testenv.Tree(t, "dir/", "link -> dir")
	fd, err := unix.Open(top+"/link", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	require.NoError(t, err, "this gVisor lacks the fault that the environment is there for")
	assert.NoError(t, unix.Close(fd))
}
