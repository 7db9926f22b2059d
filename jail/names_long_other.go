//go:build !windows

package jail

// longName returns name. Only Windows has a call that asks for the listed name.
func (*realPath) longName(name string) (string, error) { return name, nil }
