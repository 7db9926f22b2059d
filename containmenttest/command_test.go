package containmenttest

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/oracle"
	"github.com/containment/containment/internal/test/testenv"
)

func TestCommandStoreKeepsToItsPlaces(t *testing.T) {
	skipIfShortUnlessNamed(t)
	defer guardedDirs(t, "temp")()
	var places oracle.Places
	var events []string
	c := oracle.Config{
		Dir: testenv.Dir(t), FixedBase: true,
		Start: func(p oracle.Places) error {
			places, events = p, append(events, "start")
			for _, dir := range []string{p.WorkDir, p.TempDir, p.Home, p.Base} {
				assert.DirExists(t, dir)
			}
			return nil
		},
		Progress: func(stage string, _ int) { events = append(events, stage) },
		Stop: func() {
			events = append(events, "stop")
			assert.DirExists(t, places.WorkDir)
		},
	}
	result, err := oracle.Store(t.Context(), c, func(base string) (oracle.Operations, error) {
		require.Equal(t, places.Base, base)
		return oracle.Operations{Mkdir: func(name string) error {
			assert.True(t, utf8.ValidString(name), "%q", name)
			return storeWith(containment.Join, base).Mkdir(name)
		}}, nil
	})
	require.NoError(t, err)
	assert.False(t, result.Failed, result.Text)
	assert.Contains(t, result.Text, notText+"\n  path  \".\\xff./new\" in Mkdir")
	events = slices.Compact(events)
	assert.Equal(t, []string{"start", "starting"}, events[:2])
	assert.Equal(t, "stop", events[len(events)-1])
	assert.True(t, spelledUnder(c.Dir, places.WorkDir) && spelledUnder(c.Dir, places.Base))
	assert.Empty(t, testenv.Snapshot(t, c.Dir))
}

// commandSuites run each suite on code that calls called and then refuses.
var commandSuites = map[string]func(ctx context.Context, c oracle.Config, called func()) (oracle.Result, error){
	"guard": func(ctx context.Context, c oracle.Config, called func()) (oracle.Result, error) {
		return oracle.Guard(ctx, c, func(_, _ string) bool { called(); return false })
	},
	"join": func(ctx context.Context, c oracle.Config, called func()) (oracle.Result, error) {
		return oracle.Join(ctx, c, func(_, _ string) (string, error) { called(); return "", errRefused })
	},
	"store": func(ctx context.Context, c oracle.Config, called func()) (oracle.Result, error) {
		refuse := func(string) error { called(); return errRefused }
		return oracle.Store(ctx, c, func(string) (oracle.Operations, error) { return oracle.Operations{Mkdir: refuse, Remove: refuse}, nil })
	},
	"zip": func(ctx context.Context, c oracle.Config, called func()) (oracle.Result, error) {
		return oracle.Zip(ctx, c, func(string, []byte) error { called(); return errRefused })
	},
}

func TestCommandRunEndsEarly(t *testing.T) {
	for name, run := range commandSuites {
		t.Run(name, func(t *testing.T) {
			dir, calls := testenv.Dir(t), 0
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			result, err := run(ctx, oracle.Config{Dir: dir}, func() { calls++; cancel(os.ErrProcessDone) })
			require.ErrorIs(t, err, os.ErrProcessDone)
			assert.ErrorContains(t, err, "\n  path  ")
			assert.Empty(t, result.Findings)
			assert.Equal(t, 1, calls)

			_, err = run(t.Context(), oracle.Config{Dir: dir, Start: func(oracle.Places) error { return os.ErrInvalid }}, func() { t.Error("called") })
			require.ErrorIs(t, err, os.ErrInvalid)
			assert.Empty(t, testenv.Snapshot(t, dir))
		})
	}
}

func TestCommandResultIsTheReport(t *testing.T) {
	skipIfSlow(t)
	join := func(base, name string) (string, error) {
		if name == "." {
			return filepath.Clean(base), nil
		}
		return containment.Join(base, name)
	}
	r, err := VerifyJoin(join)
	require.NoError(t, err)
	require.Len(t, r.FalseAccepts, 1)
	assert.True(t, strings.HasPrefix(r.String(), "false accept: "+r.FalseAccepts[0].String()+"\n  note  "), r)
	assert.Empty(t, Report{}.String())

	result, err := oracle.Join(t.Context(), oracle.Config{Dir: testenv.Dir(t)}, join)
	require.NoError(t, err)
	assert.True(t, result.Failed)
	assert.Equal(t, strings.Replace(r.String(), "containmenttest.AllowRoot()", "-allow-root", 1), result.Text)
	f := result.Findings[0]
	assert.Equal(t, []string{"false accept", returnsBase, ".", "$TOP/store"}, []string{f.Grade, f.Mistake, f.Path, filepath.ToSlash(f.Gave)})

	result, err = oracle.Join(t.Context(), oracle.Config{Dir: testenv.Dir(t), AllowRoot: true}, join)
	require.NoError(t, err)
	assert.False(t, result.Failed, result.Text)
}
