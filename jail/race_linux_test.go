package jail_test

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// meanwhile runs step over and over until the test ends.
func meanwhile(t *testing.T, step func()) {
	var stop atomic.Bool
	var wg sync.WaitGroup
	wg.Go(func() {
		for !stop.Load() {
			step()
		}
	})
	t.Cleanup(func() {
		stop.Store(true)
		wg.Wait()
	})
}

// swap keeps exchanging two entries of the tree.
func (b testJail) swap(one, other string) {
	one, other = b.host(one), b.host(other)
	exchange := func() error { return unix.Renameat2(unix.AT_FDCWD, one, unix.AT_FDCWD, other, unix.RENAME_EXCHANGE) }
	if err := exchange(); err != nil {
		b.t.Skip("needs RENAME_EXCHANGE:", err)
	}
	meanwhile(b.t, func() { _ = exchange() })
}

// race alternates the guarded call with the control, which reports whether it
// lost, until the control has lost often enough to show that the race is real. A
// control that has not lost once gets a minute, and then fails the test.
func race(t *testing.T, guarded func(), control func() bool) {
	t.Helper()
	lost, limit := 0, 3*time.Second
	if testing.Short() {
		limit = time.Second / 2
	}
	for start := time.Now(); lost < 20 && time.Since(start) < limit || lost == 0 && time.Since(start) < time.Minute; {
		if guarded(); t.Failed() {
			return
		}
		if control() {
			lost++
		}
	}
	require.Positive(t, lost, "the control never lost the race, so the test shows nothing")
}

func TestReadOnlyUnderASwap(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		b := newJail(t, jail.Config{ReadOnly: list(".git")}, "proj/.git/config", "proj/work/", "proj/link -> .git")
		before := testenv.Snapshot(t, b.host("proj/.git"))
		b.swap("proj/work", "proj/link")
		// The control resolves and decides in the same way, and then uses os.Root.
		std, err := os.OpenRoot(b.host("proj"))
		require.NoError(t, err)
		defer func() { _ = std.Close() }()
		ops := join(writeOps[2:4], unlinkOps[:2], writeOps[6:7], unlinkOps[:1], writeOps[5:6])
		done := 0
		race(t, func() {
			for _, o := range ops {
				if o.do(b.Jail, "work/config") == nil {
					done++
				}
			}
			require.Equal(t, before, testenv.Snapshot(t, b.host("proj/.git")))
		}, func() bool {
			for range ops {
				if _, err := b.Resolve("work/control", jail.Write); err == nil {
					_ = std.WriteFile("work/control", nil, 0o644)
				}
			}
			return os.Remove(b.host("proj/.git/control")) == nil
		})
		assert.Positive(t, done)
	})
}

func TestReadsUnderASwap(t *testing.T) {
	for target, refusal := range map[string]error{"../out": containment.ErrEscapes, "secrets": jail.ErrDenied} {
		t.Run(refusal.Error(), func(t *testing.T) {
			b := newJail(t, jail.Config{Deny: list("secrets")}, "out/f", "out/marker", "proj/secrets/f", "proj/secrets/marker", "proj/work/f", "proj/link -> "+target)
			b.swap("proj/work", "proj/link")
			race(t, func() {
				data, err := b.ReadFile("work/f")
				if err == nil {
					assert.Equal(t, "proj/work/f", string(data))
				} else if !errors.Is(err, syscall.ELOOP) {
					assert.ErrorIs(t, err, refusal)
				}
			}, func() bool {
				path, err := b.Resolve("work/f", jail.Read)
				data, _ := os.ReadFile(path)
				return err == nil && len(data) > 0 && string(data) != "proj/work/f"
			})
		})
	}
}

func TestNothingOutsideShowsUnderASwap(t *testing.T) {
	testenv.NeedDescriptors(t)
	b := newJail(t, jail.Config{}, "out/marker", "proj/work/", "proj/link -> ../out")
	b.swap("proj/work", "proj/link")
	race(t, func() {
		assert.NotErrorIs(t, b.read("work/marker/x"), syscall.ENOTDIR)
	}, func() bool {
		fi, err := os.Lstat(b.host("proj/work"))
		return err == nil && fi.IsDir() && failure(os.Lstat(b.host("proj/work/marker"))) == nil
	})
}

func TestFIFOUnderASwap(t *testing.T) {
	b := newJail(t, jail.Config{}, "proj/f")
	b.fifo("proj/pipe")
	b.swap("proj/f", "proj/pipe")
	blocked := time.AfterFunc(20*time.Second, func() {
		t.Error("an open has blocked on the FIFO")
		for _, name := range slices.Repeat(list("proj/f", "proj/pipe"), 20) { // One of them is the FIFO, and a peer ends the wait.
			if peer, err := os.OpenFile(b.host(name), os.O_RDWR, 0); err == nil {
				t.Cleanup(func() { _ = peer.Close() })
			}
		}
	})
	defer blocked.Stop()
	race(t, func() {
		for _, flag := range []int{os.O_WRONLY, os.O_RDWR} {
			if f, err := b.OpenFile("f", flag, 0); err == nil {
				fi, _ := f.Stat()
				assert.True(t, fi.Mode().IsRegular())
				_ = f.Close()
			}
		}
	}, func() bool {
		first, _ := os.Lstat(b.host("proj/f"))
		second, _ := os.Lstat(b.host("proj/f"))
		return first.Mode().IsRegular() && !second.Mode().IsRegular()
	})
}

func TestCloseRacesWithCalls(t *testing.T) {
	top := tree(t, "proj/.git/")
	testenv.NoLeaks(t)
	for round := range 20 {
		b := jailed(t, top, jail.Config{ReadOnly: list(".git")})
		var wg sync.WaitGroup
		started := make(chan struct{}, 3)
		for i := range cap(started) {
			dir := strconv.Itoa(round) + "-" + strconv.Itoa(i)
			wg.Go(func() {
				started <- struct{}{}
				var err error
				for err == nil {
					assert.Error(t, b.put(".git/f"))
					if err = b.MkdirAll(dir+"/a/b", 0o755); err != nil {
						break
					}
					if err = b.RemoveAll(dir); err != nil {
						assert.DirExists(t, b.host("proj/"+dir+"/a/b"), "a call runs whole or not at all")
					}
				}
				assert.ErrorIs(t, err, fs.ErrClosed)
			})
		}
		for range cap(started) {
			<-started
		}
		assert.NoError(t, b.Close())
		wg.Wait()
	}
	assert.NoFileExists(t, top+"/proj/.git/f")
}

func TestNewUnderASwap(t *testing.T) {
	b := testJail{t: t, top: tree(t, "out/marker", "proj/lib/", "proj/link -> ../out")}
	b.swap("proj/lib", "proj/link")
	race(t, func() {
		j, err := jail.New(jail.Config{Root: b.host("proj"), ReadOnly: list("lib")})
		if err != nil {
			assert.ErrorIs(t, err, containment.ErrBadRoot)
			return
		}
		defer func() { _ = j.Close() }()
		// If New saw the link, it made a root of the target, and says so.
		for i := 0; i < 8 && len(j.Relaxations()) == 0; i++ {
			assert.Error(t, failure(j.Stat("lib/marker")))
			assert.Error(t, failure(j.Stat("link/marker")))
		}
	}, func() bool {
		path, err := containment.Resolve(b.host("proj/lib"))
		return err == nil && path == b.host("proj/lib") && failure(os.Stat(path+"/marker")) == nil
	})
}

func TestRaceWithABuildThatRemakesTheParentOfARoot(t *testing.T) {
	b := newJail(t, jail.Config{ReadOnly: list("out/gen")}, "proj/out/", "proj/control/")
	meanwhile(t, func() {
		for _, dir := range list("proj/out", "proj/control") {
			_, _ = os.Remove(b.host(dir)), os.Mkdir(b.host(dir), 0o755)
		}
	})
	spellings := list("out")
	if testenv.FoldsCase(t) {
		spellings = append(spellings, "OUT")
	}
	race(t, func() {
		for _, out := range spellings {
			assert.Error(t, b.put(out))
			assert.Error(t, opening("", os.O_WRONLY|os.O_CREATE).do(b.Jail, out))
			assert.Error(t, opening("", os.O_WRONLY|os.O_CREATE|os.O_EXCL).do(b.Jail, out))
			assert.Error(t, b.MkdirAll(out+"/gen", 0o755))
		}
	}, func() bool {
		// The control trusts that a directory cannot be opened for writing.
		for range 100 {
			if fi, err := os.Lstat(b.host("proj/control")); err == nil && fi.IsDir() && os.WriteFile(b.host("proj/control"), nil, 0o644) == nil {
				return true
			}
		}
		return false
	})
}

func TestDeniedPathUnderASwap(t *testing.T) {
	testenv.NeedDescriptors(t) // Without them, a link that another process swaps in can redirect a rename.
	b := newJail(t, jail.Config{Deny: list("config/prod.yml")}, "proj/config/prod.yml", "proj/work/prod.yml", "proj/link -> config")
	b.swap("proj/work", "proj/link")
	race(t, func() {
		data, _ := b.ReadFile("work/prod.yml")
		assert.NotEqual(t, "proj/config/prod.yml", string(data))
		_, _ = b.Rename("work/prod.yml", "moved"), b.Rename("moved", "work/prod.yml")
		data, _ = os.ReadFile(b.host("proj/config/prod.yml"))
		assert.Equal(t, "proj/config/prod.yml", string(data))
		data, _ = os.ReadFile(b.host("proj/moved"))
		assert.NotEqual(t, "proj/config/prod.yml", string(data))
	}, func() bool {
		path, _ := b.Resolve("work/prod.yml", jail.Read)
		data, _ := os.ReadFile(path)
		return string(data) == "proj/config/prod.yml"
	})
}

func TestRenameOntoADeniedPathUnderASwap(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list("config/prod.yml")}, "proj/file", "proj/mine/prod.yml")
	b.swap("proj/file", "proj/mine")
	race(t, func() {
		assert.Error(t, b.Rename("file", "config"))
	}, func() bool {
		// The control trusts that a regular file has nothing below it.
		fi, err := os.Lstat(b.host("proj/file"))
		return err == nil && fi.Mode().IsRegular() && failure(os.Lstat(b.host("proj/file/prod.yml"))) == nil
	})
}

func TestIgnoredPathUnderASwap(t *testing.T) {
	b := ignoring(t, tree(t, "proj/config/a.key", "proj/work/a.key", "proj/link -> config"), jail.Config{}, "*.key", "!/work/a.key")
	b.swap("proj/work", "proj/link")
	race(t, func() {
		data, _ := b.ReadFile("work/a.key")
		assert.NotEqual(t, "proj/config/a.key", string(data))
	}, func() bool {
		path, _ := b.Resolve("work/a.key", jail.Read)
		data, _ := os.ReadFile(path)
		return string(data) == "proj/config/a.key"
	})
}

// "build" may be used only as a file, and "src" only as a directory.
func TestKindOfAnIgnoredEntryUnderASwap(t *testing.T) {
	b := ignoring(t, tree(t, "proj/build", "proj/a/secret", "proj/src/", "proj/b"), jail.Config{}, "build/", "src", "!src/")
	b.swap("proj/build", "proj/a")
	b.swap("proj/src", "proj/b")
	race(t, func() {
		entries, _ := b.ReadDir("build")
		assert.Empty(t, entries)
		assert.Error(t, b.read("src"))
	}, func() bool {
		path, _ := b.Resolve("build", jail.Read)
		entries, _ := os.ReadDir(path)
		return len(entries) > 0
	})
}
