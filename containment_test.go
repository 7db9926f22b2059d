package containment_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/corpus"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

// hasReference is false where a path is cleaned before the OS sees it.
const hasReference = runtime.GOOS != "windows" && runtime.GOARCH != "wasm"

// corpusTree builds the corpus's tree. Where links cannot be made, it leaves
// them out, and usable says which cases do without them.
func corpusTree(t *testing.T) (c corpus.Corpus, top string, usable func(t *testing.T, texts ...string)) {
	c, err := corpus.Host()
	require.NoError(t, err)
	top = testenv.Dir(t)
	unmade := map[string]error{}
	var links []string
	for _, entry := range c.Tree {
		if strings.Contains(entry, " -> ") {
			links = append(links, entry)
		} else {
			testenv.Must(t, fixture.Build(top, entry))
		}
	}
	for _, entry := range links {
		name, _, _ := strings.Cut(entry, " -> ")
		unmade[filepath.Base(name)] = fixture.Build(top, entry)
	}
	return c, top, func(t *testing.T, texts ...string) {
		for _, component := range strings.FieldsFunc(strings.Join(texts, "/"), func(r rune) bool { return r == '/' || r == '\\' }) {
			testenv.Must(t, unmade[component])
		}
	}
}

func TestCorpusCheck(t *testing.T) {
	c, top, usable := corpusTree(t)
	require.NotEmpty(t, c.Check)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		for _, tc := range c.Check {
			t.Run(tc.Why, func(t *testing.T) {
				usable(t, tc.Base, tc.Path)
				base, path := fixture.Expand(tc.Base, top), fixture.Expand(tc.Path, top)
				err := containment.Check(base, path)
				require.Equal(t, tc.Want, roottest.Verdict(err), "Check(%q, %q)", tc.Base, tc.Path)
				if hasReference && filepath.IsAbs(base) && filepath.IsAbs(path) {
					assert.Equal(t, tc.Want, reference(base, path))
				}
				assert.NotErrorIs(t, err, fs.ErrNotExist)
				assert.Equal(t, err == nil, containment.Contained(base, path))
				assert.Equal(t, err, containment.Explain(base, path).Err)

				name, relErr := containment.Rel(base, path)
				require.Equal(t, tc.Want, roottest.Verdict(relErr))
				if err == nil {
					realBase, err := containment.Resolve(base)
					require.NoError(t, err)
					resolved, err := containment.Resolve(path)
					require.NoError(t, err)
					assert.Equal(t, resolved, filepath.Join(realBase, name))
					assert.Equal(t, resolved, containment.Explain(base, path).Resolved)
				}
			})
		}
	})
}

func TestCorpusJoin(t *testing.T) {
	c, top, usable := corpusTree(t)
	require.NotEmpty(t, c.Join)
	store := filepath.Join(top, "store")
	root := roottest.OpenRoot(t, store)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		for _, tc := range c.Join {
			t.Run(tc.Why, func(t *testing.T) {
				usable(t, tc.Name)
				name := fixture.Expand(tc.Name, top)
				got, err := containment.Join(store, name)
				require.Equal(t, tc.Want, roottest.Verdict(err), "Join(%q)", tc.Name)
				if err == nil {
					assert.Equal(t, filepath.Join(store, tc.Result), got)
				} else {
					assert.Empty(t, got)
				}

				_, err = root.Resolve(name)
				assert.Equal(t, strings.Replace(tc.Want, "ErrIsRoot", "ok", 1), roottest.Verdict(err), "Root.Resolve(%q)", tc.Name)
				_, err = root.Stat(name)
				assert.Equal(t, tc.Want == "ErrEscapes", errors.Is(err, containment.ErrEscapes), "Root.Stat(%q): %v", tc.Name, err)
			})
		}
	})
}
