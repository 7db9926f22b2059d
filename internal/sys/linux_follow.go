//go:build linux && !containment_portable && !containment_bsd

package sys

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

const (
	stNoSymFollow = 0x2000 // This is ST_NOSYMFOLLOW in statfs(2).
	sharedDir     = fs.ModeSticky | 0o002
)

// mayFollow applies the kernel's own limits on links, which following one in
// user space would bypass.
func (c *Cursor) mayFollow(name, target string, link, dir Info, final bool) error {
	mount, err := c.statfs()
	if err != nil {
		return linkChanged(err)
	}
	if mount.Flags&stNoSymFollow != 0 {
		return unix.ELOOP
	}
	if t := uint32(mount.Type); (t == unix.PROC_SUPER_MAGIC || t == unix.SECURITYFS_MAGIC) && isMagic(name, target, link) {
		return ErrMagicLink
	}
	// fs.protected_symlinks covers a stranger's final link in a directory like
	// /tmp. Trying the link shows whether it is on, without /proc.
	if final && dir.Perm&sharedDir == sharedDir && link.Owner != dir.Owner && link.Owner != uint32(unix.Geteuid()) {
		var st unix.Stat_t
		path := c.pathTo(name)
		if err := IgnoringEINTR(func() error { return unix.Fstatat(c.fd, path, &st, 0) }); errors.Is(err, unix.EACCES) || IsServerFault(err) {
			return err
		}
	}
	return nil
}

// isMagic tells procfs's magic links from its ordinary ones. Apart from the two
// named here, those have mode 0777 and the length of their text as their size.
func isMagic(name, target string, link Info) bool {
	if name == "self" || name == "thread-self" {
		return false
	}
	return link.Perm != fs.ModePerm || link.Size != int64(len(target))
}

func (c *Cursor) statfs() (mount unix.Statfs_t, err error) {
	if c.fd == unix.AT_FDCWD {
		err = IgnoringEINTR(func() error { return unix.Statfs(Join(c.path, "."), &mount) })
	} else if err = c.Pin(); err == nil {
		err = IgnoringEINTR(func() error { return unix.Fstatfs(c.fd, &mount) })
	}
	return mount, err
}
