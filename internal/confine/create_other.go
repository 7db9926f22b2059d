//go:build !windows

package confine

import (
	"io/fs"
	"os"
)

// createToReplace makes the temporary file of a Put over another file. Here perm guards it.
func (e Entry) createToReplace(_ Entry, shown string, perm fs.FileMode) (*os.File, error) {
	return e.create(shown, perm)
}
