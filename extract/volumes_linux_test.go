package extract_test

import (
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/testenv"
)

// refusesToCross demands a conflict for a merge into out/volume, before "a" is moved.
func (s *store) refusesToCross() {
	s.t.Helper()
	for _, member := range (list{"volume/f", "volume/new/f"}) {
		var err error
		s.unchanged(func() { err = asTar.unpack(s.t.Context(), s.Root, "out", tarOf(s.t, "a = new", member), merging) })
		require.ErrorIs(s.t, err, fs.ErrExist)
		require.ErrorIs(s.t, err, syscall.EXDEV)
		assert.Equal(s.t, 409, containment.HTTPStatus(err))
		assert.ErrorContains(s.t, err, "extract volume: ")
	}
	s.accepts(asTar, "out", tarOf(s.t, "a = new", "volume/"), merging)
	s.accepts(asTar, "out/volume", tarOf(s.t, "f"), merging)
}

func TestMergeAcrossMountsIsAConflict(t *testing.T) {
	s := newStore(t, "out/a", "out/volume/")
	testenv.BindMount(t, testenv.Dir(t), filepath.Join(s.Name(), "out", "volume"))
	s.refusesToCross()
}

// Once the staging directory is mounted over its own parent, no number or handle can
// show that ".." has left it.
func TestLinkCheckWhereAMountMakesTheParentLookTheSame(t *testing.T) {
	unpack := func(link string) error {
		s := newStore(t, "home/")
		home := filepath.Join(s.Name(), "home")
		return asTar.unpack(t.Context(), s.Root, "home/out", tarOf(t, link), &extract.Options{AllowLinks: true, Progress: func(string, int64) {
			testenv.BindMount(t, filepath.Join(s.Name(), s.stagingIn("home")), home)
		}})
	}
	require.NoError(t, unpack("l -> neighbor"))
	require.ErrorIs(t, unpack("l -> ../neighbor"), containment.ErrEscapes)
}
