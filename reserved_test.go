package containment_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

const reserved = ".containment-abcdefghijk23457.tmp"

func TestIsTemporary(t *testing.T) {
	for _, name := range []string{reserved, strings.ToUpper(reserved), "a/" + reserved + "/b", reserved + "/", strings.Replace(reserved, "k", "\u212a", 1)} {
		assert.True(t, containment.IsTemporary(name), name)
	}
	for _, name := range []string{
		"", ".containment-.tmp", ".containment-x.tmp", "x" + reserved, reserved + "x", reserved[1:],
		strings.Replace(reserved, "2", "1", 1), strings.Replace(reserved, "2", "22", 1), strings.Replace(reserved, "2", "", 1),
	} {
		assert.False(t, containment.IsTemporary(name), name)
	}
}

// changes returns every way to change name, other than removing it.
func changes(root *containment.Root, name string) map[string]error {
	errs := map[string]error{"RenameNew from": root.RenameNew(name, "fresh"), "RenameNew to": root.RenameNew("spare", name)}
	for _, op := range roottest.Operations {
		if !slices.Contains(strings.Fields("Open NoFollow ReadFile ReadDir Stat Lstat Readlink Remove RemoveAll"), op.Name) {
			_, errs[op.Name] = op.Do(root, name)
		}
	}
	_, errs["O_TRUNC"] = roottest.Opening(os.O_RDONLY|os.O_TRUNC)(root, name)
	_, errs["O_RDWR"] = roottest.Opening(os.O_RDWR)(root, name)
	_, errs["OpenRoot"] = root.OpenRoot(name)
	_, errs["CreatePending"] = root.CreatePending(name, 0o600)
	_, _, errs["CreateTemp"] = root.CreateTemp(name, "")
	return errs
}

func TestTemporaryNamesAreReserved(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		for _, opt := range []containment.Option{nil, containment.NoSymlinks(), containment.Chroot()} {
			top := testenv.Tree(t, "spare", reserved+"/f", "d/"+reserved, ".containment-x.tmp/f")
			root, before := roottest.OpenRoot(t, top, opt), testenv.Snapshot(t, top)
			free := strings.Replace(reserved, "abc", "zzz", 1)
			for _, name := range []string{reserved, reserved + "/f", reserved + "/new", "d/" + reserved, "d/../d/" + strings.ToUpper(reserved), free} {
				for call, err := range changes(root, name) {
					assert.ErrorIs(t, err, containment.ErrInvalidName, "%s(%q)", call, name)
				}
				p := pending(t, root, "")
				assert.ErrorIs(t, p.Commit(name), containment.ErrInvalidName)
				assert.ErrorIs(t, p.CommitNew(name), containment.ErrInvalidName)
				require.NoError(t, p.Close())
			}
			_, err := root.OpenChild(reserved)
			assert.ErrorIs(t, err, containment.ErrInvalidName)
			require.Equal(t, before, testenv.Snapshot(t, top))

			assert.NoError(t, root.WriteFile(".containment-x.tmp/f", nil, 0o644), "a similar name is ordinary")
			assert.Equal(t, reserved+"/f", roottest.Read(root, reserved+"/f"))
			assert.NoError(t, root.WalkDir(reserved, func(_ string, _ fs.DirEntry, err error) error { return err }))
			entries, err := root.ReadDir(reserved)
			assert.NoError(t, err)
			assert.Len(t, entries, 1)
			assert.NoError(t, errors.Join(root.Remove("d/"+reserved), root.RemoveAll(reserved)))
			assert.NoDirExists(t, top+"/"+reserved)
		}
	})
}

func TestALinkIsNoWayToATemporaryName(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top := testenv.Tree(t, "spare", reserved+"/f", "d/f", "dir -> "+reserved, "file -> dir/f", "abs -> $TOP/"+reserved, "plain -> d")
		root, before := roottest.OpenRoot(t, top), testenv.Snapshot(t, top)
		require.Equal(t, reserved+"/f", roottest.Read(root, "file"))
		for _, name := range []string{"dir/f", "dir/new", "abs/f"} {
			for call, err := range changes(root, name) {
				if call == "CreatePending" || call == "CreateTemp" {
					assert.Error(t, err, "%s(%q)", call, name) // It is no directory.
				} else {
					assert.ErrorIs(t, err, containment.ErrInvalidName, "%s(%q)", call, name)
				}
			}
		}
		_, errRoot := root.OpenRoot("dir")
		_, errPending := root.CreatePending("dir", 0o600)
		for i, err := range []error{
			errRoot, errPending, root.WriteFile("file", nil, 0o644), root.Put("file", strings.NewReader(""), 0o644),
			root.Chmod("file", 0o777), root.Chown("file", -1, -1), root.Lchown("dir/", -1, -1), root.Chtimes("file", time.Now(), time.Now()),
		} {
			assert.ErrorIs(t, err, containment.ErrInvalidName, i)
		}
		require.Equal(t, before, testenv.Snapshot(t, top))
		assert.NoError(t, root.WriteFile("plain/f", nil, 0o644))
		assert.NoError(t, root.Rename("file", "moved"), "the link itself is ordinary")
	})
}

func TestCreateTempMakesNoReservedName(t *testing.T) {
	f, name, err := roottest.OpenRoot(t, testenv.Dir(t)).CreateTemp("", ".containment-*.tmp")
	require.NoError(t, err)
	assert.NoError(t, f.Close())
	assert.Regexp(t, `^\.containment-\w{16}\.tmp$`, name)
	assert.False(t, containment.IsTemporary(name))
}

func TestPutPublishesOnlyItsOwnBytes(t *testing.T) {
	top := testenv.Tree(t, "f", "spare")
	root := roottest.OpenRoot(t, top)
	require.NoError(t, root.Put("f", halfThen(func() error {
		temps, err := fs.Glob(root.FS(), ".containment-*")
		require.NoError(t, err)
		require.Len(t, temps, 1)
		for call, err := range changes(root, temps[0]) {
			assert.ErrorIs(t, err, containment.ErrInvalidName, call)
		}
		return io.EOF
	}), 0o600))
	assert.Equal(t, "half", roottest.Read(root, "f"))
}
