//go:build !linux

package jail

// A dirProbe knows no file system here, so the listing has to tell.
type dirProbe struct{ storesBytes bool }

func (*dirProbe) moveTo(*realPath, int) error { return nil }
func (*dirProbe) findsExactly(string) error   { return errCannotSay }
func (*dirProbe) close()                      {}
