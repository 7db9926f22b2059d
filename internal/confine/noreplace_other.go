//go:build !linux && !darwin && !windows

package confine

// renameNoReplace fails, since these systems have no such call.
func renameNoReplace(_ uintptr, _ string, _ uintptr, _ string) error { return errNoAtomicRename }
