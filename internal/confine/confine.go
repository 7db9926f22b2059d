// Package confine carries out the operations of a Root.
package confine

import (
	"os"

	"github.com/containment/containment/internal/sys"
)

// ONoFollow is O_NOFOLLOW, or zero where the system has none.
const ONoFollow = sys.ONoFollow

// Request is what an open is asked for.
type Request = sys.Request

// NotRegular returns the error for an entry that is needed as a regular file.
func NotRegular(kind sys.Kind) error { return sys.NotRegular(kind) }

// A RegularOpener opens only regular files, with any flags, and never blocks on a
// FIFO. The result of Root.FS is one, so that the jail shares that code with Root.
type RegularOpener interface {
	OpenRegular(req Request) (*os.File, error)
}
