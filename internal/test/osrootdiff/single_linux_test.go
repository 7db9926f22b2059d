package osrootdiff

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
)

// A singleCase is a difference that is not one of a name in a scene. Its function
// gets a new tree that holds "root/file" and the link "root/out", which leads outside.
type singleCase struct {
	row          string // the first cell of its row in README.md
	theirs, ours string
	try          func(t *testing.T, open opener, dir string) string
}

func opened(t *testing.T, open opener, dir string) root {
	r, err := open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return r
}

var singleCases = []singleCase{
	{"An escape", "false 500", "true 403", func(t *testing.T, open opener, dir string) string {
		r, response := opened(t, open, dir), httptest.NewRecorder()
		_, err := r.Stat("out/secret")
		http.FileServerFS(r.FS()).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/out/secret", nil))
		return fmt.Sprint(errors.Is(err, fs.ErrPermission), " ", response.Code)
	}},
	{"A root that does not exist", "ENOENT true false", "ErrBadRoot false true", func(_ *testing.T, open opener, dir string) string {
		_, err := open(dir + "/missing")
		return fmt.Sprint(class(err), " ", errors.Is(err, fs.ErrNotExist), " ", errors.Is(err, containment.ErrNoRoot))
	}},
	{"Creating in a root that has been removed", "ENOENT false", "ErrBadRoot true", func(t *testing.T, open opener, dir string) string {
		r := opened(t, open, dir)
		require.NoError(t, os.RemoveAll(dir))
		err := r.Mkdir("new", 0o755)
		return fmt.Sprint(class(err), " ", errors.Is(err, containment.ErrNoRoot))
	}},
	{"The `Op` and `Path` of an error", "openat a\nb", `open "a\nb"`, func(t *testing.T, open opener, dir string) string {
		_, err := opened(t, open, dir).Open("a\nb")
		var failed *fs.PathError
		require.ErrorAs(t, err, &failed)
		return failed.Op + " " + failed.Path
	}},
	{"`Mkdir` or `MkdirAll` with `fs.ModeDir` in the mode", "untyped untyped", "ok ok", func(t *testing.T, open opener, dir string) string {
		r := opened(t, open, dir)
		return class(r.Mkdir("a", fs.ModeDir|0o755)) + " " + class(r.MkdirAll("b/c", fs.ModeDir|0o755))
	}},
	{"Creating with setuid, setgid or sticky in the mode", "untyped untyped", "ErrInvalid ErrInvalid", func(t *testing.T, open opener, dir string) string {
		r := opened(t, open, dir)
		return class(r.Mkdir("a", fs.ModeSticky|0o755)) + " " + class(r.WriteFile("b", nil, fs.ModeSetuid|0o755))
	}},
	{"`ReadFile` of a directory, FIFO, socket or device", "ok", "ErrNotRegular", func(t *testing.T, open opener, _ string) string {
		_, err := opened(t, open, "/dev").ReadFile("null")
		return class(err)
	}},
	{"`ReadFile` of a directory, FIFO, socket or device", "waited for the writer", "ErrNotRegular", func(t *testing.T, open opener, dir string) string {
		fifo := filepath.Join(dir, "fifo")
		require.NoError(t, unix.Mkfifo(fifo, 0o644))
		written := make(chan error)
		go func() { written <- os.WriteFile(fifo, []byte("waited for the writer"), 0) }()
		data, err := opened(t, open, dir).ReadFile("fifo")
		if err != nil {
			data = []byte(class(err))
		}
		// If nothing was read, the writer is still waiting for a reader.
		reader, err := os.OpenFile(fifo, os.O_RDWR, 0)
		require.NoError(t, err)
		if err := <-written; !errors.Is(err, unix.EPIPE) { // The refusal itself opens the FIFO for a moment.
			require.NoError(t, err)
		}
		require.NoError(t, reader.Close())
		return string(data)
	}},
	{"Descriptors that a root holds", "1", map[bool]string{false: "2", true: "1"}[hasTag("containment_portable")], func(t *testing.T, open opener, dir string) string {
		opened(t, open, dir)
		entries, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		held := 0
		for _, entry := range entries {
			if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); target == dir {
				held++
			}
		}
		return fmt.Sprint(held)
	}},
}

var noSymFollow = singleCase{"A link that Linux would not follow", "ok", "ELOOP", func(t *testing.T, open opener, dir string) string {
	testenv.BindMount(t, dir, dir)
	require.NoError(t, unix.Mount("", dir, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_NOSYMFOLLOW, ""))
	testenv.Build(t, dir, "link -> file")
	_, err := opened(t, open, dir).ReadFile("link")
	return class(err)
}}

var mountBelow = singleCase{"`RemoveAll` of a tree with a mount in it", "EBUSY ENOENT", "EBUSY ok", func(t *testing.T, open opener, dir string) string {
	testenv.Build(t, dir, "site/uploads/", "volume/f")
	testenv.BindMount(t, dir+"/volume", dir+"/site/uploads")
	err := opened(t, open, dir).RemoveAll("site")
	_, kept := os.Stat(dir + "/volume/f")
	return class(err) + " " + class(kept)
}}

func (c singleCase) check(t *testing.T) {
	tree := func() string {
		return testenv.Tree(t, "root/file", "root/out -> ../outside", "outside/secret") + "/root"
	}
	assert.Equal(t, c.theirs, c.try(t, openTheirs, tree()), "os.Root: "+c.row)
	assert.Equal(t, c.ours, c.try(t, openOurs, tree()), "containment.Root: "+c.row)
}

func TestOtherDifferences(t *testing.T) {
	for _, c := range singleCases {
		c.check(t)
	}
}

func TestNoSymFollowMount(t *testing.T) { noSymFollow.check(t) }

func TestRemoveAllAboveAMount(t *testing.T) { mountBelow.check(t) }
