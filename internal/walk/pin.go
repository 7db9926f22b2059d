package walk

import (
	"errors"
	"io/fs"

	"github.com/containment/containment/internal/sys"
)

// Pin lets a Visit function take hold of the directory that the walk has just
// entered, so that no link swapped in for it can lead later lookups elsewhere.
// Its only error is sys.ErrChanged: a directory that cannot be opened is still
// searched by its path.
func (w *Position) Pin() error {
	if err := w.cursor.Pin(); errors.Is(err, sys.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
		return sys.ErrChanged
	}
	return nil
}
