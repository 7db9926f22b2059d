package containment_test

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/testenv"
)

// seeded runs check on n generated cases, or on fewer where files are slow.
func seeded(t *testing.T, n int, check func(t *testing.T, pad string, data []byte)) {
	pad := padded(t)
	if testing.Short() || runtime.GOOS != "linux" || testenv.FoldsCase(t) {
		n /= 10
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

func TestContainedAgreesWithKernel(t *testing.T) { seeded(t, 3000, checkAgainstKernel) }

func FuzzContained(f *testing.F) { fuzzTrees(f, checkAgainstKernel) }

// answers is all that the snapshot functions say about one name.
type answers struct{ check, rel, resolved, join, joined, inRoot string }

func ask(store, name string) answers {
	a := answers{check: verdict(containment.Check(store, store+"/"+name))}
	a.rel, _ = containment.Rel(store, store+"/"+name)
	a.resolved, _ = containment.Resolve(store + "/" + name)
	var err error
	a.joined, err = containment.Join(store, name)
	a.join = verdict(err)
	if root, err := containment.OpenRoot(store); err == nil {
		a.inRoot, _ = root.Resolve(name)
		_ = root.Close()
	}
	return a
}

// askBothRoutes demands the same answers with and without openat2.
func askBothRoutes(t *testing.T, store, name string, entries []string) answers {
	a := ask(store, name)
	defer sys.WithoutOpenat2()()
	require.Equal(t, a, ask(store, name), "the routes differ on %q in %q", name, entries)
	return a
}

func checkAgainstKernel(t *testing.T, pad string, data []byte) {
	g := fixture.NewGen(data)
	entries := g.Tree()
	top, remove := plant(t, pad, entries)
	defer remove()
	store := filepath.Join(top, "store")
	// From a root further up, names are long enough for the walker to leap.
	askBothRoutes(t, filepath.Dir(pad), "p/"+filepath.Base(top)+"/store/"+g.Name(), entries)
	for range 3 {
		name := g.Name()
		a := askBothRoutes(t, store, name, entries)

		landed, undo := land(t, store+"/"+name, a.resolved)
		require.Equal(t, landed != nil && holds(t, store, landed), a.check == "ok", "%q in %q: %+v", name, entries, a)
		if landed != nil {
			fi, err := os.Lstat(a.resolved)
			require.True(t, err == nil && os.SameFile(fi, landed), "%q in %q: %+v", name, entries, a)
		}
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

var (
	plainPattern      = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	hiddenPattern     = regexp.MustCompile(`^\.?[A-Za-z0-9][A-Za-z0-9._-]*$`)
	notIdentifierText = regexp.MustCompile(`^\.|\.\.|[\\\p{Z}\p{Cc}\p{Cf}]`)
	notPortableText   = regexp.MustCompile(`[<>:"|?*\\\p{Cc}]|[. ]$|(?i)^(con|prn|aux|nul|(com|lpt)[0-9¹²³]|conin\$|conout\$) *(\.|$)`)
)

func FuzzSegment(f *testing.F) {
	for _, s := range []string{"a", "..", "a..b", ".x", "CON .txt", "com¹", `a\b`, "a\u200b", "\xff", "C:"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		safe := containment.SafeSegment(s)
		require.Equal(t, safe, containment.CheckSegment(s) == nil)
		entry := s != "" && filepath.Dir(filepath.Join("/r", s)) == filepath.Clean("/r") && filepath.Base(s) == s &&
			!strings.Contains(s, "\x00") && len(s) <= 32767
		if safe || !onWindows {
			require.Equal(t, entry, safe)
		}
		text := strings.ToValidUTF8(s, "") == s
		for rule, want := range map[containment.Rule]bool{
			containment.Plain:         plainPattern.MatchString(s),
			containment.PlainOrHidden: hiddenPattern.MatchString(s),
			containment.Identifier:    text && !notIdentifierText.MatchString(s),
			containment.Portable:      text && len(s) <= 255 && !notPortableText.MatchString(s),
		} {
			require.Equal(t, safe && want, containment.CheckSegment(s, rule) == nil, "rule %d", rule)
		}
	})
}

func fuzzKeys(f *testing.F, parse func(string) (string, error), decode func(string) (string, error)) {
	for _, s := range []string{"", "/a/./b", "a/../b", "~/x", "%2e%2e/x", "..%2f", "5%25", "%", `a\b`} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, key string) {
		name, err := parse(key)
		if err != nil {
			require.Contains(t, []string{"ErrEscapes", "ErrInvalidName"}, verdict(err))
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
