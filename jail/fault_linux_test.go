package jail_test

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// withDescriptors runs call while this process can open only n more files.
func withDescriptors(t *testing.T, n int, call func()) {
	var old syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &old))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: min(old.Cur, 128), Max: old.Max}))
	var taken []int
	for {
		fd, err := syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err != nil {
			break
		}
		taken = append(taken, fd)
	}
	release := func(fds []int) {
		for _, fd := range fds {
			_ = syscall.Close(fd)
		}
	}
	release(taken[:n])
	defer func() {
		release(taken[n:])
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &old))
	}()
	call()
}

func TestNewWithoutEnoughDescriptors(t *testing.T) {
	testenv.NeedDescriptors(t)
	top := tree(t, "proj/.git/", "proj/d/lock", "proj/dir~1/", "sib/", "lib/", "one/", "skills/one -> ../one")
	testenv.NoLeaks(t)
	config := jail.Config{Root: top + "/proj", Writable: list("../sib"), ReadOnly: list(".git", "d/lock", "../lib", "dir~1"),
		InstructionDirs: list("../skills"), Deny: list(".env")}
	want, _ := jailed(t, top, config).Roots()
	for n := 0; ; n++ {
		var j *jail.Jail
		var err error
		withDescriptors(t, n, func() { j, err = jail.New(config) })
		if err != nil {
			require.ErrorIs(t, err, syscall.EMFILE, n)
			require.ErrorIs(t, err, containment.ErrBadRoot, n)
			continue
		}
		t.Cleanup(func() { _ = j.Close() })
		roots, unmatched := j.Roots()
		assert.Equal(t, want, roots)
		assert.Empty(t, unmatched)
		// Only a directory that is held is still recognized after it has moved.
		b := testJail{j, t, top}
		for from, to := range map[string]string{"proj/.git": "proj/a", "proj/d": "proj/b", "proj/dir~1": "proj/c"} {
			require.NoError(t, os.Rename(b.host(from), b.host(to)))
			assert.ErrorIs(t, b.put("$TOP/"+to+"/lock"), jail.ErrReadOnly)
		}
		return
	}
}

func TestRequestsWithoutEnoughDescriptors(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		b := newJail(t, jail.Config{ReadOnly: list("d/lock"), Deny: list(".env"), AdmitCaches: true},
			"proj/d/lock", "proj/d/.env", "proj/link -> d", "c/node_modules/f")
		failed := 0
		paths := list("link/e/f~1", "d/e/f", "link/e/f", "../c/node_modules/f")
		if testing.Short() {
			paths = paths[:1]
		}
		for _, path := range paths {
			for _, o := range allOps {
				reset := func() {
					for _, entry := range list("proj/d/e", "proj/moved", "proj/spare") {
						require.NoError(t, os.RemoveAll(b.host(entry)))
					}
					b.plant("proj/d/e/f", "proj/d/e/f~1", "proj/spare")
				}
				reset()
				want := containment.HTTPStatus(o.do(b.Jail, path))
				for n := range 4 {
					reset()
					var err error
					withDescriptors(t, n, func() { err = o.do(b.Jail, path) })
					if status := containment.HTTPStatus(err); status != want {
						failed++
						assert.Equal(t, 500, status, "%s %s with %d: %v", o.name, path, n, err)
						assert.ErrorIs(t, err, syscall.EMFILE, "%s %s with %d", o.name, path, n)
					}
				}
			}
		}
		assert.Positive(t, failed)
	})
}

func (b testJail) during(f *testenv.Fault, o op, path string) (err error) {
	f.During(func() {
		_, _ = syscall.Open("", syscall.O_RDONLY, 0) // EachFault demands an open, and some requests need none.
		err = o.do(b.Jail, path)
	})
	return err
}

// Each system call of a change fails in turn. What is refused without a fault must fail and
// change nothing. What is allowed must either work or report the fault as the server's, and
// must lose no file.
func TestChangesWithEachCallFailing(t *testing.T) {
	testenv.NeedDescriptors(t)
	top := tree(t, "proj/ro/f", "proj/d/lock", "proj/conf/key", "proj/tree/sub/.env", "proj/a.key", "proj/pub.key", "proj/build/f", "proj/link -> conf", "proj/spare", "out/f")
	b := ignoring(t, top, jail.Config{ReadOnly: list("ro", "d/lock"), Deny: list(".env", "conf/key")}, "*.key", "!pub.key", "build/")
	require.NoError(t, os.Rename(b.host("proj/ro"), b.host("proj/was-ro"))) // Only its identity tells what it is.
	changes := join(writeOps[5:7], writeOps[len(writeOps)-1:], writeOps[2:3], unlinkOps[:3], unlinkOps[5:])
	refused := list("was-ro/f", "link/key", "d/lock", "a.key", "build/f", ".gitignore", "../out/f")
	allowed := list("own/f", "own/new/f~1", "own")
	if testing.Short() {
		changes, refused, allowed = changes[:1], refused[:1], allowed[:1]
	}
	staysRefused := func(o op, path string) {
		before := testenv.Snapshot(t, top)
		testenv.EachFault(t, func(f *testenv.Fault) {
			err := b.during(f, o, path)
			require.Error(t, err, "%s %s: %v", o.name, path, f)
			if status := containment.HTTPStatus(err); status != 403 {
				require.ErrorIs(t, err, f.Errno, "%s %s: %v", o.name, path, f)
				require.Equal(t, 500, status, "%s %s: %v", o.name, path, f)
			}
		})
		require.Equal(t, before, testenv.Snapshot(t, top), "%s %s", o.name, path)
	}
	staysRefused(unlinkOps[1], "tree")
	staysRefused(unlinkOps[2], "conf")
	for _, o := range changes {
		for _, path := range refused {
			staysRefused(o, path)
		}
	}

	for _, o := range changes {
		for _, path := range allowed {
			state := func() (files []string) {
				for _, name := range list("own/f", "own/new/f~1", "own/new", "moved", "moved/f", "spare") {
					data, err := os.ReadFile(b.host("proj/" + name))
					files = append(files, fmt.Sprint(string(data), err))
				}
				return files
			}
			reset := func() []string {
				require.NoError(t, errors.Join(os.RemoveAll(b.host("proj/own")), os.RemoveAll(b.host("proj/moved"))))
				b.plant("proj/own/f", "proj/spare")
				return state()
			}
			before := reset()
			want, after := containment.HTTPStatus(o.do(b.Jail, path)), state()
			testenv.EachFault(t, func(f *testenv.Fault) {
				reset()
				err := b.during(f, o, path)
				if containment.HTTPStatus(err) == want {
					require.Equal(t, after, state(), "%s %s: %v", o.name, path, f)
					return
				}
				require.ErrorIs(t, err, f.Errno, "%s %s: %v", o.name, path, f)
				require.Equal(t, 500, containment.HTTPStatus(err), "%s %s: %v", o.name, path, f)
				for i, file := range state() {
					require.Contains(t, list(before[i], after[i]), file, "%s %s: %v", o.name, path, f)
				}
			})
		}
	}
}

// Without file handles, as on an overlay mount, the jail knows a directory by its attributes.
func TestRenamedReadOnlyRootWithEachCallFailing(t *testing.T) {
	testenv.NeedDescriptors(t)
	b := newJail(t, jail.Config{ReadOnly: list("ro")}, "proj/ro/f")
	require.NoError(t, os.Rename(b.host("proj/ro"), b.host("proj/moved")))
	testenv.EachFault(t, func(f *testenv.Fault) {
		var err error
		f.During(func() {
			_, _ = syscall.Open("", syscall.O_RDONLY, 0)
			if err = withoutHandles(); err == nil {
				err = b.Remove("moved/f")
			}
		})
		require.True(t, errors.Is(err, jail.ErrReadOnly) || errors.Is(err, f.Errno), "%v: %v", f, err)
	})
	b.reads("moved/f", "proj/ro/f")
}

// withoutHandles makes name_to_handle_at fail on this thread, which must end afterward.
func withoutHandles() error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_NAME_TO_HANDLE_AT, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EOPNOTSUPP)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

// New must fail, or make the jail that it would have made anyway.
func TestNewWithEachCallFailing(t *testing.T) {
	if testing.Short() {
		t.Skip("needs time for hundreds of jails")
	}
	testenv.NeedDescriptors(t)
	top := tree(t, "proj/ro/f", "proj/real/key", "proj/conf -> real", "proj/pkg/", "proj/stage", "proj/stuck -> stage/live", "one/f", "skills/one -> ../one")
	save(t, top+"/proj/pkg/ignore", "/token")
	config := jail.Config{Root: top + "/proj", ReadOnly: list("ro"), Deny: list("conf/key", "stuck/key"), IgnoreFiles: list("pkg/ignore"), InstructionDirs: list("../skills")}
	want, _ := jailed(t, top, config).Roots()
	testenv.EachFault(t, func(f *testenv.Fault) {
		var j *jail.Jail
		var err error
		if f.During(func() { j, err = jail.New(config) }); err != nil {
			require.ErrorIs(t, err, f.Errno, f)
			require.ErrorIs(t, err, containment.ErrBadRoot, f)
			require.NotErrorIs(t, err, containment.ErrNoRoot, f)
			return
		}
		defer func() { _ = j.Close() }()
		roots, unmatched := j.Roots()
		require.Equal(t, want, roots, f)
		require.Empty(t, unmatched, f)
		for path, refusal := range map[string]error{"real/key": jail.ErrDenied, "stage": jail.ErrDenied, "pkg/token": jail.ErrDenied, "ro/f": jail.ErrReadOnly, "pkg/ignore": jail.ErrReadOnly} {
			require.ErrorIs(t, j.Remove(path), refusal, f)
		}
	})
}
