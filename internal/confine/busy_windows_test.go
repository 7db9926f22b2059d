package confine_test

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

// changesOfF holds the calls that a reader of "f" is in the way of.
var changesOfF = map[string]func(*containment.Root) error{
	"Put":        func(r *containment.Root) error { return roottest.Publishers[0].Do(r, "f", strings.NewReader("new")) },
	"Commit":     func(r *containment.Root) error { return roottest.Publishers[1].Do(r, "f", strings.NewReader("new")) },
	"RenameTo":   func(r *containment.Root) error { return r.Rename("spare", "f") },
	"RenameFrom": func(r *containment.Root) error { return r.Rename("f", "fresh") },
	"RenameNew":  func(r *containment.Root) error { return r.RenameNew("f", "fresh") },
	"Remove":     func(r *containment.Root) error { return r.Remove("f") },
	"RemoveAll":  func(r *containment.Root) error { return r.RemoveAll("f") },
}

// withReader runs test for each change, while "f" is open as os.Open opens it.
func withReader(t *testing.T, test func(t *testing.T, top string, reader *os.File, change func() error)) {
	for name, change := range changesOfF {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top := testenv.Tree(t, "f", "spare")
			root := roottest.OpenRoot(t, top)
			reader, err := os.Open(top + "/f")
			require.NoError(t, err)
			defer func() { _ = reader.Close() }()
			require.Error(t, os.Rename(top+"/spare", top+"/f"), "the control")
			test(t, top, reader, func() error { return change(root) })
		})
	}
}

func TestAPassingReaderIsWaitedFor(t *testing.T) {
	withReader(t, func(t *testing.T, _ string, reader *os.File, change func() error) {
		time.AfterFunc(200*time.Millisecond, func() { _ = reader.Close() })
		assert.NoError(t, change())
	})
}

func TestAFileThatStaysBusyIsAConflict(t *testing.T) {
	withReader(t, func(t *testing.T, top string, _ *os.File, change func() error) {
		before := testenv.Snapshot(t, top)
		err := change()
		assert.Equal(t, 409, containment.HTTPStatus(err), "%v", err)
		assert.NotErrorIs(t, err, fs.ErrPermission)
		assert.NotErrorIs(t, err, fs.ErrExist)
		assert.Equal(t, before, testenv.Snapshot(t, top))
	})
}

// The readers leave after the one wait has ended, and before a wait for each file would.
func TestRemoveAllWaitsOnceForAllItsFiles(t *testing.T) {
	top := testenv.Tree(t, "d/idle")
	var readers []*os.File
	closeAll := sync.OnceFunc(func() {
		for _, reader := range readers {
			_ = reader.Close()
		}
	})
	defer closeAll()
	for i := range 20 {
		reader, err := os.Create(fmt.Sprint(top, "/d/", i))
		require.NoError(t, err)
		readers = append(readers, reader)
	}
	defer time.AfterFunc(time.Minute, closeAll).Stop()
	err := roottest.OpenRoot(t, top).RemoveAll("d")
	assert.Equal(t, 409, containment.HTTPStatus(err), "%v", err)
	assert.Len(t, testenv.Snapshot(t, top+"/d"), len(readers))
}

func TestALastingRefusalIsNotBusy(t *testing.T) {
	top := testenv.Tree(t, "read-only", "spare")
	testenv.Chmod(t, top+"/read-only", 0o444)
	if os.Rename(top+"/spare", top+"/read-only") == nil {
		t.Skip("needs a system that does not replace a read-only file")
	}
	err := roottest.OpenRoot(t, top).Put("read-only", strings.NewReader("new"), 0o644)
	assert.Equal(t, 403, containment.HTTPStatus(err), "%v", err)
	assert.Len(t, testenv.Snapshot(t, top), 2)
}

func TestRivalPutsAllSucceed(t *testing.T) {
	top := testenv.Tree(t, "f")
	root := roottest.OpenRoot(t, top)
	var all sync.WaitGroup
	for i := range 10 {
		all.Go(func() {
			for range 10 {
				assert.NoError(t, root.Put("f", strings.NewReader(fmt.Sprint("rival ", i)), 0o644))
			}
		})
	}
	all.Wait()
	assert.Regexp(t, `^rival \d$`, roottest.Read(root, "f"))
	assert.Len(t, testenv.Snapshot(t, top), 1)
}

func TestAFileThatIsOpenExclusivelyIsDescribed(t *testing.T) {
	top := testenv.Tree(t, "d/file")
	file, err := windows.CreateFile(windows.StringToUTF16Ptr(top+`\d\file`), windows.GENERIC_READ|windows.GENERIC_WRITE, 0, nil, windows.OPEN_EXISTING, 0, 0)
	require.NoError(t, err)
	defer func() { assert.NoError(t, windows.CloseHandle(file)) }()
	want, err := os.Lstat(top + "/d/file")
	require.NoError(t, err)
	root := roottest.OpenRoot(t, top)
	check := func(fi fs.FileInfo, err error) {
		require.NoError(t, err)
		assert.Equal(t, fs.FormatFileInfo(want), fs.FormatFileInfo(fi))
	}
	check(root.Lstat("d/file"))
	check(root.Stat("d/file"))
	files := 0
	require.NoError(t, root.WalkDir(".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files++
			check(entry.Info())
		}
		return err
	}))
	assert.Equal(t, 1, files)
	_, err = root.ReadFile("d/file")
	assert.Equal(t, 409, containment.HTTPStatus(err), "%v", err)
}
