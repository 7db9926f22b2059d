package extract

import (
	"io"
	"io/fs"
	"time"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
)

type kind uint8

const (
	regular kind = iota
	directory
	symlink
	hardLink
)

// A member is one entry of an archive, or of a file system that is copied.
type member struct {
	name string // as the archive spells it
	path string // the same, decoded and with "/" as the separator

	isForeign bool // its name and target are in a code page, even if they are valid UTF-8

	refusal     error // set if the member is corrupt or cannot be read
	unsupported error // set for a type that is never unpacked; kind is then regular

	kind    kind
	mode    fs.FileMode // the permission bits and the sticky bit
	umasked bool        // the archive gave no Unix mode, so the umask applies even with ExactModes
	mtime   time.Time
	target  string // of a link

	body   io.Reader // of a regular file; its errors are fit to return
	size   int64     // what the header claims
	sparse bool

	// load, if set, fills in all but the names. It is not called for a member that is
	// excluded. isStaged is false for one that StripComponents leaves without a name.
	load func(isStaged bool) error
}

// special returns the refusal of a device, a FIFO or a socket.
func special(mode fs.FileMode) error {
	what := "a device"
	switch {
	case mode&fs.ModeNamedPipe != 0:
		what = "a FIFO"
	case mode&fs.ModeSocket != 0:
		what = "a socket"
	case mode&fs.ModeIrregular != 0:
		what = "of an unknown type"
	}
	return fault.Because(containment.ErrNotRegular, "it is "+what)
}

// decodeTarget applies Options.DecodeName to the target of a link.
func (m *member) decodeTarget(o *Options) (err error) {
	if m.target, err = o.decode(m.target, m.isForeign); err != nil {
		return aboutTarget(m.target, err)
	}
	return nil
}
