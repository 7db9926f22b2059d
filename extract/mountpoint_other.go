//go:build !linux || containment_portable || containment_bsd

package extract

import "github.com/containment/containment"

// isMountPoint reports false, since only Linux is asked.
func isMountPoint(*containment.Root, string) bool { return false }
