//go:build !linux && !darwin && !windows

package confine

// renameAt fails, since these systems have no such call.
func renameAt(_ uintptr, _ string, _ uintptr, _ string, how atomicRename) error { return how.missing() }
