package testenv

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Mount is a file system that .ci/testenv provides.
type Mount string

// These are in ".ci/testenv guest", with the drivers of Debian's kernel.
const (
	// NineP is 9p. It has no RENAME_NOREPLACE, and gives the type of the host's file system as its own.
	NineP Mount = "9p"

	// Overlay is overlayfs, which gives no file handles. Its top has the
	// directory "from-lower", which belongs to the lower layer.
	Overlay Mount = "overlay"

	// NFS is NFS 4.2 on ext4. See [OnServer] and [OnOtherClient].
	NFS Mount = "nfs"

	// RepeatedInodes is NFS 4.2 on btrfs, without caches. Directories made by
	// [CollidingDirs] have the same device and inode number there.
	RepeatedInodes Mount = "subvolumes"

	// CIFS is a Samba share with the default options. It ignores letter case, invents
	// modes, and has no symbolic links. See [OnServer].
	CIFS Mount = "cifs"

	// Btrfs is btrfs. See [Subvolume].
	Btrfs Mount = "btrfs"

	// VFAT ignores letter case and trailing dots, gives short names by itself, and
	// has no links of either kind.
	VFAT Mount = "vfat"

	// ExFAT is like VFAT, but has no short names.
	ExFAT Mount = "kernel-exfat"

	// Casefold is ext4 that ignores letter case and normalization, and takes only UTF-8.
	Casefold Mount = "casefold"
)

// These run through FUSE. The value of each is its NAME in ".ci/testenv NAME".
const (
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
	// and has links. Each spelling of a directory has a file handle of its own.
	FoldedCase Mount = "fold"
)

var (
	// EveryMount lists them all.
	EveryMount = []Mount{NineP, Overlay, NFS, RepeatedInodes, CIFS, Btrfs, VFAT, ExFAT, Casefold, InodePerCase, ShortNames, NoChmod, FoldedCase}

	// FoldingMounts lists those that ignore letter case.
	FoldingMounts = []Mount{CIFS, VFAT, ExFAT, Casefold, InodePerCase, FoldedCase}

	// LinkingMounts lists those that have symbolic links.
	LinkingMounts = []Mount{NineP, Overlay, NFS, RepeatedInodes, Btrfs, Casefold, ShortNames, NoChmod, FoldedCase}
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
	if !mount.isPresent() {
		t.Skipf("needs the %s mount of .ci/testenv", mount)
	}
	top, err := os.MkdirTemp(filepath.Join(mounts, string(mount)), "test")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(top)) })
	Build(t, top, entries...)
	t.Logf("on the %s mount", mount) // .ci/testenv fails unless some test says this.
	return top
}

// OnMounts runs test as a subtest for each of the mounts that this environment has,
// with a new directory on it. It skips the test if there is none.
func OnMounts(t *testing.T, each []Mount, test func(t *testing.T, top string)) {
	t.Helper()
	const reason = "needs a mount of .ci/testenv"
	needMountNamespace(t, reason)
	present := slices.DeleteFunc(slices.Clone(each), func(mount Mount) bool { return !mount.isPresent() })
	if len(present) == 0 {
		t.Skip(reason)
	}
	for _, mount := range present {
		t.Run(string(mount), func(t *testing.T) { test(t, OnMount(t, mount)) })
	}
}

func (m Mount) isPresent() bool {
	_, err := os.Stat(filepath.Join(mounts, string(m)))
	return err == nil
}

// MountOf returns the mount of a path that starts with a result of [OnMount].
func MountOf(path string) Mount {
	name, _, _ := strings.Cut(strings.TrimPrefix(path, mounts+"/"), "/")
	return Mount(name)
}

// OnServer returns the server's own path for one on [NFS], [RepeatedInodes] or [CIFS].
func OnServer(path string) string { return inView(path, ".server") }

// OnOtherClient returns a path on [NFS] as a second client has it, with caches of its own.
func OnOtherClient(path string) string { return inView(path, ".other") }

func inView(path, suffix string) string {
	top := filepath.Join(mounts, string(MountOf(path)))
	return top + suffix + strings.TrimPrefix(path, top)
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
