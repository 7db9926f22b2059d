package containment_test

import (
	"errors"
	"maps"
	"path"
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

func TestRootAgreesWithOS(t *testing.T) { seeded(t, 600, checkAgainstOS) }

func FuzzRoot(f *testing.F) { fuzzTrees(f, checkAgainstOS) }

// checkAgainstOS runs random operations on twin trees. The unguarded twin gets
// only those that stay inside, so equal trees also mean that the bait is intact.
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
	w := twins{root, guarded, loose}

	var history []string
	linked := false
	defer func() {
		if t.Failed() {
			t.Logf("tree %q, operations %q", entries, history)
		}
	}()
	for range 6 {
		op, name := operations[g.Pick(len(operations))], g.Name()
		history = append(history, op.name+" "+name)
		linked = linked || strings.HasPrefix(op.name, "Link")
		slash, last := strings.HasSuffix(name, "/"), path.Base(name)
		dots := last == "." || last == ".."
		judged := name
		if !op.follows && !dots && (!slash || !slices.Contains([]string{"Lstat", "Lchown", "NoFollow"}, op.name)) {
			judged = strings.TrimSuffix(strings.TrimRight(name, "/"), last) + "."
		}
		_, joinErr := containment.Join(guarded+"/store", judged)
		switch {
		case errors.Is(joinErr, containment.ErrEscapes):
			w.refuses(t, op, name, containment.ErrEscapes)
		case dots && (strings.HasPrefix(op.name, "Remove") || strings.HasPrefix(op.name, "Rename")):
			want := containment.ErrInvalidName
			if errors.Is(joinErr, containment.ErrIsRoot) {
				want = containment.ErrIsRoot
			}
			w.refuses(t, op, name, want)
		case differsByDesign(t, w, op, name, linked):
			return
		default:
			w.agree(t, op, name, name)
		}
		// With both of its names wrong, an operation may report either.
		if op.name == "RenameTo" {
			require.NoError(t, errors.Join(fixture.Build(guarded, "store/spare"), fixture.Build(loose, "store/spare")))
		}
	}
}

// differsByDesign reports whether the documentation lets op differ from package
// os on name. If so, it runs op, which must stay inside all the same.
func differsByDesign(t *testing.T, w twins, op operation, name string, linked bool) bool {
	switch op.name {
	case "MkdirAll": // with ".." in the missing tail, or through a dangling link
		_, statErr := w.root.Stat(name)
		resolved, _ := w.root.Resolve(name)
		if statErr == nil || resolved == path.Clean(name) && !strings.Contains(name+"/", "../") {
			return false
		}
	case "Put": // replaces a file that has other hard links
		if !linked {
			return false
		}
	case "Readlink", "LinkFrom", "RenameTo": // do not follow "link/"
		if _, err := w.root.Readlink(strings.TrimRight(name, "/")); err != nil || !strings.HasSuffix(name, "/") {
			return false
		}
	default:
		return false
	}
	_, _ = op.do(w.root, name)
	outside := func(top string) map[string]string {
		state := testenv.Snapshot(t, top)
		maps.DeleteFunc(state, func(name, _ string) bool { return strings.HasPrefix(name, "store/") })
		return state
	}
	require.Equal(t, outside(w.loose), outside(w.guarded))
	return true
}
