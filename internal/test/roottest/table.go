package roottest

import (
	"errors"
	"maps"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/test/testenv"
)

// Twins is one tree twice over: under a Root, and with no guard.
type Twins struct {
	Root           *containment.Root
	Guarded, Loose string

	unchanged map[string]string // the snapshot of Loose, if it is known
}

// Agree demands that op on name does through Root what op on same does without.
// It returns the snapshot that both trees then have.
func (w Twins) Agree(t *testing.T, op Operation, name, same string) map[string]string {
	t.Helper()
	got, gotErr := op.Do(w.Root, name)
	want, wantErr := op.Do(Plain(w.Loose+"/store"), same)
	require.Equal(t, Errno(wantErr), Errno(gotErr), "%s(%q): %v, not %v", op.Name, name, gotErr, wantErr)
	require.Equal(t, want, got, "%s(%q)", op.Name, name)
	state := testenv.Snapshot(t, w.Loose)
	require.Equal(t, state, testenv.Snapshot(t, w.Guarded), "%s(%q)", op.Name, name)
	if gotErr != nil {
		require.NotContains(t, gotErr.Error(), w.Guarded)
		require.NotErrorIs(t, gotErr, containment.ErrUnresolved)
		require.NotErrorIs(t, gotErr, containment.ErrEscapes)
		require.NotErrorIs(t, gotErr, sys.ErrChanged)
	}
	return state
}

// Refuses demands that op on name fails with want and changes nothing.
func (w Twins) Refuses(t *testing.T, op Operation, name string, want error) {
	t.Helper()
	_, err := op.Do(w.Root, name)
	require.ErrorIs(t, err, want, "%s(%q)", op.Name, name)
	require.NotContains(t, err.Error(), w.Guarded+"/store")
	if w.unchanged == nil {
		w.unchanged = testenv.Snapshot(t, w.Loose)
	}
	require.Equal(t, w.unchanged, testenv.Snapshot(t, w.Guarded), "%s(%q)", op.Name, name)
}

// A nameCase is a name, the links that it needs, and what every method must make
// of it.
type nameCase struct {
	name  string
	links []string
	opt   containment.Option
	same  string // An unguarded call needs this to do the same, if not name.
	all   error  // Every method refuses with this.
	final error  // The methods that follow a final link refuse with this.
}

var nameCases = []nameCase{
	{name: "f"},
	{name: "a/b"},
	{name: "a/b/"},
	{name: "a//./b/f"},
	{name: "a/../f"},
	{name: "empty"},
	{name: "new"},
	{name: "new/x"},
	{name: "f/x"},
	{name: "..data"},
	{name: "l/f", links: []string{"l -> a/b"}},
	{name: "l", links: []string{"l -> a/b/f"}},
	{name: "l", links: []string{"l -> a"}},
	{name: "l", links: []string{"l -> a/new"}},
	{name: "l", links: []string{"l -> l"}},
	{name: "l", links: []string{"l -> $TOP/store/f"}},
	{name: "l/b", links: []string{"l -> $TOP/store/a"}},
	{name: "l/new", links: []string{"l -> ../store/a"}},
	{name: "l1/b/f", links: Chain("", "l", 12, "a")},

	{name: "", all: containment.ErrInvalidName},
	{name: "new/\x00", all: containment.ErrInvalidName},
	{name: "..", all: containment.ErrEscapes},
	{name: "../out/secret", all: containment.ErrEscapes},
	{name: "a/../../out/new", all: containment.ErrEscapes},
	{name: "../store/f", all: containment.ErrEscapes},
	{name: "/f", all: containment.ErrEscapes},
	{name: "l/secret", links: []string{"l -> ../out"}, all: containment.ErrEscapes},
	{name: "l/new/x", links: []string{"l -> $TOP/out"}, all: containment.ErrEscapes},
	{name: "l/store/f", links: []string{"l -> .."}, all: containment.ErrEscapes},
	{name: "l", links: []string{"l -> ../out"}, final: containment.ErrEscapes},
	{name: "l", links: []string{"l -> $TOP/out/secret"}, final: containment.ErrEscapes},
	{name: "l", links: []string{"l -> ../out/new"}, final: containment.ErrEscapes},
	{name: "l", links: []string{"l -> m/", "m -> ../out/new"}, final: containment.ErrEscapes},

	{opt: containment.NoSymlinks(), name: "a/../a/b/f"},
	{opt: containment.NoSymlinks(), name: "a/new"},
	{opt: containment.NoSymlinks(), name: "../out/secret", all: containment.ErrEscapes},
	{opt: containment.NoSymlinks(), name: "l/b/f", links: []string{"l -> a"}, all: containment.ErrSymlink},
	{opt: containment.NoSymlinks(), name: "l", links: []string{"l -> f"}, final: containment.ErrSymlink},
	{opt: containment.NoSymlinks(), name: "l", links: []string{"l -> new"}, final: containment.ErrSymlink},

	{opt: containment.Chroot(), name: "/a/b/f", same: "a/b/f"},
	{opt: containment.Chroot(), name: "../../f", same: "f"},
	{opt: containment.Chroot(), name: "../out/secret", same: "out/secret"},
	{opt: containment.Chroot(), name: "a/l/new", links: []string{"a/l -> /empty"}, same: "empty/new"},
	{opt: containment.Chroot(), name: "a/l/b/f", links: []string{"a/l -> ../../../a"}, same: "a/b/f"},
}

// unsupported says why this system cannot compare op with package os, or "".
func (c nameCase) unsupported(t *testing.T, op Operation) string {
	js := runtime.GOOS == "js"
	switch {
	case c.all != nil:
	case op.Name == "Symlink" && errors.Is(fixture.Symlink("f", testenv.Dir(t)+"/l"), fixture.ErrNoLinks):
		return "needs links"
	case op.Name == "Chmod" && runtime.GOOS == "wasip1" && c.final == nil:
		return "WASI has no modes"
	case op.Name == "Chmod" && runtime.GOOS == "windows" && c.name == "l" && c.final == nil:
		return "os.Chmod acts on the link itself here"
	case op.Name == "LinkFrom" && js && c.name == "l":
		return "os.Root makes no hard link to a link here"
	case op.Name == "RemoveAll" && js && c.name == "f/x":
		return "os.RemoveAll ignores ENOTDIR here"
	}
	return ""
}

func (c nameCase) run(t *testing.T, operations []Operation) {
	entries := []string{"store/f", "store/spare", "store/a/b/f", "store/empty/", "out/secret"}
	for _, link := range c.links {
		entries = append(entries, "store/"+link)
	}
	w := Twins{Guarded: testenv.Tree(t, entries...), Loose: testenv.Tree(t, entries...)}
	w.unchanged = testenv.Snapshot(t, w.Loose)
	require.Equal(t, "out/secret", Content(t, w.Guarded+"/store/../out/secret"))

	for _, op := range operations {
		if why := c.unsupported(t, op); why != "" {
			t.Run(op.Name, func(t *testing.T) { t.Skip(why) })
			continue
		}
		root, err := containment.OpenRoot(w.Guarded+"/store", c.opt)
		require.NoError(t, err)
		w.Root = root
		state := w.unchanged
		switch {
		case c.all != nil:
			w.Refuses(t, op, c.name, c.all)
		case c.final != nil && (op.Follows || op.Name == "NoFollow" && errors.Is(c.final, containment.ErrSymlink)):
			w.Refuses(t, op, c.name, c.final)
		case c.same != "":
			state = w.Agree(t, op, c.name, c.same)
		default:
			state = w.Agree(t, op, c.name, c.name)
		}
		require.NoError(t, root.Close())
		if !maps.Equal(w.unchanged, state) {
			for _, top := range []string{w.Guarded, w.Loose} {
				require.NoError(t, os.RemoveAll(top))
				require.NoError(t, fixture.Build(top, entries...))
			}
		}
	}
}

// RunMethodTable puts every name of a table through every operation. In the quick
// loop, each name meets a few of them, and each operation still meets several names.
func RunMethodTable(t *testing.T) {
	testenv.NoLeaks(t)
	batches := [][]Operation{Operations}
	if testenv.Quick() {
		batches = slices.Collect(slices.Chunk(Operations, 3))
	}
	for i, c := range nameCases {
		t.Run(c.name, func(t *testing.T) { c.run(t, batches[i%len(batches)]) })
	}
}
