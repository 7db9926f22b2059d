package containmenttest

import (
	"time"

	"golang.org/x/sys/unix"
)

func exchangeAtOnce(a, b string) error {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
}

// sleep is time.Sleep without the rounding to milliseconds that the runtime may apply.
func sleep(d time.Duration) {
	span := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&span, nil) // To wake up early does no harm.
}
