package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type outcome struct {
	status   int
	out, err string
}

// contain runs the command with stdin as its input, and no terminal.
func contain(stdin string, args ...string) outcome {
	var out, err strings.Builder
	status := run(console{in: strings.NewReader(stdin), out: &out, err: &err}, args)
	return outcome{status, out.String(), err.String()}
}

func TestUsage(t *testing.T) {
	for _, args := range [][]string{{}, {"nonsense\x1b[2J"}, {"check"}, {"check", "-\x1b[2J", "."}, {"explain", "."}, {"explain", ".", "a", "b"}} {
		got := contain("", args...)
		assert.Equal(t, exitUsage, got.status, "%q", args)
		assert.Contains(t, got.err, "usage: contain", "%q", args)
		assert.NotContains(t, got.err, "\x1b", "%q", args)
		assert.Empty(t, got.out, "%q", args)
	}
	for name := range commands {
		assert.Contains(t, contain("", "help").out, "  "+name+" ")
		got := contain("", name, "-h")
		assert.Equal(t, exitOK, got.status)
		assert.Contains(t, got.out, "usage: contain "+name)
	}
}

func TestProgress(t *testing.T) {
	for _, terminal := range []bool{false, true} {
		var err strings.Builder
		p := progress{console: console{err: &err, terminal: terminal}}
		p.update(func() string { return "at \x1b[2J" })
		p.clear()
		if !terminal {
			assert.Empty(t, err.String())
			continue
		}
		assert.Contains(t, err.String(), `"at \x1b[2J"`)
		assert.True(t, strings.HasSuffix(err.String(), "\r\x1b[K"))
	}
}

func TestVersion(t *testing.T) {
	info, ok := debug.ReadBuildInfo()
	require.True(t, ok)
	want := fmt.Sprintf("contain %s %s %s/%s\n", cmp.Or(info.Main.Version, "(unknown)"), info.GoVersion, runtime.GOOS, runtime.GOARCH)
	assert.Equal(t, outcome{exitOK, want, ""}, contain("", "version"))
	assert.Equal(t, exitUsage, contain("", "version", "x").status)
}
