//go:build !linux || containment_portable || containment_bsd

package sys

import (
	"os"
	"time"
)

// TrySetModTime reports false: here a time is set by name.
func TrySetModTime(*os.File, time.Time) bool { return false }
