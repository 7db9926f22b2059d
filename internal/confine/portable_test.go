//go:build !(linux || darwin || freebsd || netbsd || openbsd) || containment_portable

package confine

import (
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/test/testenv"
)

// os.Root does not export its refusal, so this pins the way that result gets it.
func TestRefusalOfOSRootIsRecognized(t *testing.T) {
	root, err := os.OpenRoot(testenv.Dir(t))
	require.NoError(t, err)
	defer func() { _ = root.Close() }()
	e := Entry{top: root, dir: root}

	_, err = root.Open("../x")
	assert.Same(t, ErrNeedsResolve, e.result(err))
	assert.Same(t, ErrNeedsResolve, e.result(&fs.PathError{Err: syscall.ELOOP}))
	_, err = root.Open("x")
	assert.ErrorIs(t, e.result(err), fs.ErrNotExist)
}
