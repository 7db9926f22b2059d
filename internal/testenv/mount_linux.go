package testenv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// CollidingDirs makes empty directories with the same device and inode number.
// The names are relative to top, which is on [RepeatedInodes], and one may lie
// below another. The n-th entry made in each directory collides too. As between
// btrfs subvolumes, a rename from one to another is EXDEV.
func CollidingDirs(t testing.TB, top string, names ...string) {
	t.Helper()
	mount := filepath.Join(mounts, string(RepeatedInodes))
	below, ok := strings.CutPrefix(top, mount+"/")
	if !ok {
		t.Fatalf("%s is not on the %s mount", top, RepeatedInodes)
	}
	for _, name := range names {
		dir := filepath.Join(mount+".source", below, name)
		Must(t, os.MkdirAll(dir, 0o755))
		mountUntilCleanup(t, "tmpfs", dir, "tmpfs", 0, "mode=755")
	}
}

// BindMount shows the file or directory source at target, which must exist, until
// the test ends. It skips the test outside the environments that [OnMount] names.
func BindMount(t testing.TB, source, target string) {
	t.Helper()
	needMountNamespace(t, "needs the mount namespace of .ci/testenv")
	mountUntilCleanup(t, source, target, "", unix.MS_BIND, "")
}

func mountUntilCleanup(t testing.TB, source, target, fstype string, flags uintptr, options string) {
	t.Helper()
	Must(t, os.NewSyscallError("mount", unix.Mount(source, target, fstype, flags, options)))
	t.Cleanup(func() { Must(t, os.NewSyscallError("umount", unix.Unmount(target, unix.MNT_DETACH))) })
}

// SetShortName gives the entry at path, which is on [ShortNames], a second name
// in the form 8.3, such as "ENV~1".
func SetShortName(t testing.TB, path, short string) {
	t.Helper()
	Must(t, os.NewSyscallError("setxattr", unix.Lsetxattr(path, "system.ntfs_dos_name", []byte(short), 0)))
}

// Protected reports whether the setting fs.protected_<what> is on, where what is
// "symlinks", "hardlinks", "regular" or "fifos". All are on in ".ci/testenv uml",
// which selects the tests that have "Protected" in their names.
func Protected(what string) bool {
	value, err := os.ReadFile("/proc/sys/fs/protected_" + what)
	return err == nil && strings.TrimSpace(string(value)) != "0"
}
