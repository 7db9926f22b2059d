package extract_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/test/testenv"
)

func TestEveryMountTakesAnArchive(t *testing.T) {
	testenv.OnMounts(t, testenv.EveryMount, func(t *testing.T, top string) {
		s := storeIn(t, top)
		for _, f := range []format{asTar, asZip} {
			dir := f.name + "/out"
			s.accepts(f, dir, f.pack(t, "./ @555", "d/ @700", "d/f = 1 @666", "late/f @400", "late/ @1777"), nil)
			s.accepts(f, dir, f.pack(t, "d/f = 2", "ro/ @555", "ro/g"), merging)
			s.holds(dir, "d/", "d/f = 2", "late/", "late/f", "ro/", "ro/g")
			s.refuses(containment.ErrEscapes, f, "refused", f.pack(t, "ro/ @555", "ro/f", "../f"), nil)
		}
	})
}

func TestMountThatRefusesChmodKeepsFilesPrivate(t *testing.T) {
	s := storeIn(t, testenv.OnMount(t, testenv.NoChmod))
	defer syscall.Umask(syscall.Umask(0o022))
	s.accepts(asTar, "public", tarOf(t, "key @600", "open @666", "early/ @700", "late/sub/f = 1", "late/ @750", "twice/", "twice/ @700", "tmp/ @1777"), nil)
	s.accepts(asTar, "private", tarOf(t, "./ @700", "f"), nil)
	for name, want := range map[string]fs.FileMode{
		"public": 0o755, "public/key": 0o600, "public/open": 0o644, "public/early": 0o700, "public/late": 0o750,
		"public/twice": 0o700, "public/tmp": 0o755, "private": 0o700,
	} {
		assert.Equal(t, want, s.info(name).Mode().Perm(), name)
	}
	s.holds("public/late", "sub/", "sub/f = 1")
}

func TestMountWithShortNamesHidesNoStagingDirectory(t *testing.T) {
	s := storeIn(t, testenv.OnMount(t, testenv.VFAT), "out/ordinary-name/")
	assert.Contains(t, s.refuses(fs.ErrExist, asTar, "out", tarOf(t, "f", "CONTAI~1.TMP/f = swapped"), merging), "a staging directory")
	s.accepts(asTar, "out", tarOf(t, "ORDINA~1/f"), merging)
}

func TestMountRejectsTheNameOfAMember(t *testing.T) {
	testenv.OnMounts(t, testenv.EveryMount, func(t *testing.T, top string) {
		s := storeIn(t, top)
		for i, member := range (list{"...", ".../", ".../f", "bad\xff", "bad\xff/f", "a?b"}) {
			control, dir := testenv.OnMount(t, testenv.MountOf(top)), "out"+strconv.Itoa(i)
			want := 200
			if fixture.Build(control, member) != nil {
				want = 400
			}
			err := asTar.unpack(t.Context(), s.Root, dir, tarOf(t, member), nil)
			assert.Equal(t, want, containment.HTTPStatus(err), "%q: %v", member, err)
		}
	})
}

func TestMergeIntoMountPoint(t *testing.T) {
	s := storeIn(t, testenv.OnMount(t, testenv.Btrfs), "out/", "above/volume/")
	testenv.BindMount(t, testenv.Dir(t), filepath.Join(s.Name(), "out"))
	testenv.BindMount(t, testenv.Dir(t), filepath.Join(s.Name(), "above", "volume"))
	s.accepts(asTar, "out", tarOf(t, "d/f = 1", "l -> d"), mergingLinks)
	s.holds("out", "d/", "d/f = 1", "l -> d")
	s.refuses(syscall.EXDEV, asTar, "above", tarOf(t, "f", "volume/f"), merging)
}

func TestSetgidDestination(t *testing.T) {
	needModes(t)
	const group = 4321
	s := newStore(t, "shared/")
	if err := errors.Join(s.Chown("shared", -1, group), s.Chmod("shared", fs.ModeSetgid|0o775)); err != nil {
		t.Skip("needs to give a directory to another group")
	}
	for dir, o := range map[string]*extract.Options{"shared": merging, "shared/new/out": nil} {
		s.accepts(asTar, dir, tarOf(t, "./", "f", "d/ @750", "d/f", "ro/ @555", "implied/f"), o)
		for _, name := range (list{".", "f", "d", "d/f", "ro", "implied", "implied/f"}) {
			fi := s.info(dir + "/" + name)
			assert.EqualValues(t, group, fi.Sys().(*syscall.Stat_t).Gid, name)
			assert.Equal(t, fi.IsDir(), fi.Mode()&fs.ModeSetgid != 0, name)
		}
	}
}

func TestMergeIntoStickyDirectory(t *testing.T) {
	needModes(t)
	const user = 4321
	s := newStore(t, "theirs/z", "theirs/own", "mine/z", "plain/z")
	require.NoError(t, errors.Join(s.Chmod("theirs", fs.ModeSticky|0o777), s.Chmod("mine", fs.ModeSticky|0o777), s.Chmod("plain", 0o777)))
	for _, dir := range (list{s.top, filepath.Dir(s.top)}) { // t.TempDir makes both.
		require.NoError(t, os.Chmod(dir, 0o755))
	}
	if s.Chown("theirs/own", user, -1) != nil || s.Chown("mine", user, -1) != nil || syscall.Seteuid(user) != nil {
		t.Skip("needs to act as another user")
	}
	defer func() { require.NoError(t, syscall.Seteuid(0)) }()
	if _, err := os.ReadDir(s.Name()); err != nil {
		t.Skip("needs a temporary directory that another user can enter")
	}
	assert.Contains(t, s.refuses(fs.ErrPermission, asTar, "theirs", tarOf(t, "a", "z"), merging), "extract z: ")
	s.accepts(asTar, "theirs", tarOf(t, "a", "own"), merging)
	s.accepts(asTar, "mine", tarOf(t, "a", "z"), merging)
	s.accepts(asTar, "plain", tarOf(t, "a", "z"), merging)
}

// The limit on descriptors rises by one at a time, so that it is met at many places.
func TestOutOfDescriptors(t *testing.T) {
	testenv.NeedDescriptors(t) // The portable back end needs one more to clear up than to fail.
	members := list{"a/b/f", "a/", "a/b/h => a/b/f", "a/b/h => a/b/f", "a/l -> b/f", "c/m => a/l", "a/b/", "a/abs -> /", "a/out -> ../.."}
	data := tarOf(t, members...)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		failures := 0
		for _, dir := range (list{"new/out", "empty", "full"}) {
			for _, from := range (list{"", "a/b/f", "a/b/h", "a/l", "c/m", "a/b", "a/out"}) {
				if from != "" && (testenv.Quick() || dir != "empty" && rounds(0, 0, 1) == 0) {
					continue
				}
				for spare, done := 0, false; !done; spare++ {
					s := newStore(t, "empty/", "full/a/b/old")
					o, restore := skipping(*mergingLinks, new(list)), func() {}
					o.Progress = func(name string, _ int64) {
						if name == from && !done {
							restore = limitDescriptors(t, spare)
							done = true
						}
					}
					if from == "" {
						restore = limitDescriptors(t, spare)
					}
					err := asTar.unpack(t.Context(), s.Root, dir, data, o)
					restore()
					if done = err == nil; done && dir != "full" {
						s.holds(dir, "a/", "a/b/", "a/b/f", "a/b/h", "a/l -> b/f", "c/", "c/m -> b/f")
					} else if !done {
						failures++
						require.ErrorIs(t, err, syscall.EMFILE)
						require.Equal(t, 500, containment.HTTPStatus(err), "%v", err)
						if from == "" { // A limit that falls later can also keep the call from clearing up.
							s.holds(".", "empty/", "full/", "full/a/", "full/a/b/", "full/a/b/old = store/full/a/b/old")
						}
					}
				}
			}
		}
		assert.Greater(t, failures, 10)
	})
}
