//go:build unix

package containmenttest

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/fixture"
)

// withoutDescriptors runs work while this process can open nothing.
func withoutDescriptors(t *testing.T, work func()) {
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	work()
}

func TestCheckThatFailsIsNotTakenForSafe(t *testing.T) {
	var h harness
	_, err := h.runStages(baseName, fixture.Build, stage{run: func() error {
		require.NoError(t, h.dir.renew([]string{"store/", "secret"}, nil))
		require.NoError(t, h.cwd.lay())
		withoutDescriptors(t, func() {
			_, err := os.Open(".")
			require.ErrorIs(t, err, syscall.EMFILE)
			assert.ErrorIs(t, h.dir.remember(), syscall.EMFILE)
			_, err = h.dir.effects("")
			assert.ErrorIs(t, err, syscall.EMFILE)
			_, err = h.cwd.touched()
			assert.ErrorIs(t, err, syscall.EMFILE)
			assert.ErrorIs(t, h.cwd.lay(), syscall.EMFILE)
			assert.False(t, pathVerdict(h.dir.path("store"), h.dir.path("store")+"/../secret").Advisory)
		})
		return nil
	}})
	require.NoError(t, err)
}
