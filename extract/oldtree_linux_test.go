package extract_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

// withVolume mounts a directory that holds a file on name, and returns the file's own path.
func (s *store) withVolume(name string) (precious string) {
	volume := testenv.Tree(s.t, "precious")
	testenv.BindMount(s.t, volume, filepath.Join(s.Name(), name))
	return filepath.Join(volume, "precious")
}

// owner is a user whom permission bits bind.
const owner = 4321

// giveAway gives all that the store holds to owner.
func (s *store) giveAway() {
	require.NoError(s.t, s.WalkDir(".", func(name string, _ fs.DirEntry, err error) error { return errors.Join(err, s.Lchown(name, owner, -1)) }))
}

func asOwner(do func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // The thread ends with the goroutine.
		_ = unix.Setfsuid(owner)
		do()
	}()
	<-done
}

func refusesEachKindOfMount(t *testing.T) {
	s := newStore(t, "site/d/uploads/", "app/config", "plain/d/f")
	precious := s.withVolume("site/d/uploads")
	testenv.BindMount(t, filepath.Join(s.top, "secret"), filepath.Join(s.Name(), "app", "config"))
	assert.Contains(t, s.refuses(fs.ErrExist, asTar, "site", tarOf(t, "f"), replacing), "extract d/uploads: ")
	assert.Contains(t, s.refuses(fs.ErrExist, asTar, "app", tarOf(t, "f"), replacing), "extract config: ")
	s.refuses(errors.ErrUnsupported, asTar, "site/d/uploads", tarOf(t, "f"), replacing)
	assert.FileExists(t, precious)
	if canExchange(t, testenv.Dir(t)) {
		s.accepts(asTar, "plain", tarOf(t, "f"), replacing)
	}
}

func TestReplaceEmptiesNoMount(t *testing.T) {
	testenv.NeedDescriptors(t)
	refusesEachKindOfMount(t)
}

// The back ends of other systems know a mount by its device number.
func TestEveryBackEndSparesAMount(t *testing.T) {
	s, volume := newStore(t, "site/d/uploads/"), testenv.OnMount(t, testenv.NoChmod, "precious")
	testenv.BindMount(t, volume, filepath.Join(s.Name(), "site", "d", "uploads"))
	s.refuses(fs.ErrExist, asTar, "site", tarOf(t, "f"), replacing)
	require.ErrorIs(t, s.RemoveAll("site"), syscall.EBUSY)
	assert.FileExists(t, filepath.Join(volume, "precious"))
}

func TestReplaceEmptiesNoMountOnAnOldKernel(t *testing.T) {
	testenv.NeedDescriptors(t)
	newStore(t, "d/").withVolume("d") // This skips the test where it cannot mount.
	roottest.InChild(t, func(string) {
		require.NoError(t, testenv.RefuseCall(unix.SYS_STATX, unix.ENOSYS))
		refusesEachKindOfMount(t)

		testenv.BindMount(t, testenv.Dir(t), "/proc/self/fdinfo")
		s := newStore(t, "site/f")
		assert.Contains(t, s.refuses(errors.ErrUnsupported, asTar, "site", tarOf(t, "f"), replacing), "cannot tell")
		s.accepts(asTar, "site", tarOf(t, "f"), merging)
	}, "old")
}

func TestReplaceFindsAMountBelowALockedDirectory(t *testing.T) {
	for _, mode := range []fs.FileMode{0o311, 0o600, 0} {
		s := newStore(t, "site/locked/uploads/", "plain/locked/d/f")
		precious := s.withVolume("site/locked/uploads")
		require.NoError(t, errors.Join(s.Chmod("site/locked", mode), s.Chmod("plain/locked", mode)))
		var refused, accepted error
		s.giveAway()
		asOwner(func() {
			refused = asTar.unpack(t.Context(), s.Root, "site", tarOf(t, "f"), replacing)
			accepted = asTar.unpack(t.Context(), s.Root, "plain", tarOf(t, "f"), replacing)
		})
		require.ErrorIs(t, refused, fs.ErrExist)
		assert.FileExists(t, precious)
		assert.Equal(t, fs.ModeDir|mode, s.info("site/locked").Mode())
		require.NoError(t, accepted)
	}
}

func TestReplaceCannotTellWhatIsMountedInAnotherUsersDirectory(t *testing.T) {
	s := newStore(t, "site/theirs/uploads/")
	precious := s.withVolume("site/theirs/uploads")
	var err error
	s.giveAway()
	require.NoError(t, errors.Join(s.Chown("site/theirs", 0, 0), s.Chmod("site/theirs", 0o711)))
	asOwner(func() { err = asTar.unpack(t.Context(), s.Root, "site", tarOf(t, "f"), replacing) })
	require.ErrorContains(t, err, "cannot tell")
	assert.Equal(t, 500, containment.HTTPStatus(err))
	assert.FileExists(t, precious)
	assert.DirExists(t, filepath.Join(s.Name(), "site", "theirs"))
}

func TestEachFaultSparesAMount(t *testing.T) {
	if os.Getenv("CONTAINMENT_TEST_ENV") == "guest" {
		t.Skip("is too slow under emulation")
	}
	s, data := newStore(t, "site/d/uploads/"), tarOf(t, "f")
	precious := s.withVolume("site/d/uploads")
	testenv.EachFault(t, func(f *testenv.Fault) {
		var err error
		f.During(func() { err = asTar.unpack(t.Context(), s.Root, "site", data, replacing) })
		require.Error(t, err, f)
		require.FileExists(t, precious, f)
		require.FileExists(t, filepath.Join(s.Name(), "site", "d", "uploads", "precious"), f)
	})
}

// The volume is mounted after the check, so only the removal can spare it.
func TestRemovalEntersNoMount(t *testing.T) {
	needExchange(t)
	s := newStore(t, "site/d/uploads/", "site/z")
	var precious string
	defer extract.OnStep(func() error {
		precious = s.withVolume("site/d/uploads")
		return nil
	})()
	err := asTar.unpack(t.Context(), s.Root, "site", tarOf(t, "f"), replacing)
	require.ErrorContains(t, err, "the new tree is in place")
	assert.Equal(t, 500, containment.HTTPStatus(err))
	s.holds("site", "f")
	left := filepath.Join(s.Name(), s.stagingIn("."))
	assert.NoFileExists(t, left+"/z")

	require.NoError(t, os.Chtimes(left, time.Time{}, stamp))
	require.ErrorIs(t, sweep(s.Root), syscall.EBUSY)
	assert.FileExists(t, precious)

	// Here rmdir fails for lack of permission, and says nothing about the mount.
	require.NoError(t, errors.Join(s.RemoveAll("site"), os.Rename(left, s.Name()+"/site"), s.Chmod("site/d", 0o555)))
	s.giveAway()
	asOwner(func() { err = s.RemoveAll("site") })
	require.ErrorIs(t, err, fs.ErrPermission)
	assert.FileExists(t, precious)

	require.Error(t, os.RemoveAll(s.Name()+"/site"))
	assert.NoFileExists(t, precious, "the control")
}
