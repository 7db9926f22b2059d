//go:build !windows && (!(linux || darwin || freebsd || netbsd || openbsd) || containment_portable)

package confine

import "io/fs"

// On these systems, a file that is open elsewhere is in nobody's way.

func (e Entry) stdLstat() (fs.FileInfo, error)            { return e.dir.Lstat(e.name) }
func (Entry) whenIdle(_ Entry, rename func() error) error { return rename() }
