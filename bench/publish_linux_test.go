package bench

import (
	"errors"
	"io"
	"os"
	"testing"

	"github.com/google/renameio/v2"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
)

// BenchmarkPublish replaces one file. Each contender syncs the file and its directory,
// and gets the content in pieces from one buffer, so all that it allocates is its own.
func BenchmarkPublish(b *testing.B) {
	top := testenv.Tree(b, "blobs/f")
	root, err := containment.OpenRoot(top)
	testenv.Must(b, err)
	defer root.Close()
	piece := make([]byte, 32<<10)
	for _, c := range []struct {
		name string
		size int
	}{{"4KiB", 4 << 10}, {"64MiB", 64 << 20}} {
		write := func(w io.Writer) (err error) {
			for left := c.size; left > 0 && err == nil; left -= len(piece) {
				_, err = w.Write(piece[:min(left, len(piece))])
			}
			return err
		}
		withRenameio := func(option renameio.Option) func() bool {
			return func() bool {
				f, err := renameio.NewPendingFile(top+"/blobs/f", renameio.WithTempDir(top+"/blobs"), option)
				testenv.Must(b, err)
				testenv.Must(b, errors.Join(write(f), f.CloseAtomicallyReplace(), f.Cleanup()))
				dir, err := os.Open(top + "/blobs")
				return errors.Join(err, dir.Sync(), dir.Close()) == nil
			}
		}
		compare(b, "Pending-"+c.name,
			contender{"containment", func() bool {
				p, err := root.CreatePending("blobs", 0o644)
				testenv.Must(b, err)
				return errors.Join(write(p), p.Commit("blobs/f"), p.Close()) == nil
			}},
			contender{"renameio", withRenameio(renameio.WithPermissions(0o644))})
		compare(b, "Put-"+c.name,
			contender{"containment", func() bool { return root.PutFunc("blobs/f", 0o644, write) == nil }},
			contender{"renameio", withRenameio(renameio.WithExistingPermissions())})
	}
}
