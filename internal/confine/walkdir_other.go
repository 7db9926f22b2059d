//go:build !linux || containment_portable || containment_bsd

package confine

import "io/fs"

// info leaves it to the caller to find the entry by name, since it takes O_PATH to
// get a FileInfo of package os from a bare descriptor.
func (Entry) info() (fs.FileInfo, error) { return nil, ErrNeedsResolve }
