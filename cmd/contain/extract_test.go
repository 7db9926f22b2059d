package main

import (
	"archive/tar"
	"archive/zip"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/test/testenv"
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
		{tarball(t, "l -> f"), []string{"-", out}, exitRefused, "; see -links or -skip\n"},
		{tarball(t, "a", "b"), []string{"-max-entries", "1", "-", out}, exitRefused, "more than 1 entries; see -max-entries\n"},
		{tarball(t, "l -> /Options.Skip"), []string{"-links", "-", out}, exitRefused, "/Options.Skip: path escapes the root: the name is absolute; see -skip\n"},
		{"\x04\x22\x4d\x18", []string{"-", out}, exitRefused, "found lz4 data; decompress it and pipe it in"},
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

func TestExtractBelowUnwritableDirectory(t *testing.T) {
	testenv.NeedPermissions(t)
	top := testenv.Tree(t, "locked/sub/")
	testenv.Chmod(t, top+"/locked", 0o555)
	assert.Equal(t, outcome{}, contain(tarball(t, "sub/f"), "extract", "-merge", "-", top+"/locked"))
	assert.FileExists(t, top+"/locked/sub/f")
}

func TestExtractLinks(t *testing.T) {
	top := testenv.Tree(t, "real/", "alias -> real", "dangling -> missing")
	assert.Equal(t, outcome{}, contain(tarball(t, "f", "l -> f"), "extract", "-links", "-", top+"/alias/out"))
	assert.Equal(t, "-> f", testenv.Snapshot(t, top)["real/out/l"])
	assert.Equal(t, exitRefused, contain(tarball(t, "f"), "extract", "-", top+"/dangling/").status)
}

func TestExtractSkipAndPlainModes(t *testing.T) {
	out := testenv.Dir(t) + "/out"
	// These directories have the mode 0644, as in some npm packages.
	got := contain(tarball(t, "bin/", "bin/f", "bin/\u202e -> /usr/bin/python3"), "extract", "-links", "-skip", "-plain-modes", "-", out)
	assert.Equal(t, outcome{err: `contain: skipped "bin/\u202e": link to /usr/bin/python3: path escapes the root: the name is absolute` + "\n"}, got)
	state := testenv.Snapshot(t, out)
	assert.Len(t, state, 2)
	assert.Regexp(t, "^drwx", state["bin"])
}

func TestExtractZipWithPrefix(t *testing.T) {
	var zipped strings.Builder
	w := zip.NewWriter(&zipped)
	_, err := w.Create("z")
	require.NoError(t, err)
	require.NoError(t, w.Close())
	var holder strings.Builder
	tw := tar.NewWriter(&holder)
	require.NoError(t, tw.WriteHeader(&tar.Header{Name: "inner.zip", Mode: 0o644, Size: int64(zipped.Len())}))
	_, err = io.WriteString(tw, zipped.String())
	require.NoError(t, errors.Join(err, tw.Close()))

	for archive, want := range map[string]string{
		"#!/usr/bin/env python3\n" + zipped.String():           "z",
		"JM\x01\x00" + zipped.String():                         "z",
		"MZ" + strings.Repeat("\x00", 1<<17) + zipped.String(): "z",
		holder.String(): "inner.zip",
		"MZ" + zipped.String() + "\x00\x00\x0c\x00\x00\x00\x00\x02\x02\x00sign": "z",
		"MZ" + zipped.String()[:zipped.Len()-2] + "\x04\x00note":                "z",
	} {
		top := testenv.Dir(t)
		require.NoError(t, os.WriteFile(top+"/archive", []byte(archive), 0o644))
		assert.Equal(t, outcome{}, contain("", "extract", top+"/archive", top+"/out"))
		assert.FileExists(t, top+"/out/"+want)
	}

	// A script with a tar after it is no zip, but what follows the script is a tar.
	const script = "#!/bin/sh\n"
	top := testenv.Dir(t)
	require.NoError(t, os.WriteFile(top+"/archive", []byte(script+holder.String()), 0o644))
	assert.Equal(t, exitRefused, contain("", "extract", top+"/archive", top+"/out").status)
	f, err := os.Open(top + "/archive")
	require.NoError(t, err)
	defer func() { _ = f.Close() }()
	_, err = f.Read(make([]byte, len(script)))
	require.NoError(t, err)
	assert.Equal(t, exitOK, run(console{in: f, err: io.Discard}, []string{"extract", "-", top + "/out"}))
	assert.FileExists(t, top+"/out/inner.zip")
}

// compressed skips the test if the program is not installed.
func compressed(t *testing.T, data, program string, args ...string) string {
	cmd := exec.Command(program, args...)
	if cmd.Err != nil {
		t.Skip(cmd.Err)
	}
	cmd.Stdin = strings.NewReader(data)
	packed, err := cmd.Output()
	require.NoError(t, err)
	return string(packed)
}

func TestExtractThroughAProgram(t *testing.T) {
	for program, hugeWindow := range map[string]string{"xz": "--lzma2=dict=192MiB,mf=hc3", "zstd": "--long=28"} {
		t.Run(program, func(t *testing.T) {
			top, plain := testenv.Dir(t), tarball(t, "f", "g")
			packed := compressed(t, plain, program, "-1")
			var huge strings.Builder
			require.NoError(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "f", Size: 5 << 30}))
			bomb := strings.Repeat(compressed(t, string(make([]byte, 1<<20)), program, "-1"), 6000)
			for archive, says := range map[string]string{
				packed[:len(packed)-1]:                             "invalid archive: " + program + " failed: ",
				packed + packed:                                    "more data follows",
				compressed(t, plain[:700], program, "-1"):          "truncated",
				compressed(t, plain, program, hugeWindow):          "exceeds a limit: " + program + " would need",
				compressed(t, huge.String(), program, "-1") + bomb: "see -max-bytes",
				packed + bomb:                                      "exceeds a limit",
			} {
				got := contain(archive, "extract", "-", top+"/out")
				assert.Equal(t, exitRefused, got.status, says)
				assert.Contains(t, got.err, says)
				assert.Empty(t, testenv.Snapshot(t, top))
			}

			var stderr strings.Builder
			failing := io.MultiReader(strings.NewReader(packed+strings.Repeat(compressed(t, "", program, "-1"), 100)), iotest.ErrReader(errors.New("no more")))
			assert.Equal(t, exitRefused, run(console{in: failing, err: &stderr}, []string{"extract", "-", top + "/out"}))
			assert.Contains(t, stderr.String(), "no more")

			require.NoError(t, os.WriteFile(top+"/archive", []byte(packed), 0o644))
			assert.Equal(t, outcome{}, contain("", "extract", top+"/archive", top+"/out"))
			assert.Equal(t, outcome{}, contain(compressed(t, plain[:1024], program, "-1"), "extract", "-", top+"/no-marker"))
			assert.FileExists(t, top+"/out/g")
			assert.FileExists(t, top+"/no-marker/g")

			t.Setenv("PATH", top)
			assert.Contains(t, contain(packed, "extract", "-", top+"/missing").err, "needs the program "+program+"; install the package")
		})
	}
}

func TestExtractZstdFrames(t *testing.T) {
	top := testenv.Dir(t)
	// Random text and zeros give several kinds of block, and a known size lengthens the header.
	plain := tarball(t, "f", "g"+rand.Text()) + string(make([]byte, 300_000))
	skippable := "\x5f\x2a\x4d\x18\x02\x00\x00\x00xx"
	for _, cut := range []int{5, 600, 70_000} {
		first := compressed(t, plain[:cut], "zstd", "--stream-size="+strconv.Itoa(cut))
		archive := first + skippable + compressed(t, plain[cut:], "zstd", "--no-check")
		assert.Equal(t, outcome{}, contain(archive, "extract", "-merge", "-", top))
	}
	for _, before := range []string{compressed(t, "", "zstd"), "\x50" + skippable[1:]} {
		got := contain(before+compressed(t, plain, "xz", "-1"), "extract", "-", top+"/out")
		assert.Contains(t, got.err, "another kind follows a zstd frame")
		assert.NoDirExists(t, top+"/out")
	}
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
	const hangup = syscall.Signal(1) // Package syscall has no SIGHUP for js.
	for _, sent := range []os.Signal{os.Interrupt, syscall.SIGTERM, hangup} {
		if sent == hangup && signal.Ignored(hangup) {
			continue // The tests run under nohup.
		}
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
		require.NoError(t, self.Signal(sent))

		assert.Equal(t, exitRefused, <-status)
		assert.Contains(t, stderr.String(), "interrupted")
		assert.Empty(t, testenv.Snapshot(t, top))
		require.NoError(t, w.Close())
	}
}

func TestExtractZstdThatStartsWithASkippableFrame(t *testing.T) {
	packed := compressed(t, tarball(t, "f"), "zstd")
	for low := range byte(16) {
		out := testenv.Dir(t) + "/out"
		assert.Equal(t, outcome{}, contain(string(rune(0x50|low))+"\x2a\x4d\x18\x02\x00\x00\x00xx"+packed, "extract", "-", out))
		assert.FileExists(t, out+"/f")
	}
	assert.Contains(t, contain("\x60\x2a\x4d\x18\x00\x00\x00\x00"+packed, "extract", "-", testenv.Dir(t)+"/out").err, "starts with")
}

func TestExtractIgnoresTheOptionsOfTheEnvironment(t *testing.T) {
	plain := tarball(t, "f", "g")
	archive := compressed(t, plain[:512], "xz") + compressed(t, plain[512:], "xz")
	for _, variable := range []string{"XZ_OPT", "XZ_DEFAULTS"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, "--single-stream")
			require.Equal(t, plain[:512], compressed(t, archive, "xz", "-d"), "xz obeys it")
			out := testenv.Dir(t) + "/out"
			assert.Equal(t, outcome{}, contain(archive, "extract", "-", out))
			assert.FileExists(t, out+"/g")
		})
	}
}

func namesIn(t *testing.T, dir string) []string {
	return slices.Sorted(maps.Keys(testenv.Snapshot(t, dir)))
}

func TestExtractReplace(t *testing.T) {
	top := testenv.Tree(t, "site/stale", "file")
	assert.Contains(t, contain(tarball(t, "f"), "extract", "-", top+"/site").err, "-replace")
	assert.Equal(t, exitUsage, contain(tarball(t, "f"), "extract", "-replace", "-merge", "-", top+"/site").status)
	assert.Equal(t, exitRefused, contain(tarball(t, "f", "../f"), "extract", "-replace", "-", top+"/site").status)
	assert.Equal(t, exitRefused, contain(tarball(t, "f"), "extract", "-replace", "-", top+"/file").status)
	assert.Equal(t, outcome{}, contain(tarball(t, "f"), "extract", "-replace", "-", top+"/new"))
	assert.Equal(t, []string{"file", "new", "new/f", "site", "site/stale"}, namesIn(t, top))

	got := contain(tarball(t, "f"), "extract", "-replace", "-", top+"/site/")
	if runtime.GOOS != "linux" && strings.Contains(got.err, "cannot exchange") {
		t.Skip("needs a system that exchanges directories")
	}
	assert.Equal(t, outcome{}, got)
	assert.Equal(t, []string{"file", "new", "new/f", "site", "site/f"}, namesIn(t, top))
}

func TestExtractExclude(t *testing.T) {
	archive := tarball(t, "./p/a.log", "p/.git/x", "p/d/b.log", "p/d/c")
	for pattern, want := range map[string]string{
		"*.log": ".git .git/x d d/c", "**/*.log": ".git .git/x d d/c", "p/*.log": ".git .git/x d d/b.log d/c",
		".git": "a.log d d/b.log d/c", ".git/": "a.log d d/b.log d/c", "./p/.git/": "a.log d d/b.log d/c", "/p/.git/**": "a.log d d/b.log d/c",
		"[!pdc]*": "d d/c", "/d": ".git .git/x a.log d d/b.log d/c",
	} {
		out := testenv.Dir(t) + "/out"
		assert.Equal(t, outcome{}, contain(archive, "extract", "-exclude", "other", "-exclude", pattern, "-", out), pattern)
		assert.Equal(t, want, strings.Join(namesIn(t, out+"/p"), " "), pattern)
	}
	for _, pattern := range []string{"[", "", ".", "/", "../x", "*.{a,b}", "a/**/b", "**/a/b"} {
		got := contain(archive, "extract", "-exclude", pattern, "-", testenv.Dir(t)+"/out")
		assert.Equal(t, exitUsage, got.status, pattern)
	}
}

func TestExtractExcludeBeforeOrAfterStripping(t *testing.T) {
	for _, c := range []struct{ top, strip, pattern, want string }{
		{"p/", "1", "config/key", "config config/ok x x/config x/config/key"},
		{"p/", "1", "p/config/key", "config config/ok x x/config x/config/key"},
		{"p/", "1", "/config", "x x/config x/config/key"},
		{"./", "1", "config/key", "config config/ok x x/config x/config/key"},
		{"./p/", "2", "config/key", "config config/ok x x/config x/config/key"},
		{"p/", "1", "other/key", "config config/key config/ok x x/config x/config/key"},
	} {
		out, archive := testenv.Dir(t)+"/out", tarball(t, c.top+"config/key", c.top+"config/ok", c.top+"x/config/key")
		assert.Equal(t, outcome{}, contain(archive, "extract", "-strip", c.strip, "-exclude", c.pattern, "-", out), c)
		assert.Equal(t, c.want, strings.Join(namesIn(t, out), " "), c)
	}
}

func TestExtractReplacesNothingThatItStandsOn(t *testing.T) {
	top := testenv.Tree(t, "app/build/f", "app/work/", "app/other/f", "alias -> app")
	for _, name := range []string{"r.tar", "app/r.tar"} {
		require.NoError(t, os.WriteFile(top+"/"+name, []byte(tarball(t, "index.html", "css/a.css")), 0o644))
	}
	before := testenv.Snapshot(t, top)
	for _, c := range []struct{ cwd, source, dir, says string }{
		{"app", "../r.tar", ".", "working directory"},
		{"app/work", "../../r.tar", "..", "working directory"},
		{"app/work", "../../r.tar", top + "/alias/", "working directory"},
		{".", "app/build", "app", "the source"},
		{".", "app", "app", "the source"},
		{".", "alias/r.tar", "app", "the source"},
	} {
		t.Chdir(filepath.Join(top, c.cwd))
		got := contain("", "extract", "-replace", c.source, c.dir)
		assert.Equal(t, exitRefused, got.status, c)
		assert.Contains(t, got.err, c.says, c)
		assert.NotContains(t, contain("", "extract", c.source, c.dir).err, "-replace", c)
	}
	got := contain("", "extract", "-replace", "-strip", "1", "r.tar", "app/other")
	assert.Equal(t, exitRefused, got.status)
	assert.Contains(t, got.err, "see -strip or -exclude")
	assert.Equal(t, before, testenv.Snapshot(t, top))

	assert.Contains(t, contain("", "extract", "app/build", "app/other").err, "-replace replaces one")
	if runtime.GOOS == "linux" {
		assert.Equal(t, outcome{}, contain("", "extract", "-replace", "-no-sync", "-exact-modes", "app/build", "app/other"))
	}
}

func TestExtractCharset(t *testing.T) {
	top := testenv.Dir(t)
	for charset, names := range map[string][2]string{
		"cp437": {"caf\x82", "café"}, "WINDOWS-1251": {"\xe4\xe0", "да"}, "shift_jis": {"\x95\x5c", "表"}, "latin1": {"naïve", "naïve"},
	} {
		assert.Equal(t, outcome{}, contain(tarball(t, names[0]), "extract", "-charset", charset, "-", top+"/"+charset))
		assert.FileExists(t, top+"/"+charset+"/"+names[1])
	}
	for _, charset := range []string{"", "klingon", "UTF-7"} {
		got := contain(tarball(t, "f"), "extract", "-charset", charset, "-", top+"/out")
		assert.Equal(t, exitUsage, got.status)
		assert.Contains(t, got.err, "such as cp437")
	}
	assert.Contains(t, contain(tarball(t, "a\xff"), "extract", "-charset", "Shift_JIS", "-", top+"/out").err, "not in that character set")
	assert.NoDirExists(t, top+"/out")
}

func TestExtractSaysThatNamesAreNotUTF8(t *testing.T) {
	top := testenv.Dir(t)
	if runtime.GOOS != "linux" || os.WriteFile(top+"/\xe9", nil, 0o644) != nil {
		t.Skip("needs a file system that takes any bytes")
	}
	archive := tarball(t, "caf\xe9", "f", "th\xe9")
	warning := outcome{err: `contain: names that are not UTF-8 were stored as they are (2, such as "caf\xe9"); -charset converts them` + "\n"}
	assert.Equal(t, warning, contain(archive, "extract", "-", top+"/raw"))
	assert.Equal(t, warning, contain("", "extract", top+"/raw", top+"/copy"))
	assert.Equal(t, outcome{}, contain(archive, "extract", "-exclude", "[ct]*", "-", top+"/without"))
	assert.Equal(t, outcome{}, contain("", "extract", "-charset", "latin1", top+"/copy", top+"/converted"))
	assert.Equal(t, []string{"café", "f", "thé"}, namesIn(t, top+"/converted"))
}

func TestExtractDirectory(t *testing.T) {
	top := testenv.Tree(t, "secret", "src/d/f", "src/l -> d/f", "src/out -> ../secret", "alias -> src")
	assert.Contains(t, contain("", "extract", top+"/src", top+"/copy").err, "see -links or -skip")
	assert.Contains(t, contain("", "extract", "-links", top+"/src", top+"/copy").err, "path escapes")
	assert.NoDirExists(t, top+"/copy")
	assert.Equal(t, outcome{}, contain("", "extract", "-links", "-exclude", "out", top+"/alias", top+"/src/inside"))
	assert.Equal(t, []string{"d", "d/f", "l"}, namesIn(t, top+"/src/inside"))
}
