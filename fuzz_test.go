package containment_test

import (
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

// seeded runs check on n generated cases, or on fewer where files are slow.
func seeded(t *testing.T, n int, check func(t *testing.T, pad string, data []byte)) {
	pad := padded(t)
	if testing.Short() || runtime.GOOS != "linux" || testenv.FoldsCase(t) {
		n /= 10
	}
	if !testenv.Thorough { // ".ci/testenv long" runs them all.
		n /= 6
	}
	if runtime.GOOS == "js" { // Each system call is a trip through the event loop of Node.js.
		n /= 4
	}
	for i := range n {
		check(t, pad, fixture.Seed(i))
	}
}

func fuzzTrees(f *testing.F, check func(t *testing.T, pad string, data []byte)) {
	for i := range 8 {
		f.Add(fixture.Seed(-1 - i))
	}
	pad := padded(f)
	f.Fuzz(func(t *testing.T, data []byte) { check(t, pad, data) })
}

// padded pads twice, which leaves room for the links that operations add.
func padded(t testing.TB) string {
	pad, err := fixture.Pad(testenv.Dir(t))
	require.NoError(t, err)
	pad, err = fixture.Pad(pad)
	require.NoError(t, err)
	return pad
}

// plant builds a tree in pad, and returns it with the function that removes it.
func plant(t *testing.T, pad string, entries []string) (top string, remove func()) {
	top, err := os.MkdirTemp(pad, "")
	require.NoError(t, err)
	testenv.Must(t, fixture.Build(top, entries...))
	return top, func() { require.NoError(t, os.RemoveAll(top)) }
}

func TestContainedAgreesWithKernel(t *testing.T) { seeded(t, 1500, checkAgainstKernel) }

func FuzzContained(f *testing.F) { fuzzTrees(f, checkAgainstKernel) }

// answers is all that the snapshot functions say about one name.
type answers struct{ check, rel, resolved, join, joined, inRoot, rootJoined string }

func ask(store, name string) answers {
	a := answers{check: roottest.Verdict(containment.Check(store, store+"/"+name))}
	a.rel, _ = containment.Rel(store, store+"/"+name)
	a.resolved, _ = containment.Resolve(store + "/" + name)
	var err error
	a.joined, err = containment.Join(store, name)
	a.join = roottest.Verdict(err)
	if root, err := containment.OpenRoot(store); err == nil {
		a.inRoot, _ = root.Resolve(name)
		a.rootJoined, _ = root.Join(name)
		_ = root.Close()
	}
	return a
}

// askWithAndWithoutOpenat2 demands the same answers with and without openat2.
func askWithAndWithoutOpenat2(t *testing.T, store, name string, entries []string) answers {
	a := ask(store, name)
	defer sys.WithoutOpenat2()()
	require.Equal(t, a, ask(store, name), "the answers differ on %q in %q", name, entries)
	return a
}

func checkAgainstKernel(t *testing.T, pad string, data []byte) {
	g := fixture.NewGen(data)
	entries := g.Tree()
	top, remove := plant(t, pad, entries)
	defer remove()
	store := filepath.Join(top, "store")
	// From a root further up, more of the name comes before the first link.
	askWithAndWithoutOpenat2(t, filepath.Dir(pad), "p/"+filepath.Base(top)+"/store/"+g.Name(), entries)
	for range 3 {
		// Any name may be the base, so that may be a link, a file or missing.
		base, below := store+"/"+g.Name(), g.Name()
		if a := askWithAndWithoutOpenat2(t, base, below, entries); hasReference {
			require.Equal(t, reference(base, base+"/"+below), a.check, "%q below %q in %q", below, base, entries)
		}

		name := g.Name()
		a := askWithAndWithoutOpenat2(t, store, name, entries)

		if hasReference {
			require.Equal(t, reference(store, store+"/"+name), a.check, "%q in %q", name, entries)
		}

		landed, undo := land(t, store+"/"+name, a.resolved)
		require.Equal(t, landed != nil && holds(t, store, landed), a.check == "ok", "%q in %q: %+v", name, entries, a)
		if landed != nil {
			fi, err := os.Lstat(a.resolved)
			require.True(t, err == nil && os.SameFile(fi, landed), "%q in %q: %+v", name, entries, a)
		}
		require.Equal(t, a.joined, a.rootJoined, "%q in %q", name, entries)
		if a.join == "ok" {
			fi, err := os.Stat(a.joined)
			require.True(t, err == nil && os.SameFile(fi, landed), "%q in %q: %+v", name, entries, a)
			entry, err := os.Lstat(a.joined)
			require.True(t, err == nil && holds(t, store, entry) && a.rel != ".", "%q in %q: %+v", name, entries, a)
			require.Equal(t, a.rel, a.inRoot, "%q in %q", name, entries)
		}
		undo()
	}
}

// land returns the file that the kernel opens or creates for path, or nil. The
// kernel creates only a last component, so a longer tail is first made at hint,
// where the code under test says that it belongs.
func land(t *testing.T, path, hint string) (landed fs.FileInfo, undo func()) {
	landed, err := os.Stat(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return landed, func() {}
	}
	made := hint
	for dir := hint; dir != ""; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); err == nil {
			break
		}
		made = dir
	}
	if os.WriteFile(path, nil, 0o644) != nil && os.Mkdir(path, 0o755) != nil && hint != "" {
		require.NoError(t, os.MkdirAll(hint, 0o755))
	}
	landed, _ = os.Stat(path)
	return landed, func() { require.NoError(t, os.RemoveAll(made)) }
}

// holds finds file in dir by listing, which follows no link.
func holds(t *testing.T, dir string, file fs.FileInfo) (found bool) {
	require.NoError(t, filepath.Walk(dir, func(_ string, fi fs.FileInfo, err error) error {
		found = found || err == nil && os.SameFile(fi, file)
		return err
	}))
	return found
}

func TestRootAgreesWithOS(t *testing.T) { seeded(t, 600, checkAgainstOS) }

func FuzzRoot(f *testing.F) { fuzzTrees(f, checkAgainstOS) }

// checkAgainstOS runs random operations on twin trees. The unguarded twin gets
// only those that stay inside, so equal trees also mean that the outside is intact.
func checkAgainstOS(t *testing.T, pad string, data []byte) {
	if runtime.GOOS != "linux" {
		t.Skip("Root reads trailing slashes as Linux does, so only there is os its reference")
	}
	g := fixture.NewGen(data)
	if g.Pick(2) == 1 {
		defer sys.WithoutOpenat2()()
	}
	entries := append(g.Tree(), "store/spare")
	guarded, removeGuarded := plant(t, pad, entries)
	defer removeGuarded()
	loose, removeLoose := plant(t, pad, entries)
	defer removeLoose()
	root, err := containment.OpenRoot(guarded + "/store")
	require.NoError(t, err)
	defer func() { require.NoError(t, root.Close()) }()
	w := roottest.Twins{Root: root, Guarded: guarded, Loose: loose}

	var history []string
	linked := false
	defer func() {
		if t.Failed() {
			t.Logf("tree %q, operations %q", entries, history)
		}
	}()
	for range 6 {
		op, name := roottest.Operations[g.Pick(len(roottest.Operations))], g.Name()
		history = append(history, op.Name+" "+name)
		linked = linked || strings.HasPrefix(op.Name, "Link")
		slash, last := strings.HasSuffix(name, "/"), path.Base(name)
		dots := last == "." || last == ".."
		judged := name
		if !op.Follows && !dots && (!slash || !slices.Contains([]string{"Lstat", "Lchown", "NoFollow"}, op.Name)) {
			judged = strings.TrimSuffix(strings.TrimRight(name, "/"), last) + "."
		}
		_, joinErr := containment.Join(guarded+"/store", judged)
		switch {
		case errors.Is(joinErr, containment.ErrEscapes):
			w.Refuses(t, op, name, containment.ErrEscapes)
		case dots && (strings.HasPrefix(op.Name, "Remove") || strings.HasPrefix(op.Name, "Rename")):
			want := containment.ErrInvalidName
			if errors.Is(joinErr, containment.ErrIsRoot) {
				want = containment.ErrIsRoot
			}
			w.Refuses(t, op, name, want)
		case differsByDesign(t, w, op, name, linked):
			return
		default:
			w.Agree(t, op, name, name)
		}
		// With both of its names wrong, an operation may report either.
		if op.Name == "RenameTo" {
			require.NoError(t, errors.Join(fixture.Build(guarded, "store/spare"), fixture.Build(loose, "store/spare")))
		}
	}
}

// differsByDesign reports whether the documentation lets op differ from package
// os on name. If so, it runs op, which must stay inside all the same.
func differsByDesign(t *testing.T, w roottest.Twins, op roottest.Operation, name string, linked bool) bool {
	switch op.Name {
	case "MkdirAll": // with ".." in the missing tail, or through a dangling link
		_, statErr := w.Root.Stat(name)
		resolved, _ := w.Root.Resolve(name)
		if statErr == nil || resolved == path.Clean(name) && !strings.Contains(name+"/", "../") {
			return false
		}
	case "Put": // replaces a file that has other hard links
		if !linked {
			return false
		}
	case "Readlink", "LinkFrom", "RenameTo": // do not follow "link/"
		if _, err := w.Root.Readlink(strings.TrimRight(name, "/")); err != nil || !strings.HasSuffix(name, "/") {
			return false
		}
	default:
		return false
	}
	_, _ = op.Do(w.Root, name)
	outside := func(top string) map[string]string {
		state := testenv.Snapshot(t, top)
		maps.DeleteFunc(state, func(name, _ string) bool { return strings.HasPrefix(name, "store/") })
		return state
	}
	require.Equal(t, outside(w.Loose), outside(w.Guarded))
	return true
}

func fuzzKeys(f *testing.F, parse func(string) (string, error), decode func(string) (string, error)) {
	for _, s := range []string{"", "/a/./b", "a/../b", "~/x", "%2e%2e/x", "..%2f", "5%25", "%", `a\b`} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, key string) {
		name, err := parse(key)
		if err != nil {
			require.Contains(t, []string{"ErrEscapes", "ErrInvalidName"}, roottest.Verdict(err))
			require.True(t, onWindows || len(key) > 32767 || strings.Contains(key, "..") || strings.ContainsAny(key, "~%\\\x00"), "an ordinary key")
			return
		}
		require.True(t, filepath.IsLocal(name))
		decoded, err := decode(key)
		require.NoError(t, err)
		require.Equal(t, strings.Count(key, "/"), strings.Count(decoded, "/"))
		want := slices.DeleteFunc(strings.Split(decoded, "/"), func(s string) bool { return s == "" || s == "." })
		if len(want) == 0 {
			require.Equal(t, ".", name)
			return
		}
		require.Equal(t, want, strings.Split(name, "/"))
		for _, component := range want {
			require.True(t, containment.SafeSegment(component))
		}
	})
}

func FuzzFromVirtualPath(f *testing.F) {
	fuzzKeys(f, containment.FromVirtualPath, func(s string) (string, error) { return s, nil })
}

func FuzzFromURLPath(f *testing.F) { fuzzKeys(f, containment.FromURLPath, url.PathUnescape) }
