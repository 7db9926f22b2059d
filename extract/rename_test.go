package extract_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Only on Windows does the open file keep its directory from being renamed.
func TestScannerHoldsAStagedFile(t *testing.T) {
	s, closed := newStore(t), make(chan error, 1)
	err := asTar.unpack(t.Context(), s.Root, "new/out", tarOf(t, "d/f"), inspecting(false, func() {
		f, err := os.Open(filepath.Join(s.Name(), s.stagingIn("."), "d", "f"))
		require.NoError(t, err)
		time.AfterFunc(50*time.Millisecond, func() { closed <- f.Close() })
	}))
	require.NoError(t, errors.Join(err, <-closed))
	s.holds("new/out", "d/", "d/f")
}
