//go:build !windows

package jail

// longName returns name: only Windows gives an entry a second, short one.
func (*place) longName(name string) string { return name }
