package roottest

import "golang.org/x/sys/unix"

// hardLink does not use os.Link, which follows a symbolic link on macOS.
func hardLink(oldpath, newpath string) error {
	return unix.Linkat(unix.AT_FDCWD, oldpath, unix.AT_FDCWD, newpath, 0)
}
