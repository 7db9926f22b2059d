package testenv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A Mount is a file system with a peculiarity that ext4 lacks. Its value is the
// NAME in the command ".ci/testenv NAME" that mounts it, except for VFAT.
type Mount string

const (
	// RepeatedInodes is bindfs. Directories made by [CollidingDirs] have the same
	// device and inode number there, as btrfs subvolumes have over NFS.
	RepeatedInodes Mount = "inodes"

	// InodePerCase is exfat-fuse. It ignores letter case, but each spelling of a
	// file gets an inode number of its own. It has no links of either kind and no
	// RENAME_NOREPLACE.
	InodePerCase Mount = "exfat"

	// ShortNames is ntfs-3g. A file that [SetShortName] was called on is also
	// found under a name such as "ENV~1", which the directory does not list.
	ShortNames Mount = "ntfs"

	// NoChmod is bindfs. It refuses chmod and chown with EPERM, while writing works.
	NoChmod Mount = "nochmod"

	// FoldedCase is lowntfs-3g. It ignores letter case, lists names in lower case,
	// and has links. In its environment, every temporary directory is on it.
	FoldedCase Mount = "fold"

	// VFAT is the kernel's vfat, in ".ci/testenv uml". It ignores letter case and
	// trailing dots, gives short names by itself, and has no links of either kind.
	VFAT Mount = "vfat"
)

// GVisor is set in ".ci/testenv gvisor".
var GVisor = os.Getenv("CONTAINMENT_TEST_ENV") == "gvisor"

// mounts is the directory in which .ci/launch has made its mounts, if any.
var mounts = os.Getenv("CONTAINMENT_TEST_MOUNTS")

// OnMount is [Tree] on the given mount. It skips the test where that mount is
// missing. The test's name must contain "Mount", by which .ci/testenv selects it.
func OnMount(t testing.TB, mount Mount, entries ...string) string {
	t.Helper()
	needMountNamespace(t, "needs the "+string(mount)+" mount of .ci/testenv")
	parent := filepath.Join(mounts, string(mount))
	if _, err := os.Stat(parent); err != nil {
		t.Skipf("needs the %s mount of .ci/testenv", mount)
	}
	top, err := os.MkdirTemp(parent, "test")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(top)) })
	Build(t, top, entries...)
	t.Logf("on the %s mount", mount) // .ci/testenv fails unless some test says this.
	return top
}

// OnMounts runs test as a subtest for each of the mounts, with a new directory on it.
func OnMounts(t *testing.T, each []Mount, test func(t *testing.T, top string)) {
	t.Helper()
	for _, mount := range each {
		t.Run(string(mount), func(t *testing.T) { test(t, OnMount(t, mount)) })
	}
}

// needMountNamespace skips the test unless .ci/launch has given it mounts of its
// own. It fails a test that no environment would ever select.
func needMountNamespace(t testing.TB, reason string) {
	t.Helper()
	if name, _, _ := strings.Cut(t.Name(), "/"); !strings.Contains(name, "Mount") {
		t.Fatalf(`%s needs "Mount" in its name, or .ci/testenv never runs it`, name)
	}
	if mounts == "" {
		t.Skip(reason)
	}
}
