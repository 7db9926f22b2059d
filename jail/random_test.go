package jail_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

var (
	randomConfig = jail.Config{Writable: list("../sib"), ReadOnly: list("ro", "d/f", "d/later", "../lib"), Deny: list("secret")}
	randomFiles  = list("proj/f", "proj/spare", "proj/d/f", "proj/d/d/f", "proj/d/secret", "proj/ro/f", "proj/ro/d/f", "proj/secret/f",
		"sib/f", "sib/d/f", "lib/f", "lib/secret", "out/f")
	randomLinks = list("proj/l", "proj/m", "proj/d/l", "proj/d/d/m", "proj/ro/l", "sib/l", "lib/m")
	randomNames = list("f", "f", "d", "d", "l", "l", "m", "..", "..", ".", "ro", "later", "secret", "new", "proj", "node_modules",
		"../sib", "../lib", "../out", "../out/x", "../../proj")
)

func randomPath(r *rand.Rand) string {
	parts := make([]string, 1+r.IntN(3))
	for i := range parts {
		parts[i] = randomNames[r.IntN(len(randomNames))]
	}
	return list("", "", "", "", "$TOP/proj/", "$TOP/out/")[r.IntN(6)] + strings.Join(parts, "/")
}

func randomTree(r *rand.Rand) []string {
	entries := slices.Clone(randomFiles)
	for _, link := range randomLinks {
		entries = append(entries, link+" -> "+randomPath(r))
	}
	return entries
}

// guarded returns the part of the tree that no request may change.
func (b testJail) guarded() map[string]string {
	state := testenv.Snapshot(b.t, b.top)
	maps.DeleteFunc(state, func(name, _ string) bool {
		under := func(dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }
		free := strings.HasPrefix(name, "proj/") || strings.HasPrefix(name, "sib/")
		return free && name != "proj/d/secret" && !slices.ContainsFunc(list("proj/ro", "proj/d/f", "proj/d/later", "proj/secret"), under)
	})
	return state
}

// Two hosts differ in one entry outside the roots. No series of requests may tell
// them apart, show a host path, or change what is guarded.
func TestRandomRequests(t *testing.T) {
	testenv.NeedLiteralDots(t)
	succeeded := map[string]bool{}
	seeds := uint64(12)
	if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		var answers [2][]string
		for host := range answers {
			r := rand.New(rand.NewPCG(seed, 1))
			b := newJail(t, randomConfig, append(randomTree(r), list("out/x/d/f", "out/x")[host])...)
			before := b.guarded()
			for range 300 {
				o, path := allOps[r.IntN(len(allOps))], randomPath(r)
				err := o.do(b.Jail, b.path(path))
				succeeded[o.name] = succeeded[o.name] || err == nil
				answer := strings.Replace(fmt.Sprint(err), b.path(path), path, 1)
				assert.NotContains(t, answer, b.top)
				answers[host] = append(answers[host], o.name+" "+path+": "+answer)
			}
			require.Equal(t, before, b.guarded(), "seed %d", seed)
		}
		require.Equal(t, answers[0], answers[1], "seed %d", seed)
	}
	if testing.Short() {
		assert.True(t, succeeded["Put"] && succeeded["ReadFile"])
		return
	}
	for _, o := range allOps {
		noSync := o.name == "O_SYNC" && runtime.GOOS == "js"
		assert.True(t, succeeded[o.name] || noSync || strings.HasPrefix(o.name, "RenameNew"), "%s was always refused", o.name)
	}
}

// A read gives what the OS gives. It is refused if it lands outside or passes a
// denied name, and otherwise only if it has a ".." outside.
func TestRandomReads(t *testing.T) {
	testenv.NeedLiteralDots(t)
	verdicts := map[bool]int{}
	seeds := uint64(12)
	if testing.Short() {
		seeds = 4
	}
	for seed := range seeds {
		r := rand.New(rand.NewPCG(seed, 2))
		b := newJail(t, randomConfig, randomTree(r)...)
		for range 400 {
			path := b.path(randomPath(r))
			full := path
			if path[0] != '/' {
				full = b.host("proj") + "/" + path
			}
			want, err := os.ReadFile(full)
			got, refusal := b.ReadFile(path)
			if err != nil {
				assert.Error(t, refusal, "seed %d: %s", seed, path)
				continue
			}
			allowed, climbsOutside, at := string(want) != "out/f", false, ""
			for _, step := range containment.Explain(b.top, full).Steps {
				allowed = allowed && step.Component != "secret"
				inRoot := func(root string) bool { return strings.HasPrefix(at+"/", b.host(root)+"/") }
				climbsOutside = climbsOutside || step.Component == ".." && !slices.ContainsFunc(list("proj", "sib", "lib"), inRoot)
				if step.Target == "" {
					at = step.At
				}
			}
			if verdicts[refusal == nil]++; refusal == nil {
				assert.Equal(t, string(want), string(got))
			}
			assert.Equal(t, refusal == nil, failure(b.Resolve(path, jail.Read)) == nil, "seed %d: %s", seed, path)
			if !allowed || !climbsOutside {
				assert.Equal(t, allowed, refusal == nil, "seed %d: %s: %v", seed, path, refusal)
			}
		}
	}
	assert.Greater(t, verdicts[true], 4*int(seeds))
	assert.Greater(t, verdicts[false], 4*int(seeds))
}
