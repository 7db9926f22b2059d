package extract_test

import (
	"io/fs"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

// Where chmod is refused, a directory is published with the mode that it was made with.
func TestStickyDirectoryIsNeverOpenWithoutItsBit(t *testing.T) {
	needModes(t)
	defer syscall.Umask(syscall.Umask(0))
	s, made := newStore(t), map[string]fs.FileMode{}
	s.accepts(asTar, "out", tarOf(t, "tmp/ @1777", "open/ @777"), &extract.Options{Progress: func(name string, _ int64) {
		made[name] = s.info(s.stagingIn(".")+"/"+name).Mode() &^ fs.ModeDir
	}})
	assert.Equal(t, map[string]fs.FileMode{"tmp": 0o755, "open": 0o777}, made)
	assert.Equal(t, fs.ModeDir|fs.ModeSticky|0o777, s.info("out/tmp").Mode())
}

func TestUmaskApplies(t *testing.T) {
	needModes(t)
	defer extract.BatchAfter(0)()
	defer syscall.Umask(syscall.Umask(0o077))
	members := list{"./ @777", "d/ @1777", "d/small @666", "é @777"}
	for _, f := range []format{asTar, asZip, from(mapOf(members...))} {
		var data []byte
		if f.pack != nil {
			data = f.pack(t, members...)
		}
		s := newStore(t)
		s.accepts(f, "masked", data, nil)
		s.accepts(f, "exact", data, &extract.Options{ExactModes: true})
		for name, mode := range map[string]fs.FileMode{".": fs.ModeDir | 0o777, "d": fs.ModeDir | fs.ModeSticky | 0o777, "d/small": 0o666, "é": 0o777} {
			assert.Equal(t, mode&^0o077, s.info("masked/"+name).Mode(), name)
			assert.Equal(t, mode, s.info("exact/"+name).Mode(), name)
		}
		s.refuses(fs.ErrInvalid, f, "both", data, &extract.Options{ExactModes: true, PlainModes: true})
	}
}

func TestFilesBelongToTheCallersThread(t *testing.T) {
	needModes(t)
	testenv.NeedDescriptors(t)
	const user = 4321
	s, data, done := newStore(t), tarOf(t, manyFiles()...), make(chan error)
	if s.Chown(".", user, -1) != nil {
		t.Skip("needs to act as another user")
	}
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine.
		_ = unix.Setfsuid(user)
		done <- asTar.unpack(t.Context(), s.Root, "out", data, nil)
	}()
	require.NoError(t, <-done)
	owner := func(name string) uint32 { return s.info(name).Sys().(*syscall.Stat_t).Uid }
	for name := range testenv.Snapshot(t, s.Name()) {
		require.Equal(t, owner("out"), owner(name), name)
	}
}
