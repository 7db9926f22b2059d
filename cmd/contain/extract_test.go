package main

import (
	"archive/tar"
	"archive/zip"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/testenv"
)

// tarball holds members written as "file" or "link -> target".
func tarball(t *testing.T, members ...string) string {
	var data strings.Builder
	w := tar.NewWriter(&data)
	for _, member := range members {
		h := &tar.Header{Name: member, Mode: 0o644}
		if name, target, ok := strings.Cut(member, " -> "); ok {
			h.Name, h.Linkname, h.Typeflag = name, target, tar.TypeSymlink
		}
		require.NoError(t, w.WriteHeader(h))
	}
	require.NoError(t, w.Close())
	return data.String()
}

func TestExtract(t *testing.T) {
	top := testenv.Dir(t)
	var zipped strings.Builder
	w := zip.NewWriter(&zipped)
	_, err := w.Create("p/z")
	require.NoError(t, err)
	require.NoError(t, w.Close())
	// The extensions lie.
	require.NoError(t, os.WriteFile(top+"/a.zip", []byte(tarball(t, "p/t")), 0o644))
	require.NoError(t, os.WriteFile(top+"/a.tar", []byte(zipped.String()), 0o644))

	out := filepath.Join(top, "new", "out")
	assert.Equal(t, outcome{}, contain("", "extract", top+"/a.zip", out))
	assert.Equal(t, outcome{}, contain("", "extract", "-merge", "-strip", "1", top+"/a.tar", out))
	assert.Equal(t, outcome{}, contain(tarball(t, "piped"), "extract", "-merge", "-", out+"/"))
	for _, name := range []string{"p/t", "z", "piped"} {
		assert.FileExists(t, filepath.Join(out, name))
	}
}

func TestExtractRefusals(t *testing.T) {
	top := testenv.Tree(t, "secret", "taken/")
	out, before := filepath.Join(top, "out"), testenv.Snapshot(t, top)
	for _, c := range []struct {
		stdin  string
		args   []string
		status int
		says   string
	}{
		{tarball(t, "f", "../secret"), []string{"-", out}, exitRefused, "../secret: path escapes"},
		{tarball(t, "/\x1b[2J"), []string{"-", out}, exitRefused, `\x1b[2J`},
		{tarball(t, "l -> f"), []string{"-", out}, exitRefused, "see -links"},
		{tarball(t, "a", "b"), []string{"-max-entries", "1", "-", out}, exitRefused, "more than 1 entries"},
		{tarball(t, "f"), []string{"-", top + "/taken"}, exitRefused, "-merge"},
		{"<html>", []string{"-", out}, exitRefused, `starts with "<html>"`},
		{"", []string{top + "/missing.tar", out}, exitUsage, "missing.tar"},
		{"", []string{"-", top + "/secret/out"}, exitUsage, "secret"},
		{"", []string{"-", ""}, exitUsage, "empty"},
		{"", []string{"-strip", "-1", "-", out}, exitUsage, "negative"},
	} {
		got := contain(c.stdin, append([]string{"extract"}, c.args...)...)
		assert.Equal(t, c.status, got.status, c.says)
		assert.Contains(t, got.err, c.says)
		assert.NotContains(t, got.err, "\x1b")
		assert.Equal(t, before, testenv.Snapshot(t, top))
	}
}

func TestExtractLinks(t *testing.T) {
	top := testenv.Tree(t, "real/", "alias -> real", "dangling -> missing")
	assert.Equal(t, outcome{}, contain(tarball(t, "f", "l -> f"), "extract", "-links", "-", top+"/alias/out"))
	assert.Equal(t, "-> f", testenv.Snapshot(t, top)["real/out/l"])
	assert.Equal(t, exitRefused, contain(tarball(t, "f"), "extract", "-", top+"/dangling/").status)
}

func TestExtractProgress(t *testing.T) {
	var err strings.Builder
	c := console{in: strings.NewReader(tarball(t, "name\u202e")), err: &err, terminal: true}
	assert.Equal(t, exitOK, run(c, []string{"extract", "-", testenv.Dir(t) + "/out"}))
	assert.Contains(t, err.String(), `0.0 MB  "name\u202e"`)
	assert.True(t, strings.HasSuffix(err.String(), "\r\x1b[K"))
}

func TestExtractInterrupt(t *testing.T) {
	if runtime.GOOS == "windows" || runtime.GOARCH == "wasm" {
		t.Skip("needs signals")
	}
	self, err := os.FindProcess(os.Getpid())
	require.NoError(t, err)
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		top := testenv.Dir(t)
		r, w := io.Pipe()
		var stderr strings.Builder
		status := make(chan int)
		go func() { status <- run(console{in: r, err: &stderr}, []string{"extract", "-", top + "/new/out"}) }()

		// One member comes, and then the input stalls.
		_, err := io.WriteString(w, tarball(t, "f")[:512])
		require.NoError(t, err)
		require.Eventually(t, func() bool {
			staged, _ := filepath.Glob(top + "/.containment-*/f")
			return len(staged) == 1
		}, time.Minute, time.Millisecond)
		require.NoError(t, self.Signal(signal))

		assert.Equal(t, exitRefused, <-status)
		assert.Contains(t, stderr.String(), "interrupted")
		assert.Empty(t, testenv.Snapshot(t, top))
		require.NoError(t, w.Close())
	}
}
