package extract

import (
	"cmp"
	"fmt"
	"io/fs"

	"github.com/containment/containment/internal/fault"
)

// A Linux source tree has about 100,000 entries and 1.6 GB.
const (
	defaultEntries = 500_000
	defaultBytes   = 4 << 30

	maxDepth = 256
	maxText  = 4095 // of a name or a link's target: Linux's own limit

	// maxKept is for the names of all directories and links, which stay in memory.
	maxKept = 64 << 20
)

// Work that writes nothing has an allowance, which grows with each member so
// that it stays in proportion.
const (
	headerBytes, headerBytesEach = 16 << 20, 8 << 10
	linkSteps, linkStepsEach     = 1 << 17, 64
)

var (
	errDepth   = exceeds(maxDepth, "components in a name")
	errName    = exceeds(maxText, "bytes in a name")
	errTarget  = exceeds(maxText, "bytes in a link's target")
	errKept    = exceeds(maxKept, "bytes in the names of directories and links")
	errHeaders = fault.Because(ErrLimit, "its headers and padding are too large")
	errOverlap = fault.Because(ErrLimit, "its members overlap")
	errSteps   = fault.Because(ErrLimit, "its links take too many steps to resolve")
)

func exceeds(limit int64, what string) error {
	return fault.Because(ErrLimit, fmt.Sprintf("more than %d %s", limit, what))
}

func tooManyEntries(limit int) error { return exceeds(int64(limit), "entries") }

// withDefaults returns a copy of o, which may be nil, with its limits set.
func (o *Options) withDefaults() (Options, error) {
	c := *cmp.Or(o, &Options{})
	if c.MaxEntries < 0 || c.MaxBytes < 0 || c.StripComponents < 0 {
		return c, fault.Because(fs.ErrInvalid, "MaxEntries, MaxBytes and StripComponents cannot be negative")
	}
	c.MaxEntries = cmp.Or(c.MaxEntries, defaultEntries)
	c.MaxBytes = cmp.Or(c.MaxBytes, defaultBytes)
	return c, nil
}
