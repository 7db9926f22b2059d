//go:build linux && !containment_portable

package jail_test

// pins is set where a walk can hold a directory open.
const pins = true
