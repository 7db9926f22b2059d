//go:build !windows && (!linux || containment_portable || containment_bsd)

package sys

import (
	"io/fs"
	"syscall"
)

func idOf(fi fs.FileInfo) ID {
	st, ok := fi.Sys().(*syscall.Stat_t)
	if !ok {
		return ID{}
	}
	return ID{dev: uint64(st.Dev), ino: st.Ino} //nolint:unconvert // Dev's type varies by system.
}
