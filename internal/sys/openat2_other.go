//go:build !linux || containment_portable || containment_bsd

package sys

// ProbeLinkFree needs openat2.
func ProbeLinkFree(string) Probe { return Unknown }

// ProbeDir is never sure on this system.
func ProbeDir(string) bool { return false }

// ProbeBeneath needs openat2.
func ProbeBeneath(_, _ string) Probe { return Unknown }

// Leap needs openat2.
func (*Cursor) Leap(string) bool { return false }
