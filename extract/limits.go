package extract

import (
	"cmp"
	"fmt"
	"io/fs"

	"github.com/containment/containment/internal/fault"
)

// The defaults leave room for a Linux source tree, which has about 100,000 entries
// and 1.6 GB.
const (
	defaultEntries = 500_000
	defaultBytes   = 4 << 30

	maxDepth = 256
	maxText  = 4095 // This is Linux's own limit for a name or a link's target.

	// maxLinkSteps is the walker's own limit for one link. Reaching it is ErrLimit
	// here, so that Skip is not asked about it.
	maxLinkSteps = 4096
)

// Work that writes nothing has an allowance, which grows with each member so that
// it stays in proportion.
const (
	headerBytes, headerBytesEach = 16 << 20, 8 << 10
	linkSteps, linkStepsEach     = 1 << 17, 64
)

// The names in memory may take nameBytes, or nameBytesEach for each of MaxEntries
// if that is more.
const nameBytes, nameBytesEach = 64 << 20, 128

var (
	errDepth   = exceeds(maxDepth, "components in a name")
	errName    = exceeds(maxText, "bytes in a name")
	errTarget  = exceeds(maxText, "bytes in a link's target")
	errHeaders = fault.Because(ErrLimit, "its headers and padding are too large")
	errOverlap = fault.Because(ErrLimit, "its members overlap")
	errSteps   = fault.Because(ErrLimit, "its links take too many steps to resolve")
	errNames   = fault.Because(ErrLimit, "the names of directories and links, and the base names of files, take too much memory")
)

func exceeds(limit int64, what string) error {
	return fault.Because(ErrLimit, fmt.Sprintf("more than %d %s", limit, what))
}

func tooManyEntries(limit int) error {
	return curedBy(exceeds(int64(limit), "entries"), "MaxEntries")
}

// withDefaults returns a copy of o, which may be nil, with its limits set.
func (o *Options) withDefaults() (Options, error) {
	c := *cmp.Or(o, &Options{})
	if c.MaxEntries < 0 || c.MaxBytes < 0 || c.StripComponents < 0 {
		return c, fault.Because(fs.ErrInvalid, "MaxEntries, MaxBytes and StripComponents cannot be negative")
	}
	if c.Merge && c.Replace {
		return c, fault.Because(fs.ErrInvalid, "Merge and Replace cannot both be set")
	}
	if c.ExactModes && c.PlainModes {
		return c, fault.Because(fs.ErrInvalid, "ExactModes and PlainModes cannot both be set")
	}
	c.MaxEntries = cmp.Or(c.MaxEntries, defaultEntries)
	c.MaxBytes = cmp.Or(c.MaxBytes, defaultBytes)
	return c, nil
}

// countEntry accounts for a member, or for a directory that a name implies.
func (s *stage) countEntry() error {
	if s.entries == s.MaxEntries {
		return tooManyEntries(s.MaxEntries)
	}
	s.entries++
	return nil
}

// countName accounts for a name that will be in memory. The names of directories
// and links stay there, and those of files come back when their directory is
// listed to be counted, merged or removed.
func (s *stage) countName(name string) error {
	if s.names += int64(len(name)); s.names > nameBytes && s.names/nameBytesEach > int64(s.MaxEntries) {
		return errNames
	}
	return nil
}
