package confine

import (
	"io/fs"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/test/testenv"
)

// These tests give a back end what it gets when a link is swapped in after the last
// look, so they need no race.

func backEnd(t *testing.T) (top string, root *Root) {
	top = testenv.Tree(t, "store/d/f", "store/in -> d", "store/out -> ../outside", "store/file -> ../outside/secret", "outside/secret")
	root, err := Open(top+"/store", 0)
	require.NoError(t, err)
	t.Cleanup(root.Close)
	return top, root
}

func TestAResolvedNameFollowsNoLink(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top, root := backEnd(t)
		for name, want := range map[string]error{"d/f": nil, "in/f": ErrNeedsResolve, "out/secret": ErrNeedsResolve} {
			require.FileExists(t, top+"/store/"+name)
			e, err := root.tree.entry(name, resolved)
			if assert.Equal(t, want, err, name); err == nil {
				e.close()
			}
		}
	})
}

func TestANameAsTypedStaysBelowTheRoot(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top, root := backEnd(t)
		for name, want := range map[string]error{"d/f": nil, "file": ErrNeedsResolve, "out/secret": ErrNeedsResolve, "../outside/secret": ErrNeedsResolve} {
			require.NoError(t, os.Chtimes(top+"/store/"+name, time.Now(), time.Now()))
			f, _, err := root.tree.open(name, 0, Request{Name: name})
			if assert.Equal(t, want, err, name); err == nil {
				assert.NoError(t, f.Close())
			}
		}
	})
}

func TestAnEntryThatIsALinkIsNotFollowed(t *testing.T) {
	testenv.NeedUnix(t)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top, root := backEnd(t)
		describe := func() fs.FileInfo {
			fi, err := os.Stat(top + "/store/file")
			require.NoError(t, err)
			return fi
		}
		before, old := describe(), time.Unix(1e9, 0)
		e, err := root.tree.entry("file", resolved)
		require.NoError(t, err)
		defer e.close()
		_, _, _ = e.Chtimes(old, old), e.Chmod(0o600), e.Lchown(7, 7) // Each may fail, or change the link.
		assert.Equal(t, before, describe())
		require.NoError(t, os.Chtimes(top+"/store/file", old, old))
		assert.NotEqual(t, before, describe(), "the control")
	})
}
