//go:build !containment_portable && !containment_bsd

package confine

import "io/fs"

// info describes the entry with a FileInfo that package os made.
func (e Entry) info() (fs.FileInfo, error) {
	return (&tree{fd: e.dir}).stat(e.name, resolved, e.name, false)
}
