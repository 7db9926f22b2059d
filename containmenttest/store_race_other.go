//go:build !linux && !darwin

package containmenttest

import (
	"errors"
	"time"
)

func exchangeAtOnce(_, _ string) error { return errors.ErrUnsupported }

func sleep(d time.Duration) { time.Sleep(d) }
