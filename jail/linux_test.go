//go:build linux

package jail_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// watch returns a function that reports whether one of the entries has been
// opened since it was last called.
func (b testJail) watch(entries ...string) func() bool { return b.watchFor(unix.IN_OPEN, entries...) }

func (b testJail) watchFor(event uint32, entries ...string) func() bool {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		b.t.Skip("needs inotify:", err)
	}
	b.t.Cleanup(func() { _ = unix.Close(fd) })
	for _, entry := range entries {
		_, err := unix.InotifyAddWatch(fd, b.host(entry), event)
		require.NoError(b.t, err)
	}
	return func() bool {
		n, _ := unix.Read(fd, make([]byte, 1<<16))
		return n > 0
	}
}

func TestNewOpensOnlyWhatIsConfigured(t *testing.T) {
	b := testJail{t: t, top: tree(t, "home/user/Documents/f", "home/user/go/pkg/mod/f", "proj/d/f", "lib/d/f")}
	opened := b.watch("home/user", "home/user/Documents", "home/user/go/pkg/mod", "proj/d", "lib/d")
	jailed(t, b.top, jail.Config{AdmitCaches: true, ReadOnly: list("../lib"), Deny: list(".env")})
	assert.False(t, opened())
	jailed(t, b.top, jail.Config{ReadOnly: list("~/Documents")})
	assert.True(t, opened())
}

func TestFIFOIsNotOpenedForWriting(t *testing.T) {
	b := newJail(t, jail.Config{}, "proj/f")
	b.fifo("proj/pipe")
	opened := b.watch("proj/pipe", "proj/f")
	assert.ErrorIs(t, failure(b.OpenFile("pipe", unix.O_RDWR, 0)), containment.ErrNotRegular)
	assert.False(t, opened())
	b.reads("f", "proj/f")
	assert.True(t, opened())
}

func TestExactNamesNeedNoListing(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list(".env*", "[^a-z]*.key"), DenyExcept: list(".env.example"), ReadOnly: list("d/Makefile", "d/Later")},
		"proj/d/.env.example", "proj/d/Makefile", "proj/d/makefile", "proj/d/later", "proj/d/a.key")
	if !b.storesBytes() || testenv.FoldsCase(t) {
		t.Skip("needs a file system that finds a name only as it is spelled")
	}
	listed := b.watchFor(unix.IN_ACCESS, "proj/d")
	for _, name := range list("d/.env.example", "d/makefile", "d/later", "d/a.key") {
		assert.NoError(t, failure(b.Resolve(name, jail.Read)))
		assert.False(t, listed(), name)
	}
	assert.NoError(t, sliceFailure(b.ReadDir("d")))
	assert.True(t, listed())
}
