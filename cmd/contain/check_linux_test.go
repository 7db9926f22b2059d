package main

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/test/testenv"
)

// withDescriptors runs the command when only spare more descriptors can be opened.
func withDescriptors(t *testing.T, spare int, args ...string) outcome {
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: limit.Max}))
	var held []int
	defer func() {
		for _, fd := range held {
			assert.NoError(t, unix.Close(fd))
		}
		assert.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	}()
	for fd, err := unix.Dup(1); err == nil; fd, err = unix.Dup(1) {
		held = append(held, fd)
	}
	for _, fd := range held[:spare] {
		require.NoError(t, unix.Close(fd))
	}
	held = held[spare:]
	return contain("", args...)
}

// With any number of descriptors, a command gives its usual answer or says that it could not.
func TestLackOfDescriptorsIsNoVerdict(t *testing.T) {
	inStore(t, "store/a/b/c/f", "store/a/b/abs -> $TOP/store/a/b/c", "store/a/b/c/up -> ../../../../store/f")
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		for _, args := range [][]string{{"check", "store", "store/a/b/abs/up"}, {"explain", "store", "store/a/b/abs/up"}, {"audit", "store"}} {
			usual := contain("", args...)
			require.Equal(t, exitOK, usual.status)
			for spare := range 24 {
				if got := withDescriptors(t, spare, args...); got != usual {
					assert.Equal(t, outcome{exitUsage, "", got.err}, got, "%s with %d", args[0], spare)
					assert.Contains(t, got.err, "too many open files", "%s with %d", args[0], spare)
				}
			}
			assert.Equal(t, usual, withDescriptors(t, 24, args...))
		}
	})
	assert.Equal(t, exitUsage, withDescriptors(t, 0, "audit", "store").status)
}

func TestIOErrorIsNoVerdict(t *testing.T) {
	// A seccomp filter cannot be removed, so the test runs in a process of its own.
	if os.Getenv("CONTAIN_TEST_EIO") == "" {
		child := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "CONTAIN_TEST_EIO=1")
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return
	}
	inStore(t, "store/abs -> $TOP/store/f", "store/bad name")
	require.Equal(t, exitOK, contain("", "check", "store", "store/abs").status)
	require.NoError(t, testenv.RefuseCall(unix.SYS_READLINKAT, unix.EIO))
	for _, args := range [][]string{{"check", "store", "store/abs"}, {"check", "-json", "store", "store/abs"}, {"explain", "store", "store/abs"}, {"audit", "store"}} {
		got := contain("", args...)
		assert.Equal(t, outcome{exitUsage, "", got.err}, got, args)
		assert.Regexp(t, "abs.*input/output error", got.err, args)
	}

	// An audit goes on, and still lists what it could judge.
	got := contain("", "audit", "-rule", "plain", "store")
	assert.Equal(t, exitUsage, got.status)
	assert.Equal(t, 2, strings.Count(got.out, "invalid  "), got.out)
}
