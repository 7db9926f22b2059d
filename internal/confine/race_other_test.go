//go:build !linux

package confine_test

func exchange(a, b string) { exchangeInSteps(a, b) }
