//go:build !linux || containment_portable || containment_bsd

package sys

import (
	"os"
	"time"
)

// TrySetModTime reports false: here a time is set by name, and never a link's.
func TrySetModTime(*os.File, string, time.Time) bool { return false }
