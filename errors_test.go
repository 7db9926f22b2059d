package containment_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

func TestHTTPStatus(t *testing.T) {
	assert.Equal(t, 200, containment.HTTPStatus(nil))
	for code, errs := range map[int][]error{
		400: {containment.ErrInvalidName, containment.ErrUnresolved, fs.ErrInvalid, syscall.EINVAL, syscall.ENAMETOOLONG, syscall.ELOOP},
		403: {containment.ErrEscapes, containment.ErrIsRoot, containment.ErrSymlink, containment.ErrNotRegular, syscall.EACCES, syscall.EPERM},
		404: {fs.ErrNotExist, syscall.ENOENT, syscall.ENOTDIR},
		409: {fs.ErrExist, syscall.EEXIST, syscall.ENOTEMPTY, syscall.EISDIR},
		500: {containment.ErrBadRoot, syscall.EIO, fs.ErrClosed, errors.New("other")},
	} {
		for _, err := range errs {
			assert.Equal(t, code, containment.HTTPStatus(fmt.Errorf("wrapped: %w", &fs.PathError{Err: err})), "%v", err)
		}
	}
}

func TestSentinelComesBeforeItsCause(t *testing.T) {
	top := testenv.Tree(t, "f", "dir/")
	for _, base := range []string{"", "a\x00", top + "/missing", top + "/f", strings.Repeat("n", 40000)} {
		_, joinErr := containment.Join(base, "x")
		_, openErr := containment.OpenRoot(base)
		for _, err := range []error{containment.Check(base, base+"/x"), joinErr, openErr} {
			assert.Equal(t, "ErrBadRoot", roottest.Verdict(err))
			assert.NotErrorIs(t, err, fs.ErrNotExist)
			assert.Equal(t, 500, containment.HTTPStatus(err))
		}
	}

	err := containment.Check(top, top+"/f/x")
	assert.Equal(t, 400, containment.HTTPStatus(err))
	if !onWindows { // There ENOTDIR means not-exist.
		assert.ErrorIs(t, err, syscall.ENOTDIR)
	}
	_, err = roottest.OpenRoot(t, top).ReadFile("dir")
	assert.ErrorIs(t, err, syscall.EISDIR)
	assert.Equal(t, 403, containment.HTTPStatus(err))
}

func TestErrorsHoldTheCallersSpelling(t *testing.T) {
	top := testenv.Tree(t, "store/")
	store := filepath.Join(top, "store")
	for name, want := range map[string]string{
		"../é x":                         "../é x",
		"../a\nb\x1b[2J":                 `"../a\nb\x1b[2J"`,
		"../" + strings.Repeat("n", 253): "../" + strings.Repeat("n", 253),
		"../" + strings.Repeat("n", 254): "../" + strings.Repeat("n", 250) + "...",
	} {
		_, err := containment.Join(store, name)
		var pathErr *fs.PathError
		require.ErrorAs(t, err, &pathErr)
		assert.Equal(t, want, pathErr.Path)
		assert.NotContains(t, err.Error(), top)

		var linkErr *os.LinkError
		require.ErrorAs(t, roottest.OpenRoot(t, store).Rename("a", name), &linkErr)
		assert.Equal(t, [2]string{"a", want}, [2]string{linkErr.Old, linkErr.New})
	}
}

func TestOSError(t *testing.T) {
	top := testenv.Tree(t, "f", "d/f")
	root := roottest.OpenRoot(t, top)
	_, notRegular := root.ReadFile("d")
	for err, want := range map[error]syscall.Errno{
		errOf(root.Stat("../f")): syscall.EACCES, root.RemoveAll("."): syscall.EACCES, notRegular: syscall.EACCES,
		root.Rename("f", "../f"): syscall.EACCES, errOf(root.Stat("a\x00")): syscall.EINVAL, root.Mkdir("x", fs.ModeSetuid): syscall.EINVAL,
	} {
		require.False(t, os.IsPermission(err), "%v", err)
		got := containment.OSError(err)
		assert.IsType(t, err, got)
		assert.Equal(t, want, errors.Unwrap(got), "%v", err)
		assert.Equal(t, want == syscall.EACCES, os.IsPermission(got))
		before, _, _ := strings.Cut(err.Error(), ": ")
		assert.Equal(t, before+": "+want.Error(), got.Error())
	}
	assert.True(t, os.IsNotExist(containment.OSError(errOf(root.Stat("missing")))))
	assert.True(t, os.IsExist(containment.OSError(root.Mkdir("d", 0o755))))

	// These must not read as "free to create", or as the client's fault.
	_, badRoot := containment.OpenRoot(top + "/missing")
	for _, err := range []error{badRoot, containment.Check(top, top+"/f/x"), containment.Check(top, top+"/missing/../f")} {
		assert.False(t, os.IsNotExist(containment.OSError(err)), "%v", err)
		assert.Equal(t, err == nil, containment.OSError(err) == nil)
	}
	assert.NoError(t, containment.OSError(nil))
	for _, foreign := range []error{badRoot, errors.New("other"), &fs.PathError{Err: fs.ErrPermission}, &fs.PathError{Err: syscall.EPERM}} {
		assert.Same(t, foreign, containment.OSError(foreign))
	}
}
