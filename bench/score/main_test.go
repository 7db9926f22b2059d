package main

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/containment/containment/containmenttest"
	"github.com/containment/containment/internal/corpus"
	"github.com/containment/containment/internal/test/testenv"
)

func needScoredSystem(t *testing.T) {
	if runtime.GOOS != "linux" || testenv.FoldsCase(t) {
		t.Skip("the manual's scores are for Linux, on a file system that keeps letter case apart")
	}
}

func TestManualHasTheCurrentTables(t *testing.T) {
	needScoredSystem(t)
	want, err := tables()
	testenv.Must(t, err)
	page, err := os.ReadFile("README.md")
	testenv.Must(t, err)
	if !strings.Contains(string(page), "\n\n"+want+"\n") {
		t.Errorf("README.md should hold:\n%s", want)
	}
}

func TestLinkFollowersPassAsLexical(t *testing.T) {
	needScoredSystem(t)
	for _, s := range stores {
		if strings.Contains(s.label, "Dir") {
			t.Run(s.label, func(t *testing.T) { containmenttest.TestStore(t, s.open, containmenttest.Lexical()) })
		}
	}
}

// The manual says which names account for the peers' scores.
func TestPeersDifferAsTheManualSays(t *testing.T) {
	needScoredSystem(t)
	all, err := corpus.Host()
	testenv.Must(t, err)
	want := map[string][2][]string{
		"`os.Root`":    {{"abs-in/b/f", "abs-alias", "round/b/f"}, nil},
		"`SecureJoin`": {nil, {"abs-in/b/f", "abs-alias", "round/b/f"}},
	}
	for _, u := range users {
		if names, ok := want[u.label]; ok {
			delete(want, u.label)
			n, err := score(all, u.use)
			testenv.Must(t, err)
			if len(n.outside) > 0 || !slices.Equal(n.refused, names[0]) || !slices.Equal(n.other, names[1]) {
				t.Errorf("%s: %+v", u.label, n)
			}
		}
	}
	if len(want) > 0 {
		t.Errorf("not scored: %v", want)
	}
}
