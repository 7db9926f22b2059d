package containmenttest

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

func exchange(a, b string) error {
	err := unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
	if err == nil || errors.Is(err, unix.ENOENT) {
		return err
	}
	return exchangeInSteps(a, b)
}

// sleep is time.Sleep without the rounding to milliseconds that the runtime may apply.
func sleep(d time.Duration) {
	span := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&span, nil) // To wake up early does no harm.
}
