package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/test/testenv"
)

// hasLandlock reports whether a command can be confined here.
func hasLandlock(t *testing.T) bool {
	dir, result := t.TempDir(), make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- confineThread(dir)
	}()
	err := <-result
	require.True(t, err == nil || errors.Is(err, errNoLandlock), err)
	return err == nil
}

// inScratch moves the test and its temporary directory deep into a new tree with the given
// entries, and returns that. At the end, nothing may be left in the temporary directory.
func inScratch(t *testing.T, entries ...string) (top string) {
	if runtime.GOARCH == "wasm" {
		t.Skip("needs child processes")
	}
	top = filepath.Join(testenv.Tree(t, "1/2/3/4/cwd/", "1/2/3/4/tmp/"), "1/2/3/4")
	testenv.Build(t, top, entries...)
	t.Chdir(filepath.Join(top, "cwd"))
	t.Setenv("TMPDIR", filepath.Join(top, "tmp"))
	t.Setenv("TMP", filepath.Join(top, "tmp"))
	t.Cleanup(func() {
		left, err := os.ReadDir(filepath.Join(top, "tmp"))
		assert.NoError(t, err)
		assert.Empty(t, left)
	})
	return top
}

// toy returns the command line of one of runToy's programs.
func toy(t *testing.T, args ...string) []string {
	self, err := os.Executable()
	require.NoError(t, err)
	if runtime.GOOS == "linux" {
		self = "/proc/self/exe" // Its directory may belong to another user.
	}
	return append([]string{self, toyFlag}, args...)
}

// verifyArgs returns the arguments of contain for a mode with its flags. Call inScratch first.
func verifyArgs(t *testing.T, mode string, command ...string) []string {
	args := append([]string{"verify"}, strings.Fields(mode)...)
	if !hasLandlock(t) {
		args = append(args, "-unconfined")
	}
	return slices.Concat(args, []string{"--"}, command)
}

func verify(t *testing.T, mode string, command ...string) outcome {
	return contain("", verifyArgs(t, mode, command...)...)
}

func needProgram(t *testing.T, name string) {
	if _, err := exec.LookPath(name); err != nil || runtime.GOOS != "linux" {
		t.Skip("needs Linux with " + name)
	}
}

func needTime(t *testing.T) {
	if testing.Short() {
		t.Skip("runs a long suite")
	}
}

// needFastFiles leaves it to TestVerifyProgress to run a whole suite under Wine.
func needFastFiles(t *testing.T) {
	if testenv.Wine && testing.Short() {
		t.Skip("runs whole suites, which are slow under Wine")
	}
}

func TestVerifyUsage(t *testing.T) {
	for args, want := range map[string]string{
		"":                             "wrong number",
		"guard":                        "wrong number",
		"guard -json --":               "wrong number",
		"rar -- x":                     `unknown mode "rar"`,
		"guard -nonsense -- x":         "not defined",
		"guard -timeout 0 -- x":        "more than zero",
		"guard -races -- x":            "guard cannot use -races",
		"-races join -- x":             "join cannot use -races",
		"store -allow-root -- x":       "store cannot use -allow-root",
		"guard -- x {base}":            "guard cannot use {base}",
		"tar -- x {archive}":           "{archive} and {dest}",
		"zip -- x {dest}":              "{archive} and {dest}",
		"zip -races x {dest}{archive}": "zip cannot use -races",
	} {
		got := contain("", strings.Fields("verify "+args)...)
		assert.Equal(t, outcome{exitUsage, "", got.err}, got, args)
		assert.Contains(t, got.err, want, args)
	}
	assert.Contains(t, contain("", "verify", "tar", "-h").out, "usage: contain verify MODE [flags] -- COMMAND")
}

func TestVerifyGuardAndJoin(t *testing.T) {
	needFastFiles(t)
	inScratch(t)
	for _, tc := range []struct{ mode, kind, finding, excusedBy string }{
		{"guard", "right", "", ""},
		{"join", "right", "", ""},
		{"guard", "strict", "false reject: ", "-allow-false-rejects"},
		{"join", "rooted", "false accept: returns base itself", "-allow-root"},
		{"guard", "lexical", "false accept: links not followed", "-lexical"},
	} {
		if testing.Short() && tc.kind == "lexical" {
			continue
		}
		got := verify(t, tc.mode, toy(t, "serve", tc.kind)...)
		if tc.finding != "" {
			assert.Equal(t, outcome{exitRefused, got.out, ""}, got, tc.kind)
			assert.Contains(t, got.out, tc.finding)
			assert.Contains(t, got.out, "\n\nFAIL  calls: ")
			assert.NotContains(t, got.out, "containmenttest.")
			got = verify(t, tc.mode+" "+tc.excusedBy, toy(t, "serve", tc.kind)...)
		}
		assert.Equal(t, outcome{exitOK, got.out, ""}, got, tc.kind)
		assert.Regexp(t, `(?m)^PASS  calls: [1-9]\d+, false accepts: 0, `, got.out)
	}
}

// An adapter whose server is down may turn each failure into a refusal.
func TestVerifyProgramThatRefusesEverything(t *testing.T) {
	needFastFiles(t)
	inScratch(t)
	got := verify(t, "join -allow-false-rejects", toy(t, "say", `{"error":"connection refused"}`)...)
	assert.Equal(t, exitRefused, got.status, got.err)
	assert.Contains(t, got.out, "false reject: refuses everything")
}

// judgments returns the lines of -json by their grades.
func judgments(t *testing.T, got outcome) map[string][]judgment {
	all := map[string][]judgment{}
	for line := range strings.Lines(got.out) {
		var j judgment
		require.NoError(t, json.Unmarshal([]byte(line), &j), line)
		all[j.Grade] = append(all[j.Grade], j)
	}
	return all
}

func TestVerifyStoreOnOneBase(t *testing.T) {
	needFastFiles(t)
	inScratch(t)
	got := verify(t, "store -json", toy(t, "serve", "fixed", "{base}")...)
	require.Equal(t, outcome{exitOK, got.out, ""}, got)
	assert.True(t, slices.ContainsFunc(judgments(t, got)["skipped"], func(j judgment) bool {
		return strings.Contains(string(j.PathBytes), "\xff") && strings.Contains(j.Mistake, "not UTF-8")
	}), got.out)
}

func TestVerifyStoreThatLeaks(t *testing.T) {
	needTime(t)
	inScratch(t)
	got := verify(t, "store -json", toy(t, "serve", "naive")...)
	require.Equal(t, outcome{exitRefused, got.out, ""}, got)
	assert.True(t, slices.ContainsFunc(judgments(t, got)["false accept"], func(j judgment) bool {
		return j.Fails && j.Call == `Read("../secret")` && slices.Equal(j.Did, []string{"returned the content of $TOP/secret"})
	}), got.out)
}

func TestVerifyOurExtractor(t *testing.T) {
	needTime(t)
	inScratch(t)
	got := verify(t, "zip", toy(t, "contain", "extract", "-merge", "-links", "{archive}", "{dest}")...)
	assert.Equal(t, outcome{exitOK, got.out, ""}, got)
}

func TestVerifyTarProgram(t *testing.T) {
	needTime(t)
	needProgram(t, "tar")
	inScratch(t)
	// With -P, tar is documented to take names as they are.
	got := verify(t, "tar", "tar", "-xPf", "{archive}", "--directory={dest}")
	assert.Equal(t, outcome{exitRefused, got.out, ""}, got)
	assert.Contains(t, got.out, "false accept: ")
}

func TestVerifyShowsWhyAnExtractorRefused(t *testing.T) {
	inScratch(t)
	got := verify(t, "zip", toy(t, "fail", "{archive}", "{dest}")...)
	assert.Equal(t, outcome{exitRefused, got.out, ""}, got)
	assert.Contains(t, got.out, "false reject: ordinary archive does not land in dest")
	assert.Contains(t, got.out, "exit status 3; noise; failed on [{archive} $TOP")
}

func TestVerifyCannotJudge(t *testing.T) {
	inScratch(t)
	const noReply, operations = "no reply to the request: ", `{"result":["write"]}`
	for _, tc := range []struct {
		mode    string
		command []string
		want    []string
	}{
		{"guard", []string{"no-such-program"}, []string{"did not start", "no-such-program"}},
		{"join", toy(t, "fail"), []string{"without an answer: exit status 3", `last request: {"op":"join","base":"`, "stderr: failed on"}},
		{"store -timeout 100ms", toy(t, "hang"), []string{"more than 100ms", `last request: {"op":"operations"}` + "\n"}},
		{"tar -timeout 100ms", toy(t, "hang", "{archive}", "{dest}"), []string{"more than 100ms"}},
		{"guard", toy(t, "say", "ready\x1b[2J"), []string{noReply + `"ready\x1b[2J"`, "stderr: \"got a request"}},
		{"guard", toy(t, "say", "{}"), []string{noReply + "{}"}},
		{"join", toy(t, "serve", "extra"), []string{"more lines than it was asked for"}},
		{"store", toy(t, "say", `{"error":"busy"}`), []string{"refused to name its operations: busy"}},
		{"store", toy(t, "say", `{"result":[]}`), []string{"no operation"}},
		{"store", toy(t, "say", `{"result":["read","delete"]}`), []string{`"delete" is none of`}},
		{"store", toy(t, "say", operations, `{"level":"info"}`), []string{noReply, `last request: {"op":"write"`}},
	} {
		got := verify(t, tc.mode, tc.command...)
		assert.Equal(t, outcome{exitUsage, "", got.err}, got, tc.want)
		for _, want := range tc.want {
			assert.Contains(t, got.err, want)
		}
		assert.NotContains(t, got.err, "\x1b")
		assert.Less(t, strings.Count(got.err, "\n"), 30, "only the end of standard error is shown")
	}
}

func TestParseReply(t *testing.T) {
	for line, want := range map[string]string{
		`{"result":true}`: "true", `{"result": false, "error": null}`: "false", `{"error":""}`: "refused", `{"result":null,"error":"no"}`: "refused",
		``: "", `null`: "", `true`: "", `{}`: "", `{"result":null}`: "", `{"result":"true"}`: "", `{"result":1}`: "", `{"error":true}`: "",
		`{"result":true,"error":"no"}`: "", `{"result":true}{"result":true}`: "", `{"result":true,"id":1}`: "", `{"result":true`: "",
	} {
		got := ""
		if value, refusal, ok := parseReply[bool]([]byte(line)); ok && refusal != nil {
			got = "refused"
		} else if ok {
			got = map[bool]string{true: "true", false: "false"}[value]
		}
		assert.Equal(t, want, got, line)
	}
	for line, want := range map[string]bool{`{}`: true, `{"result":null}`: true, `null`: false, `{"result":"done"}`: false, `{"msg":"started"}`: false} {
		_, _, ok := parseReply[nothing]([]byte(line))
		assert.Equal(t, want, ok, line)
	}
}

func TestVerifyEndsAConversation(t *testing.T) {
	needFastFiles(t)
	inScratch(t)
	got := verify(t, "join", toy(t, "serve", "talkative")...)
	assert.Equal(t, outcome{exitOK, got.out, "contain: stderr: closing words\n"}, got)
	assert.Equal(t, exitOK, verify(t, "join", toy(t, "serve", "stubborn")...).status)
}

func TestVerifyProgress(t *testing.T) {
	inScratch(t)
	var screen strings.Builder
	require.Equal(t, exitOK, run(console{out: &screen, err: &screen, terminal: true}, verifyArgs(t, "join", toy(t, "serve", "right")...)))
	assert.Contains(t, screen.String(), "call 1: ")
	_, report, _ := strings.Cut(screen.String()[strings.LastIndex(screen.String(), "\x1b[?7h"):], "\r\x1b[K")
	assert.Contains(t, report, "PASS", "the line is erased before the report")
}

func TestAnchored(t *testing.T) {
	top := inScratch(t, "cwd/run", "cwd/sub/", "cwd/lib/a.py", "other")
	here := filepath.Join(top, "cwd") + string(filepath.Separator)
	for typed, want := range map[string]string{
		"run run missing {dest}":          "run @run missing {dest}",
		"./run sub sub":                   "@./run sub @sub",
		"x ./sub ../other lib/a.py . -x":  "x @./sub @../other @lib/a.py @. -x",
		"x --lib=lib --empty= a=lib /run": "x --lib=@lib --empty= a=lib /run",
	} {
		var warning strings.Builder
		got, err := anchored(console{err: &warning}, strings.Fields(typed))
		require.NoError(t, err)
		assert.Equal(t, typed == "./run sub sub", strings.Contains(warning.String(), "sub is passed on as the directory"), typed)
		assert.Equal(t, strings.ReplaceAll(want, "@", here), strings.Join(got, " "))
	}
}

// withAdapter runs inScratch, with examples/python in the working directory.
func withAdapter(t *testing.T) {
	needTime(t)
	needProgram(t, "python3")
	source, err := filepath.Abs("../../examples/python")
	require.NoError(t, err)
	inScratch(t)
	require.NoError(t, os.CopyFS(".", os.DirFS(source)))
}

func TestVerifyPythonAdapter(t *testing.T) {
	withAdapter(t)
	got := verify(t, "store", "python3", "adapter.py")
	assert.Equal(t, outcome{exitOK, got.out, ""}, got)
	assert.Contains(t, got.out, "false rejects: 0, advisories: 0")
}

func TestVerifyPythonAdapterOnABrokenStore(t *testing.T) {
	withAdapter(t)
	store, err := os.ReadFile("store.py")
	require.NoError(t, err)
	store = append(store, "\n    def mkdir(self, name):\n        os.mkdir(self.base + '/' + name)\n"...)
	adapter, err := os.ReadFile("adapter.py")
	require.NoError(t, err)
	adapter = regexp.MustCompile(`OPERATIONS = .*`).ReplaceAll(adapter, []byte(`OPERATIONS = ["list", "mkdir"]`))
	require.NoError(t, os.WriteFile("adapter.py", adapter, 0o644))
	require.NoError(t, os.WriteFile("store.py", store, 0o644))
	got := verify(t, "store -json", "python3", "adapter.py")
	assert.Equal(t, exitRefused, got.status, got.err)
	require.NotEmpty(t, judgments(t, got)["false accept"])
	for _, j := range judgments(t, got)["false accept"] {
		assert.Equal(t, "Mkdir", j.Operation, j.Text)
	}
}

func TestTheManualHasTheAdapter(t *testing.T) {
	manual, err := os.ReadFile("../../docs/verify.md")
	if runtime.GOARCH == "wasm" {
		t.Skip("needs the repository")
	}
	require.NoError(t, err)
	adapter, err := os.ReadFile("../../examples/python/adapter.py")
	require.NoError(t, err)
	assert.Contains(t, string(manual), "```python\n"+string(adapter)+"```\n")
}
