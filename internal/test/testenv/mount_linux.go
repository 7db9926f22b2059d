package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// CollidingDirs makes empty directories with the same device and inode number.
// The names are relative to top, which is on [RepeatedInodes], and one may lie
// below another. The n-th entry made in each directory collides too. They are
// subvolumes on the server, so a rename from one to another is EXDEV.
func CollidingDirs(t testing.TB, top string, names ...string) {
	t.Helper()
	for _, name := range names {
		Subvolume(t, filepath.Join(OnServer(top), name))
	}
}

// Subvolume makes a subvolume at path, which is on btrfs, and any parents that it lacks.
func Subvolume(t testing.TB, path string) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	if out, err := exec.Command("btrfs", "subvolume", "create", path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// BindMount shows the file or directory source at target, which must exist, until
// the test ends. It skips the test outside the environments that [OnMount] names.
func BindMount(t testing.TB, source, target string) {
	t.Helper()
	needMountNamespace(t, "needs the mount namespace of .ci/testenv")
	Must(t, os.NewSyscallError("mount", unix.Mount(source, target, "", unix.MS_BIND, "")))
	t.Cleanup(func() { Must(t, os.NewSyscallError("umount", unix.Unmount(target, unix.MNT_DETACH))) })
}

// SetShortName gives the entry at path, which is on [ShortNames], a second name
// in the form 8.3, such as "ENV~1".
func SetShortName(t testing.TB, path, short string) {
	t.Helper()
	Must(t, os.NewSyscallError("setxattr", unix.Lsetxattr(path, "system.ntfs_dos_name", []byte(short), 0)))
}

// Protected reports whether the setting fs.protected_<what> is on, where what is
// "symlinks", "hardlinks", "regular" or "fifos". All are on in ".ci/testenv guest",
// which selects the tests that have "Protected" in their names.
func Protected(what string) bool {
	value, err := os.ReadFile("/proc/sys/fs/protected_" + what)
	return err == nil && strings.TrimSpace(string(value)) != "0"
}
