//go:build !linux

package jail

import "github.com/containment/containment"

// storesBytes knows no file system here, so the listing has to tell.
func storesBytes(*containment.Root) (bool, error) { return false, nil }
