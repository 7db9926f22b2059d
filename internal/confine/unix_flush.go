//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package confine

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/sys"
)

// fsync is plain fsync. On macOS, File.Sync would flush the drive's whole cache each time.
func fsync(f *os.File) error {
	return sys.IgnoringEINTR(func() error { return unix.Fsync(int(f.Fd())) })
}
