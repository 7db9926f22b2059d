package extract_test

import (
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
)

func TestMerge(t *testing.T) {
	members := list{"./ @500", "f = new @600", "d/ @500", "d/g = 2", "ro/ @555", "ro/sub/ @500", "ro/sub/h = 3", "empty/"}
	for _, dir := range (list{"out", "."}) {
		eachFormat(t, nil, func(t *testing.T, f format) {
			testenv.NoLeaks(t)
			s := newStore(t, dir+"/f", dir+"/d/")
			require.NoError(t, s.WriteFile(dir+"/d/kept", []byte("old"), 0o644))
			top, d := s.info(dir).Mode(), s.info(dir+"/d").Mode()

			s.accepts(f, dir, f.pack(t, members...), merging)
			s.holds(dir, "f = new", "d/", "d/kept = old", "d/g = 2", "ro/", "ro/sub/", "ro/sub/h = 3", "empty/")
			assert.Equal(t, top, s.info(dir).Mode())
			assert.Equal(t, d, s.info(dir+"/d").Mode())
			for name, want := range map[string]fs.FileMode{"f": 0o600, "ro": fs.ModeDir | 0o555, "ro/sub": fs.ModeDir | 0o500} {
				fi := s.info(dir + "/" + name)
				assert.Equal(t, stamp, fi.ModTime().UTC(), name)
				if keepsModes(t) {
					assert.Equal(t, want, fi.Mode(), name)
				}
			}
		})
	}
	s := newStore(t)
	s.accepts(asTar, "new/out", tarOf(t, "f"), merging)
	s.holds("new/out", "f")
}

func TestMergeOfANameThatOnlyLooksTemporary(t *testing.T) {
	s := newStore(t, "out/")
	for _, version := range (list{"1", "2"}) {
		require.NoError(t, asTar.unpack(t.Context(), s.Root, "out", tarOf(t, ".containment-notes.tmp = "+version), merging))
		s.holds("out", ".containment-notes.tmp = "+version)
	}
}

func TestMergeConflicts(t *testing.T) {
	for _, c := range []struct {
		there, member string
		want          error
		says          string
	}{
		{"m/f", "m = x", fs.ErrExist, "extract m: file already exists: a directory is in the way"},
		{"m/", "m = x", fs.ErrExist, "a directory"},
		{"d/m", "d/m/f", fs.ErrExist, "extract d/m: file already exists: a file is in the way"},
		{"m -> ../../secret", "m = x", containment.ErrSymlink, "extract m: "},
		{"m -> ../..", "m/secret = x", containment.ErrSymlink, "extract m: "},
		{"m -> .", "m/a = x", containment.ErrSymlink, "extract m: "},
		{"m -> missing", "m = x", containment.ErrSymlink, "extract m: "},
	} {
		t.Run(c.there, func(t *testing.T) {
			s := newStore(t, "out/a", "out/z", "out/"+c.there)
			others := list{"a = x", "b/ @555", "b/new", "z = x"}
			assert.Contains(t, s.refuses(c.want, asTar, "out", tarOf(t, append(others, c.member)...), merging), c.says)
			require.NoError(t, asTar.unpack(t.Context(), s.Root, "out", tarOf(t, others...), merging))
		})
	}
}

func TestMergeIntoNamesThatLookShort(t *testing.T) {
	s := newStore(t, "out/BACKUP~1.TMP/old", "out/a~1.tmp")
	s.accepts(asTar, "out", tarOf(t, "BACKUP~1.TMP/new", "a~1.tmp"), merging)
	s.holds("out", "BACKUP~1.TMP/", "BACKUP~1.TMP/old = store/out/BACKUP~1.TMP/old", "BACKUP~1.TMP/new", "a~1.tmp")
}

func TestMergeReplacesReadOnlyFile(t *testing.T) {
	s := newStore(t)
	s.accepts(asTar, "out", tarOf(t, "f = old @444"), nil)
	s.accepts(asTar, "out", tarOf(t, "f = new @444"), merging)
	s.holds("out", "f = new")
}

func TestMergeLinksIntoEmptyDirectory(t *testing.T) {
	members := list{"d/f = 1", "l -> d/f", "h => d/f"}
	needLinks(t)
	s := newStore(t, "empty/", "volume/lost+found/", "used/lost+found/f", "hidden/.f", "other/d/")
	for _, dir := range (list{"empty", "volume", "missing"}) {
		s.refuses(containment.ErrEscapes, asTar, dir, tarOf(t, "l -> ../other"), mergingLinks)
		s.refuses(containment.ErrSymlink, asTar, dir, tarOf(t, members...), merging)
		s.accepts(asTar, dir, tarOf(t, members...), mergingLinks)
	}
	s.holds("empty", "d/", "d/f = 1", "l -> d/f", "h = 1")
	for _, dir := range (list{"empty", "used", "hidden", "other"}) {
		assert.Contains(t, s.refuses(containment.ErrSymlink, asTar, dir, tarOf(t, members...), mergingLinks), "only into an empty directory")
	}
	s = newStore(t)
	s.accepts(asTar, ".", tarOf(t, members...), mergingLinks)
}

func TestMergeUnderUnwritableDirectories(t *testing.T) {
	testenv.NeedPermissions(t)
	s := newStore(t, "parent/out/", "locked/sub/", "volume/lost+found/")
	testenv.Chmod(t, filepath.Join(s.Name(), "parent"), 0o555)
	testenv.Chmod(t, filepath.Join(s.Name(), "locked"), 0o555)
	s.accepts(asTar, "parent/out", tarOf(t, "f"), merging)
	s.accepts(asTar, "locked", tarOf(t, "sub/f"), merging)
	s.refuses(fs.ErrPermission, asTar, "locked", tarOf(t, "f"), merging)

	testenv.Chmod(t, filepath.Join(s.Name(), "volume", "lost+found"), 0)
	require.NoError(t, asTar.unpack(t.Context(), s.Root, "volume", tarOf(t, "l -> f"), mergingLinks))
}

func TestMergeDoesNotWriteThroughHardLink(t *testing.T) {
	s := newStore(t, "other", "out/")
	require.NoError(t, s.Link("other", "out/f"))
	s.accepts(asTar, "out", tarOf(t, "f = new"), merging)
	s.holds(".", "other = store/other", "out/", "out/f = new")
}

func TestMergeFindsReadOnlyDirectoryFirst(t *testing.T) {
	testenv.NeedPermissions(t)
	s := newStore(t, "out/a/f", "out/z/sub/")
	testenv.Chmod(t, filepath.Join(s.Name(), "out", "z"), 0o555)
	assert.Contains(t, s.refuses(fs.ErrPermission, asTar, "out", tarOf(t, "a/f = x", "z/f"), merging), "extract z: ")
	s.accepts(asTar, "out", tarOf(t, "a/f = x", "z/sub/f"), merging)
}

func TestMergeFailureInTheMiddle(t *testing.T) {
	s := newStore(t, "out/a", "out/z")
	err := atLastLook(t, s, "out", tarOf(t, "a = new", "m = new", "z = new"), merging, func() {
		require.NoError(t, s.MkdirAll("out/m/taken", 0o755))
	})
	require.ErrorContains(t, err, "extract m: ")
	s.holds(".", "out/", "out/a = new", "out/m/", "out/m/taken/", "out/z = store/out/z")
}
