//go:build !linux || containment_portable || containment_bsd

package confine

import (
	"io/fs"
	"os"

	"github.com/containment/containment/internal/sys"
)

// These back ends know neither security labels nor user namespaces, and cannot bypass the
// cache of a file server's client.

func setLabels(*os.File, labels) error                        { return nil }
func realOwners(info sys.Info) (owner, group uint32, _ error) { return info.Owner, info.Group, nil }
func (Entry) refresh() error                                  { return nil }

// info leaves it to the caller to find the entry by name, since it takes O_PATH to
// get a FileInfo of package os from a bare descriptor.
func (Entry) info() (fs.FileInfo, error) { return nil, ErrNeedsResolve }
