package confine

import (
	"io/fs"
	"time"
)

// A SmallFile is a file for WriteBatch.
type SmallFile struct {
	Base    string // one component, which the caller has checked
	Mode    fs.FileMode
	ModTime time.Time
	Content []byte
}
