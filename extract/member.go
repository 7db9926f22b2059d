package extract

import (
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
)

type kind uint8

const (
	regular kind = iota
	directory
	symlink
	hardLink
)

// A member is one entry of an archive, in either format.
type member struct {
	name string // as the archive spells it
	path string // the same, with "/" as the separator

	refusal     error // set if the member is corrupt or cannot be read
	unsupported error // set for a type that is never unpacked; kind is then regular

	kind    kind
	mode    fs.FileMode // the permission bits and the sticky bit
	umasked bool        // the archive gave no Unix mode, so the umask applies
	mtime   time.Time
	target  string // of a link

	body   io.Reader // of a regular file; its errors are fit to return
	size   int64     // what the header claims
	sparse bool
}

var errClimbs = fault.Because(containment.ErrEscapes, `the name has a ".." component`)

// special returns the refusal of a device, a FIFO or a socket.
func special(mode fs.FileMode) error {
	what := "a device"
	switch {
	case mode&fs.ModeNamedPipe != 0:
		what = "a FIFO"
	case mode&fs.ModeSocket != 0:
		what = "a socket"
	}
	return fault.Because(containment.ErrNotRegular, "it is "+what)
}

// stagedName returns where a member's path lies below the destination: "." for the
// destination itself, and "" if strip leaves nothing. The whole path is checked,
// so stripping never makes one acceptable.
func stagedName(path string, strip int) (string, error) {
	if len(path) > maxText {
		return "", errName
	}
	if _, err := pathtext.ParseName(path, false); err != nil {
		return "", err
	}
	parts := make([]string, 0, 16)
	for part := range strings.SplitSeq(path, "/") {
		switch {
		case part == "":
			continue
		case part == "..":
			return "", errClimbs
		case part != ".":
			if err := containment.CheckSegment(part); err != nil {
				return "", err
			}
		}
		if strip--; strip < 0 && part != "." {
			parts = append(parts, part)
		}
	}
	switch {
	case strip >= 0:
		return "", nil
	case len(parts) == 0:
		return ".", nil
	case len(parts) > maxDepth:
		return "", errDepth
	}
	return strings.Join(parts, "/"), nil
}

// split cuts a result of stagedName before its last component.
func split(name string) (parent, base string) {
	i := strings.LastIndexByte(name, '/')
	if i < 0 {
		return ".", name
	}
	return name[:i], name[i+1:]
}
