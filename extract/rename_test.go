package extract_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/extract"
)

func TestRetryEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		isPassing := func(err error) bool { return errors.Is(err, errNo) }
		for _, c := range []struct {
			held, took time.Duration
			then, want error
		}{
			{0, 0, fs.ErrExist, fs.ErrExist},
			{100 * time.Millisecond, 127 * time.Millisecond, nil, nil},
			{time.Hour, 2047 * time.Millisecond, nil, errNo},
		} {
			start := time.Now()
			assert.Equal(t, c.want, extract.Retry(isPassing, func() error {
				if time.Since(start) < c.held {
					return errNo
				}
				return c.then
			}))
			assert.Equal(t, c.took, time.Since(start))
		}
	})
}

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
