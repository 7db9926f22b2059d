//go:build !linux

package sys

// SameHandle knows nothing on this system.
func SameHandle(_, _ Origin) (same, known bool) { return false, false }

// onDifferentMounts is false, since here another mount has another device number.
func onDifferentMounts(_, _ Origin) bool { return false }
