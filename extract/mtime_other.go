//go:build !linux || containment_portable || containment_bsd

package extract

import (
	"os"
	"time"
)

// trySetModTime reports false: here a time is set by name, and never a link's.
func trySetModTime(*os.File, string, time.Time) bool { return false }
