package confine

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/test/testenv"
)

func TestLostRacesComeToAnEnd(t *testing.T) {
	root, err := Open(testenv.Tree(t, "f"), 0)
	require.NoError(t, err)
	defer root.Close()
	losing := func(races int) error {
		return root.do("f", 0, FollowFinal, func(string, Mode) error {
			if races--; races >= 0 {
				return ErrNeedsResolve
			}
			return nil
		})
	}
	assert.NoError(t, losing(sys.MaxRaces))
	assert.ErrorIs(t, losing(sys.MaxRaces+1), syscall.ELOOP)
}
