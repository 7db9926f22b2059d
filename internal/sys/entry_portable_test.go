//go:build !(linux || darwin || freebsd || netbsd || openbsd) || containment_portable

package sys

import (
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// os.Root does not export its refusal, so this pins the way that result gets it.
func TestRefusalOfOSRootIsRecognized(t *testing.T) {
	dir, err := os.MkdirTemp("", "sys")
	require.NoError(t, err)
	defer func() { _ = os.Remove(dir) }() // t.TempDir cannot clean up under Wine without package testenv.
	root, err := os.OpenRoot(dir)
	require.NoError(t, err)
	defer func() { _ = root.Close() }()
	e := Entry{top: root, dir: root}

	_, err = root.Open("../x")
	assert.Same(t, ErrWalk, e.result(err))
	assert.Same(t, ErrWalk, e.result(&fs.PathError{Err: syscall.ELOOP}))
	_, err = root.Open("x")
	assert.ErrorIs(t, e.result(err), fs.ErrNotExist)
}
