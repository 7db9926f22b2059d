package extract_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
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

func TestMergeIntoASubvolumeOfTheMountIsAConflict(t *testing.T) {
	s := storeIn(t, testenv.OnMount(t, testenv.Btrfs), "out/a")
	testenv.Subvolume(t, filepath.Join(s.Name(), "out", "volume"))
	s.refusesToCross()
}

func TestMergeOverAMountedFileIsAConflict(t *testing.T) {
	testenv.NeedDescriptors(t)
	s := newStore(t, "out/a", "out/config")
	testenv.BindMount(t, filepath.Join(s.top, "secret"), filepath.Join(s.Name(), "out", "config"))
	assert.Contains(t, s.refuses(fs.ErrExist, asTar, "out", tarOf(t, "a = new", "config = new"), merging), "extract config: ")
	s.accepts(asTar, "out", tarOf(t, "a = new"), merging)
}

func TestReplaceOnEveryMount(t *testing.T) {
	exchanging := []testenv.Mount{testenv.Overlay, testenv.Btrfs, testenv.VFAT, testenv.Casefold}
	testenv.OnMounts(t, testenv.EveryMount, func(t *testing.T, top string) {
		assert.Equal(t, slices.Contains(exchanging, testenv.MountOf(top)), canExchange(t, top))
		s := storeIn(t, testenv.OnMount(t, testenv.MountOf(top)))
		s.accepts(from(mapOf("d/", "d/f = 1")), "new/out", nil, replacing)
		s.accepts(from(s.FS()), "copy", nil, nil)
		s.holds("copy", "new/", "new/out/", "new/out/d/", "new/out/d/f = 1")
	})
}

func TestReplaceOfALowerLayerOfTheMount(t *testing.T) {
	top := filepath.Dir(testenv.OnMount(t, testenv.Overlay))
	root, err := containment.OpenRoot(top)
	require.NoError(t, err)
	defer root.Close()
	require.ErrorIs(t, asTar.unpack(t.Context(), root, "from-lower", tarOf(t, "replaced"), replacing), errors.ErrUnsupported)
	assert.NoFileExists(t, filepath.Join(top, "from-lower", "replaced"))
	left, _ := fs.Glob(root.FS(), ".containment-*")
	assert.Empty(t, left)
}

func TestMergeWithLinksOnEveryMount(t *testing.T) {
	testenv.OnMounts(t, testenv.LinkingMounts, func(t *testing.T, top string) {
		s := storeIn(t, top, "out/")
		s.accepts(asTar, "out", tarOf(t, "a/ @750", "a/l -> ../z/../f", "d/e/", "d/f = 1", "z -> d/e"), mergingLinks)
		s.holds("out", "a/", "a/l -> ../z/../f", "d/", "d/e/", "d/f = 1", "z -> d/e")
	})
}

func TestBatchesOnMountsThatJoinNames(t *testing.T) {
	testenv.OnMounts(t, []testenv.Mount{testenv.VFAT, testenv.Casefold, testenv.NoChmod}, func(t *testing.T, top string) {
		compareWithSequential(t, top, 16, false)
	})
}
