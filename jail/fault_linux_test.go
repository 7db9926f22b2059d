package jail_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
