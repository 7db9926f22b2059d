package confine_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

// exchange trades two entries, in one step where the file system can.
func exchange(a, b string) {
	if unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE) != nil {
		exchangeInSteps(a, b)
	}
}

// RemoveAll climbs back by "..", which must not lead it into another directory.
func TestRemoveAllWhileADirectoryMoves(t *testing.T) {
	needRealRaces(t)
	top := testenv.Tree(t, "store/", "out/")
	var entries []string
	for _, name := range []string{"a", "b", "c", "d"} {
		entries = append(entries, "store/t/u/"+name+"/f", "out/"+name+"/f")
	}
	require.NoError(t, fixture.Build(top, entries...))
	before := testenv.Snapshot(t, top+"/out")
	root := roottest.OpenRoot(t, top+"/store")
	disturb := func() {
		_ = os.Rename(top+"/store/t/u/b", top+"/out/moved")
		_ = os.Rename(top+"/out/moved", top+"/store/t/u/b")
		_ = os.RemoveAll(top + "/out/moved")
	}
	controlLoses(t, disturb, func() bool {
		_ = os.MkdirAll(top+"/store/t/u/b", 0o755)
		dir, err := os.Open(top + "/store/t/u/b")
		if err != nil {
			return false
		}
		defer func() { _ = dir.Close() }()
		return unix.Faccessat(int(dir.Fd()), "../../out", unix.F_OK, 0) == nil
	})
	during(disturb, func(n int) bool {
		for i := 0; i < len(entries); i += 2 {
			_ = fixture.Build(top, entries[i])
		}
		allowed(t, root.RemoveAll("t"))
		return n >= 200 || testenv.Quick() && n >= 20
	})
	assert.Equal(t, before, testenv.Snapshot(t, top+"/out"))
}
