//go:build !linux || containment_portable || containment_bsd

package extract

import (
	"io/fs"
	"os"
)

// canWriteBatches reports false: here the stage writes every file itself.
func canWriteBatches() bool { return false }

func writeBatch(*os.File, *batch, fs.FileMode) (written int) { return 0 }
