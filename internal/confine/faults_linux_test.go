package confine_test

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

// withSpareDescriptors runs call while only n more descriptors can be opened.
func withSpareDescriptors(t *testing.T, n int, call func()) {
	var taken []int
	for {
		fd, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			require.ErrorIs(t, err, unix.EMFILE)
			break
		}
		taken = append(taken, fd)
	}
	for i, fd := range taken {
		if i == n {
			call()
		}
		require.NoError(t, unix.Close(fd))
	}
}

// everyCall returns each method of Root and each check, on a name.
func everyCall(root *containment.Root, name string) map[string]func() error {
	base := root.Name()
	calls := map[string]func() error{
		"Check":        func() error { return containment.Check(base, base+"/"+name) },
		"Rel":          func() error { _, err := containment.Rel(base, base+"/"+name); return err },
		"Resolve":      func() error { _, err := containment.Resolve(base + "/" + name); return err },
		"Join":         func() error { _, err := containment.Join(base, name); return err },
		"Root.Resolve": func() error { _, err := root.Resolve(name); return err },
		"Root.Join":    func() error { _, err := root.Join(name); return err },
		"WalkDir":      func() error { return root.WalkDir(name, func(_ string, _ fs.DirEntry, err error) error { return err }) },
		"MkdirParents": func() error { return root.MkdirParents(name+"/x/f", 0o755) },
		"OpenRoot": func() error {
			sub, err := root.OpenRoot(name)
			if err == nil {
				err = sub.Close()
			}
			return err
		},
	}
	for _, op := range roottest.Operations {
		calls[op.Name] = func() error { _, err := op.Do(root, name); return err }
	}
	return calls
}

func TestRunningOutOfDescriptorsIsTheServersFault(t *testing.T) {
	roottest.InChild(t, func(string) {
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 48, Max: 48}))
		testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
			// run makes one call on a new tree, with so many descriptors to spare.
			run := func(call, name string, spare int) (err error) {
				top := testenv.Tree(t, "spare", "a/b/d/f", "a/b/abs -> $TOP/a/b/d")
				root, err := containment.OpenRoot(top)
				require.NoError(t, err)
				defer root.Close()
				withSpareDescriptors(t, spare, func() { err = everyCall(root, name)[call]() })
				return err
			}
			starved := 0
			for _, name := range []string{"a/b/abs", "a/b/abs/f"} {
				for call := range everyCall(roottest.OpenRoot(t, testenv.Dir(t)), name) {
					want := containment.HTTPStatus(run(call, name, 20))
					for spare := range 3 {
						if err := run(call, name, spare); containment.HTTPStatus(err) != want {
							starved++
							assert.ErrorIs(t, err, syscall.EMFILE, "%s(%q) with %d to spare", call, name, spare)
							assert.Equal(t, 500, containment.HTTPStatus(err), "%s(%q): %v", call, name, err)
						}
					}
				}
			}
			assert.NotZero(t, starved)
		})
	}, "limited")
}

func TestAnIOErrorIsTheServersFault(t *testing.T) {
	roottest.InChild(t, func(string) {
		root := roottest.OpenRoot(t, testenv.Tree(t, "spare", "d/f", "abs -> $TOP/d"))
		require.Equal(t, "d/f", roottest.Read(root, "abs/f"))
		if err := testenv.RefuseCall(unix.SYS_READLINKAT, unix.EIO); err != nil {
			t.Skip("needs seccomp:", err)
		}
		for name, call := range everyCall(root, "abs/f") {
			err := call()
			assert.ErrorIs(t, err, syscall.EIO, name)
			assert.Equal(t, 500, containment.HTTPStatus(err), "%s: %v", name, err)
		}
		assert.ErrorIs(t, root.MkdirAll("abs", 0o755), syscall.EIO)
	}, "failing")
}

func TestAWriteErrorIsNotTheSources(t *testing.T) {
	roottest.InChild(t, func(string) {
		root := roottest.OpenRoot(t, testenv.Tree(t, "f"))
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4096, Max: 4096}))
		err := root.PutFunc("f", 0o644, func(w io.Writer) error {
			_, _ = w.Write(make([]byte, 8192)) // A careless encoder drops the error.
			return nil
		})
		assert.ErrorIs(t, err, syscall.EFBIG)
		p, err := root.CreatePending("", 0o644)
		require.NoError(t, err)
		_, _ = p.Write(make([]byte, 8192))
		for _, err := range []error{p.Commit("f"), p.Commit("f"), p.CommitNew("new")} {
			assert.ErrorIs(t, err, syscall.EFBIG)
		}
		assert.NoError(t, p.Close())
		assert.Equal(t, "f", roottest.Read(root, "f"))
		assert.Len(t, testenv.Snapshot(t, root.Name()), 1)
	}, "limited")
}

// A file that was not synced, or could not be, is never published.
func TestAFailedCallPublishesNothing(t *testing.T) {
	calls := map[string][]uint32{"sync": {unix.SYS_FSYNC}, "rename": {sysRenameat, unix.SYS_RENAMEAT2}}
	roottest.InChild(t, func(call string) {
		top := testenv.Tree(t, "Put", "Commit")
		root, before := roottest.OpenRoot(t, top), testenv.Snapshot(t, top)
		for _, number := range calls[call] {
			if err := testenv.RefuseCall(number, unix.EIO); err != nil {
				t.Skip("needs seccomp:", err)
			}
		}
		for _, p := range roottest.Publishers {
			err := p.Do(root, p.Name, strings.NewReader("new"))
			assert.ErrorIs(t, err, unix.EIO, p.Name)
			assert.Equal(t, 500, containment.HTTPStatus(err))
			assert.Equal(t, before, testenv.Snapshot(t, top), p.Name)
		}
	}, "sync", "rename")
}

// sysRenameat is the number of renameat, which x/sys lacks for processors that have only renameat2.
var sysRenameat = cmp.Or(map[string]uint32{"amd64": 264, "386": 302, "arm64": 38, "arm": 329, "s390x": 295, "ppc64le": 293}[runtime.GOARCH], unix.SYS_RENAMEAT2)

func TestReadFileWaitsForALease(t *testing.T) {
	testenv.NeedDescriptors(t)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top := testenv.Tree(t, "f")
		holder, err := os.OpenFile(top+"/f", os.O_RDWR, 0)
		require.NoError(t, err)
		fd := holder.Fd()
		if _, err := unix.FcntlInt(fd, unix.F_SETLEASE, unix.F_WRLCK); err != nil {
			require.NoError(t, holder.Close())
			t.Skip("needs leases:", err)
		}
		done := make(chan string)
		go func() { done <- roottest.Read(roottest.OpenRoot(t, top), "f") }()
		// The lease changes its type once somebody has tried to open the file.
		for kind := unix.F_WRLCK; kind == unix.F_WRLCK && err == nil; kind, err = unix.FcntlInt(fd, unix.F_GETLEASE, 0) {
			runtime.Gosched()
		}
		time.Sleep(20 * time.Millisecond)
		_, err = unix.Open(top+"/f", unix.O_RDONLY|unix.O_NONBLOCK, 0)
		assert.ErrorIs(t, err, unix.EAGAIN, "the control")
		require.NoError(t, holder.Close())
		assert.Equal(t, "f", <-done)
	})
}

// gVisor follows a link that is opened with O_NOFOLLOW and O_DIRECTORY.
func TestDirectoryLinksAreNotFollowedOnGVisor(t *testing.T) {
	testenv.NeedDescriptors(t)
	top := testenv.Tree(t, "store/d/f", "store/out -> ../outside", "store/t/out -> ../../outside", "outside/secret")
	require.Equal(t, "outside/secret", roottest.Content(t, top+"/store/out/secret"))
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		for _, opt := range []containment.Option{nil, containment.NoSymlinks()} {
			root := roottest.OpenRoot(t, top+"/store", opt)
			for name, call := range map[string]func(string) error{
				"ReadDir":   func(n string) error { _, err := root.ReadDir(n); return err },
				"OpenRoot":  func(n string) error { _, err := root.OpenRoot(n); return err },
				"OpenChild": func(n string) error { _, err := root.OpenChild(n); return err },
				"OpenFile":  func(n string) error { _, err := roottest.Opening(unix.O_DIRECTORY)(root, n); return err },
				"NoFollow": func(n string) error {
					_, err := roottest.Opening(unix.O_DIRECTORY|unix.O_NOFOLLOW)(root, n)
					return err
				},
				"WalkDir": func(n string) error { return everyCall(root, n+"/")["WalkDir"]() },
			} {
				assert.NoError(t, call("d"), name)
				assert.Error(t, call("out"), name)
			}
			_ = root.RemoveAll("t")
			assert.Equal(t, "outside/secret", roottest.Content(t, top+"/outside/secret"))
		}
	})
}

func TestSpecialFiles(t *testing.T) {
	top := testenv.Tree(t, "f", "link -> fifo")
	require.NoError(t, unix.Mkfifo(top+"/fifo", 0o644))
	require.NoError(t, unix.Mknod(top+"/socket", unix.S_IFSOCK|0o644, 0))
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		testenv.NoLeaks(t)
		root := roottest.OpenRoot(t, top)
		for _, name := range []string{"fifo", "link", "socket", "."} {
			_, err := root.OpenRegular(name)
			assert.ErrorIs(t, err, containment.ErrNotRegular, name)
			assert.Equal(t, "ErrNotRegular", roottest.Read(root, name))
			assert.ErrorIs(t, root.Put(name, strings.NewReader(""), 0o644), containment.ErrNotRegular, name)
		}
		for _, name := range []string{"fifo", "link", "socket"} {
			_, err := root.FS().Open(name)
			assert.ErrorIs(t, err, containment.ErrNotRegular, name)
		}
		assert.ErrorIs(t, root.PutFunc("late", 0o644, func(io.Writer) error { return unix.Mkfifo(top+"/late", 0o644) }), containment.ErrNotRegular)
		assert.NoError(t, os.Remove(top+"/late"))
		_, err := root.Open("socket")
		assert.Equal(t, 403, containment.HTTPStatus(err))
		_, err = root.ReadDir("fifo")
		assert.ErrorIs(t, err, syscall.ENOTDIR)
		_, err = root.OpenChild("fifo")
		assert.ErrorIs(t, err, syscall.ENOTDIR)
		_, err = containment.OpenRoot(top + "/fifo")
		assert.ErrorIs(t, err, containment.ErrBadRoot)

		fifo, err := root.OpenFile("fifo", os.O_RDWR, 0)
		require.NoError(t, err)
		assert.NoError(t, fifo.SetReadDeadline(time.Now()))
		assert.NoError(t, fifo.Close())
	})
}

func TestAFIFOBlocksNoReader(t *testing.T) {
	top := testenv.Dir(t)
	require.NoError(t, unix.Mkfifo(top+"/fifo", 0o644))
	root, done := roottest.OpenRoot(t, top), make(chan [2]error, 1)
	go func() {
		_, errRegular := root.OpenRegular("fifo")
		_, errFS := root.FS().Open("fifo")
		done <- [2]error{errRegular, errFS}
	}()
	select {
	case errs := <-done:
		assert.ErrorIs(t, errs[0], containment.ErrNotRegular)
		assert.ErrorIs(t, errs[1], containment.ErrNotRegular)
	case <-time.After(10 * time.Second):
		t.Error("it waits for a writer")
	}
}
