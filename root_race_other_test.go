//go:build !linux

package containment_test

func exchange(a, b string) { exchangeInSteps(a, b) }
