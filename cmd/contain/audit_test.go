package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/test/testenv"
)

// auditJSON returns the findings of an audit, and checks its exit status.
func auditJSON(t *testing.T, args ...string) []finding {
	t.Helper()
	got := contain("", append([]string{"audit", "-json"}, args...)...)
	require.Empty(t, got.err)
	var all []finding
	for line := range strings.Lines(got.out) {
		var f finding
		require.NoError(t, json.Unmarshal([]byte(line), &f), line)
		require.NotEmpty(t, f.Reason)
		all = append(all, f)
	}
	require.Equal(t, min(len(all), exitRefused), got.status)
	return all
}

func auditKinds(t *testing.T, args ...string) []string {
	t.Helper()
	var lines []string
	for _, f := range auditJSON(t, args...) {
		lines = append(lines, f.Kind+" "+f.Path)
	}
	return lines
}

func TestAuditLinks(t *testing.T) {
	top := testenv.Tree(t, "store/a/f", "out/secret", "out/broken -> nowhere", "alias -> store",
		"store/in -> a/f", "store/dir -> a", "store/abs -> $TOP/store/a", "store/round -> ../store/a", "store/self -> .",
		"store/esc -> ../out", "store/a/abs-esc -> $TOP/out/secret", "store/chain -> esc/secret", "store/new-out -> ../out/new",
		"store/loop -> loop", "store/a/gone -> new", "store/through-file -> a/f/x")
	require.FileExists(t, filepath.Join(top, "store/chain"))
	before := testenv.Snapshot(t, top)
	testenv.NoLeaks(t)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		for _, dir := range []string{"store", "alias", "store/"} {
			assert.ElementsMatch(t, []string{
				"escapes esc", "escapes a/abs-esc", "escapes chain", "escapes new-out",
				"loop loop", "dangling a/gone", "dangling through-file",
			}, auditKinds(t, top+"/"+dir))
		}
	})
	got := contain("", "audit", filepath.Join(top, "store"))
	assert.Equal(t, exitRefused, got.status)
	assert.Contains(t, got.out, "escapes     esc -> "+filepath.FromSlash("../out")+": path escapes the root\n")
	assert.Equal(t, before, testenv.Snapshot(t, top))
}

func TestAuditMagicLink(t *testing.T) {
	assert.Equal(t, "escapes", linkKind(fault.Wrap(sys.ErrMagicLink, syscall.ELOOP)))
}

func TestAuditRules(t *testing.T) {
	dir := testenv.Tree(t, "fine.txt", ".hidden/fine", "a b/c..d")
	assert.Equal(t, outcome{status: exitOK}, contain("", "audit", dir))
	for rules, want := range map[string][]string{
		"-rule portable":                        nil,
		"-rule identifier":                      {"invalid .hidden", "invalid a b", "invalid a b/c..d"},
		"-rule plain":                           {"invalid .hidden", "invalid a b"},
		"-rule plain-or-hidden":                 {"invalid a b"},
		"-rule PlainOrHidden,portable":          {"invalid a b"},
		"-rule plain-or-hidden -rule=portable ": {"invalid a b"},
	} {
		assert.ElementsMatch(t, want, auditKinds(t, append(strings.Fields(rules), dir)...), rules)
	}
	assert.Contains(t, contain("", "audit", "-rule", "plain", dir).out, "invalid     a b: invalid name: breaks rule Plain: contains ' '")
}

func TestAuditUsage(t *testing.T) {
	dir := testenv.Tree(t, "f")
	for want, args := range map[string][]string{
		ruleList:           {"-rule", "strict\x1b[2J", dir},
		"unusable root":    {filepath.Join(dir, "missing")},
		"f: unusable root": {filepath.Join(dir, "f")},
		"wrong number":     {dir, dir},
	} {
		got := contain("", append([]string{"audit"}, args...)...)
		assert.Equal(t, exitUsage, got.status, want)
		assert.Contains(t, got.err, want)
		assert.NotContains(t, got.err, "\x1b")
		assert.Empty(t, got.out)
	}
}

func TestAuditGoesOnPastUnreadable(t *testing.T) {
	testenv.NeedPermissions(t)
	dir := testenv.Tree(t, "a/gone -> x", "locked/f", "list-only/f", "search-only/f", "z/gone -> x", "behind -> locked/f", "fine -> search-only/f")
	testenv.Chmod(t, filepath.Join(dir, "locked"), 0)
	testenv.Chmod(t, filepath.Join(dir, "list-only"), 0o444)
	testenv.Chmod(t, filepath.Join(dir, "search-only"), 0o111)
	got := auditKinds(t, dir)
	assert.Len(t, slices.Compact(slices.Clone(got)), len(got), "each is listed once")
	assert.Subset(t, got, []string{"dangling a/gone", "dangling z/gone", "unreadable locked", "unreadable list-only", "unreadable search-only", "unreadable behind"})
	assert.NotContains(t, got, "dangling fine")
	assert.NotContains(t, contain("", "audit", dir).out, dir)
}

func TestAuditPrintsNoRawName(t *testing.T) {
	testenv.NeedUnix(t)
	for _, name := range []string{"a\x1b[2J", "line\nescapes", "rtl\u202e", "c1\u009b", "bytes\xff"} {
		t.Run(fmt.Sprintf("%x", name), func(t *testing.T) {
			dir := testenv.Dir(t)
			err := fixture.Build(dir, name+" -> "+name+"-target")
			if entries, _ := os.ReadDir(dir); err != nil || entries[0].Name() != name || runtime.GOOS == "js" && strings.Contains(name, "\xff") {
				t.Skip("needs a file system that takes this name")
			}
			for _, format := range []string{"-json=false", "-json"} {
				var out, progress strings.Builder
				require.Equal(t, exitRefused, run(console{out: &out, err: &progress, terminal: true}, []string{"audit", format, "-rule", "plain", dir}))
				assert.Equal(t, 2, strings.Count(out.String(), "\n"))
				assert.False(t, strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }))
				assert.NotContains(t, out.String()+progress.String(), name)
			}
			f := auditJSON(t, dir)[0]
			if strings.Contains(name, "\xff") {
				f.Path, f.Target = string(f.PathBytes), string(f.TargetBytes)
			}
			assert.Equal(t, []string{name, name + "-target"}, []string{f.Path, f.Target})
		})
	}
}

func TestAuditProgress(t *testing.T) {
	dir := testenv.Tree(t, "dir/a b")
	var screen strings.Builder
	require.Equal(t, exitRefused, run(console{out: &screen, err: &screen, terminal: true}, []string{"audit", "-rule", "plain", dir}))
	assert.Contains(t, screen.String(), "entries: 1, findings: 0, at dir")
	assert.Contains(t, screen.String(), "\r\x1b[Kinvalid ", "the line is erased before a finding")
	assert.True(t, strings.HasSuffix(screen.String(), "entries: 2, findings: 1\n"), screen.String())
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

func TestAuditStopsWhenOutputFails(t *testing.T) {
	dir := testenv.Tree(t, "d/a b", "d/c d")
	testenv.NoLeaks(t)
	var stderr strings.Builder
	writes := 0
	out := writerFunc(func([]byte) (int, error) {
		writes++
		return 0, io.ErrClosedPipe
	})
	assert.Equal(t, exitUsage, run(console{out: out, err: &stderr}, []string{"audit", "-rule", "plain", dir}))
	assert.Equal(t, 1, writes)
	assert.Contains(t, stderr.String(), io.ErrClosedPipe.Error())
}

func TestAuditBeyondPathMax(t *testing.T) {
	if runtime.GOOS != "linux" || testenv.FoldsCase(t) {
		t.Skip("needs a file system that takes a tree of any depth")
	}
	dir, long := testenv.Dir(t), strings.Repeat("d", 199)
	levels := pathtext.MaxLen/200 + 1
	at, err := os.OpenRoot(dir)
	require.NoError(t, err)
	for level := range levels + 2 {
		if level == 30 {
			require.NoError(t, at.Symlink(filepath.Dir(dir), "esc"))
		}
		require.NoError(t, at.Mkdir(long, 0o755))
		next, err := at.OpenRoot(long)
		require.NoError(t, err)
		require.NoError(t, at.Close())
		at = next
	}
	require.NoError(t, at.Close())

	got := auditKinds(t, dir)
	require.Len(t, got, 2)
	assert.Contains(t, got, "unreadable "+strings.Repeat(long+"/", levels-2)+long)
	// The portable back end walks by path, and cannot judge a link so far down.
	link := strings.Repeat(long+"/", 30) + "esc"
	assert.Subset(t, []string{"escapes " + link, "unreadable " + link, "unreadable " + strings.Repeat(long+"/", levels-2) + long}, got)
}

// auditWhile audits dir by the rule plain, and calls change once the first finding is printed.
func auditWhile(t *testing.T, dir string, change func()) (printed string) {
	var stderr strings.Builder
	out := writerFunc(func(line []byte) (int, error) {
		if printed == "" {
			change()
		}
		printed += string(line)
		return len(line), nil
	})
	require.Equal(t, exitRefused, run(console{out: out, err: &stderr}, []string{"audit", "-rule", "plain", dir}), stderr.String())
	return printed
}

func TestAuditIgnoresWhatIsRemovedMeanwhile(t *testing.T) {
	dir := testenv.Tree(t, "a b", "dir/c d", "link -> nowhere")
	require.Equal(t, 3, strings.Count(auditWhile(t, dir, func() {}), "\n"))
	printed := auditWhile(t, dir, func() {
		require.NoError(t, os.RemoveAll(filepath.Join(dir, "dir")))
		require.NoError(t, os.Remove(filepath.Join(dir, "link")))
	})
	assert.Equal(t, 1, strings.Count(printed, "\n"), printed)
}

func TestAuditEntersNoLinkSwappedIn(t *testing.T) {
	top := testenv.Tree(t, "store/a b", "store/dir/", "out/secret name")
	printed := auditWhile(t, filepath.Join(top, "store"), func() {
		require.NoError(t, os.Remove(filepath.Join(top, "store/dir")))
		testenv.Build(t, top, "store/dir -> ../out")
		require.FileExists(t, filepath.Join(top, "store/dir/secret name"))
	})
	assert.Contains(t, printed, "unreadable  dir: ")
	assert.NotContains(t, printed, "secret")
}
