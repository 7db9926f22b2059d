//go:build linux && containment_portable

package jail_test

const pins = false
