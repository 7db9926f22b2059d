//go:build linux || darwin || freebsd

package jail_test

import (
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

func (b testJail) fifo(entry string) {
	if err := unix.Mkfifo(b.host(entry), 0o644); err != nil {
		b.t.Skip("needs a FIFO:", err)
	}
}

func TestFIFONeverBlocks(t *testing.T) {
	b := newJail(t, jail.Config{}, "skills/s -> ../pipe")
	b.fifo("proj/pipe")
	b.fifo("pipe")
	b.refuses(containment.ErrNotRegular, join(readOps[:3], writeOps[:6]), "pipe")
	assert.ErrorIs(t, sliceFailure(b.ReadDir("pipe")), syscall.ENOTDIR)
	fsys, err := b.FS(".")
	require.NoError(t, err)
	_, err = fsys.Open("pipe")
	assert.ErrorIs(t, err, containment.ErrNotRegular)
	assert.NoError(t, b.RemoveAll("pipe"))

	b = jailed(t, b.top, jail.Config{InstructionDirs: list("../skills")})
	assert.ErrorIs(t, failure(b.Stat("../pipe")), containment.ErrEscapes)
	_, err = jail.New(jail.Config{Root: b.host("pipe")})
	assert.ErrorIs(t, err, containment.ErrBadRoot)
}

func TestFlags(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list("ro")}, "proj/ro", "proj/f", "proj/link -> f", "proj/out -> ../out")
	for _, flag := range []int{os.O_RDONLY, os.O_WRONLY} {
		for _, link := range list("link", "out") {
			err := failure(b.OpenFile(link, flag|unix.O_NOFOLLOW, 0))
			assert.ErrorIs(t, err, syscall.ELOOP)
			assert.NotContains(t, err.Error(), "changed")
		}
	}
	testenv.NeedDescriptors(t) // The other back end leaves O_NONBLOCK set, which has no effect on a regular file.
	for _, flag := range []int{unix.O_NOFOLLOW, unix.O_NONBLOCK, unix.O_CLOEXEC | unix.O_NOCTTY} {
		f, err := b.OpenFile("ro", flag, 0)
		require.NoError(t, err)
		conn, err := f.SyscallConn()
		require.NoError(t, err)
		require.NoError(t, conn.Control(func(fd uintptr) {
			got, err := unix.FcntlInt(fd, unix.F_GETFL, 0)
			assert.NoError(t, err)
			assert.Equal(t, flag&unix.O_NONBLOCK, got&unix.O_NONBLOCK)
		}))
		assert.NoError(t, f.Close())
	}
}

func TestReadOnlyRootThatCannotBeListed(t *testing.T) {
	testenv.NeedPermissions(t)
	top := tree(t, "proj/ro/f")
	testenv.Chmod(t, top+"/proj/ro", 0o300)
	b := jailed(t, top, jail.Config{ReadOnly: list("ro")})
	assert.ErrorIs(t, b.put("ro/f"), jail.ErrReadOnly)
	assert.ErrorIs(t, sliceFailure(b.ReadDir("ro")), fs.ErrPermission)
	b.writes("f", "proj/f")
}
