package roottest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
)

// A Publisher is one way to give a name to the content of src.
type Publisher struct {
	Name     string
	Replaces bool
	Do       func(root *containment.Root, name string, src io.Reader) error
}

// Publishers lists them all, those that replace first.
var Publishers = []Publisher{
	{"Put", true, func(r *containment.Root, name string, src io.Reader) error { return r.Put(name, src, 0o644) }},
	{"Commit", true, committing((*containment.Pending).Commit)},
	{"PutNew", false, func(r *containment.Root, name string, src io.Reader) error { return r.PutNew(name, src, 0o644) }},
	{"CommitNew", false, committing((*containment.Pending).CommitNew)},
}

func committing(commit func(*containment.Pending, string) error) func(*containment.Root, string, io.Reader) error {
	return func(root *containment.Root, name string, src io.Reader) error {
		p, err := root.CreatePending(path.Dir(name), 0o644)
		if err != nil {
			return err
		}
		_, _ = io.Copy(p, src) // The commit must notice a failed write by itself.
		return errors.Join(commit(p, name), p.Close())
	}
}

// SweptFileIsTheServersFault removes the temporary file of each publisher, in the
// empty directory top.
func SweptFileIsTheServersFault(t *testing.T, top string) {
	testenv.Build(t, top, "old")
	root := OpenRoot(t, top)
	sweep := ReaderFunc(func() error {
		temps, err := filepath.Glob(top + "/.containment-*.tmp")
		require.NoError(t, err)
		require.Len(t, temps, 1)
		require.NoError(t, os.Remove(temps[0]))
		return io.EOF
	})
	for _, p := range Publishers {
		err := p.Do(root, map[bool]string{true: "old", false: "new"}[p.Replaces], io.MultiReader(strings.NewReader("half"), sweep))
		assert.Equal(t, 500, containment.HTTPStatus(err), "%s: %v", p.Name, err)
		assert.NotErrorIs(t, err, fs.ErrNotExist, p.Name)
	}
	assert.Equal(t, "old", Read(root, "old"))
	assert.NoFileExists(t, top+"/new")
}
