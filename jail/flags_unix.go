//go:build unix

package jail

import (
	"os"
	"syscall"
)

const (
	// neverBlock covers a FIFO or a terminal that is swapped in for a file.
	neverBlock = syscall.O_NONBLOCK | syscall.O_NOCTTY

	harmlessFlags = neverBlock | syscall.O_CLOEXEC
)

// restoreBlocking undoes neverBlock, unless the caller's flag asks for it.
func restoreBlocking(f *os.File, flag int) error {
	return syscall.SetNonblock(int(f.Fd()), flag&syscall.O_NONBLOCK != 0)
}
