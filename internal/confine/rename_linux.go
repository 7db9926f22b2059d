package confine

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/sys"
)

// renameAt renames an entry of one open directory to an entry of another.
func renameAt(fromDir uintptr, from string, toDir uintptr, to string, how atomicRename) error {
	flag := [...]uint{noReplace: unix.RENAME_NOREPLACE, exchange: unix.RENAME_EXCHANGE}[how]
	rename := func(fromDir, toDir int, from, to string) error {
		return sys.IgnoringEINTR(func() error { return unix.Renameat2(fromDir, from, toDir, to, flag) })
	}
	err := rename(int(fromDir), int(toDir), from, to)
	switch {
	case errors.Is(err, unix.EINVAL) && (isBelow(int(toDir), int(fromDir), from) || how == noReplace && rejectsName(int(toDir), to)):
		return err // A directory cannot move into itself, or the name is at fault.
	case unsupported(err): // NFS and many FUSE file systems answer EINVAL.
		return how.missing()
	case errors.Is(err, unix.EPERM) && errors.Is(rename(-1, -1, "", ""), unix.EPERM):
		return how.missing() // Only a seccomp filter refuses a call that names no file.
	}
	return err
}

// rejectsName reports whether EINVAL from a rename in dir is about name, and not about
// the flag. Casefold ext4 says so in a lookup, but vfat and exfat only when they make
// an entry. 9p reports the type of its server's file system, but has no real device.
func rejectsName(dir int, name string) bool {
	var mount unix.Statfs_t
	var st unix.Stat_t
	return errors.Is(unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW), unix.EINVAL) ||
		unix.Fstatfs(dir, &mount) == nil && (mount.Type == unix.MSDOS_SUPER_MAGIC || mount.Type == unix.EXFAT_SUPER_MAGIC) &&
			unix.Fstat(dir, &st) == nil && unix.Major(uint64(st.Dev)) != 0 //nolint:unconvert // Dev's type varies by processor.
}

// isBelow reports whether the open directory dir is the entry name of parent, or
// lies below it.
func isBelow(dir, parent int, name string) bool {
	var moved, above unix.Stat_t
	if unix.Fstatat(parent, name, &moved, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return false
	}
	for path := "."; ; path = sys.Join(path, "..") {
		below := above
		if unix.Fstatat(dir, path, &above, 0) != nil || above.Dev != moved.Dev || above.Ino == below.Ino {
			return false
		}
		if above.Ino == moved.Ino {
			return true
		}
	}
}
