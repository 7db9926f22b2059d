//go:build !linux

package containmenttest

import "time"

func exchange(a, b string) error { return exchangeInSteps(a, b) }

func sleep(d time.Duration) { time.Sleep(d) }
