//go:build !linux || containment_portable || containment_bsd

package sys

const linuxCalls = false

// AskLinkFree needs openat2.
func (Origin) AskLinkFree(string) Answer { return Unknown }

// AskBeneath needs openat2.
func AskBeneath(_, _ string) Answer { return Unknown }

// IsSearchableDir is never sure on this system.
func IsSearchableDir(string) bool { return false }

// IsLinkFreeDir needs openat2.
func IsLinkFreeDir(string) bool { return false }
