package jail_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/jail"
)

func needGit(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil || runtime.GOOS == "windows" {
		t.Skip("needs git, and Unix's names")
	}
}

// git runs Git in dir, without the user's settings.
func git(t *testing.T, dir, input string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin, cmd.Env = dir, strings.NewReader(input), list("GIT_CONFIG_NOSYSTEM=1", "HOME="+dir)
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != 1 { // That is check-ignore's answer if nothing is ignored.
		require.NoError(t, err)
	}
	return string(out)
}

func pick(r *rand.Rand, from []string, most int, separator string) string {
	parts := make([]string, 1+r.IntN(most))
	for i := range parts {
		parts[i] = from[r.IntN(len(from))]
	}
	return strings.Join(parts, separator)
}

// randomLine returns a line whose names are made of pieces.
func randomLine(r *rand.Rand, pieces []string) string {
	parts := make([]string, 1+r.IntN(5)/2)
	for i := range parts {
		// Versions of Git differ on "a**/b", so two stars only stand alone.
		if parts[i] = strings.ReplaceAll(pick(r, pieces, 1+r.IntN(3), ""), "**", "*?"); r.IntN(7) == 0 {
			parts[i] = pick(r, list("**", "**", "***"), 1, "")
		}
	}
	return pick(r, list("", "", "", "/", "!", "!", "!/"), 1, "") + strings.Join(parts, "/") + pick(r, list("", "", "", "/", "/", " ", "\r"), 1, "")
}

// Git and the jail judge one tree of files, directories and links by generated lists. They
// must agree on each entry and on its line. Only where letter case or a final dot is in play
// may the jail deny more, and then it denies all that Git does with either core.ignoreCase.
func TestIgnoreFileAgreesWithGit(t *testing.T) {
	needGit(t)
	lists := 50
	if testing.Short() {
		lists = 12
	}
	r := rand.New(rand.NewPCG(28, 1))
	plainPieces := list("a", "a", "a", "a", "b", "b", "b", "*", "*", "*", "*", "?", "?", ".", "é", "[ab]", "[!a]", "[^b]", "[a-c]", "[b-a]", "[]a]", "[a-]", "[a/]", "[é]",
		"[[:alpha:]]", "[![:digit:]]", "[[:punct:]1]", "[[:a]", "[[:no:]]", `[\]-b]`, "[", "]", `\*`, `\a`, `\`, `\ `, " ", "!", "#", "$a", "~", "{a,b}", "1")
	mixedPieces := append(list("A", "B", "C", "c", "[A-C]", "[Cc]", "[!a-z]", "[!A-Z]", "[[:upper:]]", "[![:lower:]]"), plainPieces[:14]...)
	dirs := list("a", "a", "a", "b", "b", "ab", "é", "C")
	names := append(list("ba", "aa", "a.b", ".a", "1", "a1", "aé", "]", "!a", "#", "*", `\`, "a b", "$a", "~", "{a,b}", "aC", "a.", "a "), dirs...)
	b := testJail{t: t, top: tree(t)}
	for range 200 {
		path := b.host("proj/" + strings.Repeat(pick(r, dirs, 3, "/")+"/", min(1, r.IntN(6))))
		_ = os.MkdirAll(path, 0o755) // A file may be in the way.
		switch path += "/" + pick(r, names, 1, ""); r.IntN(8) {
		case 0, 1:
			_ = os.Mkdir(path, 0o755)
		case 2:
			_ = os.Symlink(".", path)
		default:
			_ = os.WriteFile(path, nil, 0o644)
		}
	}
	paths := jailed(t, b.top, jail.Config{}).walked("./")[1:]
	git(t, b.top, "", "init", "-q", "--bare", "repository")
	ignoredBy := func(ignoreCase string) map[string]string {
		out := git(t, b.host("proj"), strings.Join(paths, "\x00"), "--git-dir=../repository", "--work-tree=.", "-c", "core.ignoreCase="+ignoreCase,
			"-c", "core.excludesFile="+b.host("ignore"), "check-ignore", "--no-index", "--stdin", "-z", "-v")
		lines := map[string]string{}
		for f := strings.Split(out, "\x00"); len(f) > 4; f = f[4:] { // The file, the line, its pattern and the path.
			if f[2][0] != '!' {
				lines[f[3]] = f[1]
			}
		}
		return lines
	}

	verdicts := map[bool]int{}
	for i := range lists {
		isMixed, pieces := i%4 == 0, plainPieces
		if isMixed {
			pieces = mixedPieces
		}
		lines := make([]string, 2+r.IntN(12))
		for k := range lines {
			lines[k] = randomLine(r, pieces)
		}
		save(t, b.host("ignore"), lines...)
		ignored, alsoIgnored := ignoredBy("true"), map[string]string{}
		if isMixed {
			alsoIgnored = ignoredBy("false")
		}
		j := jailed(t, b.top, jail.Config{IgnoreFiles: list("../ignore")})
		walked := j.walked("./")
		for _, path := range paths {
			_, err := j.Lstat(path)
			denied := errors.Is(err, jail.ErrDenied)
			verdicts[denied]++
			agrees := denied || ignored[path] == "" && alsoIgnored[path] == ""
			if !isMixed && !strings.Contains(path, "C") && !strings.Contains(path+"/", "a./") && !strings.Contains(path+"/", " /") {
				agrees = agrees && (!denied || strings.Contains(err.Error(), "line "+ignored[path]+" of"))
			}
			if !agrees || !denied && err != nil || denied == slices.Contains(walked, path) {
				t.Fatalf("%q by %q: Git gives line %q, Lstat gives %v, and WalkDir gives %q", path, lines, ignored[path], err, walked)
			}
		}
		require.NoError(t, j.Close())
	}
	t.Logf("%d lists denied %d paths and allowed %d", lists, verdicts[true], verdicts[false])
	assert.Greater(t, min(verdicts[true], verdicts[false]), lists*len(paths)/6)
}

// No series of requests may show, change or make what Git ignores.
func TestRandomRequestsForIgnoredPaths(t *testing.T) {
	needGit(t)
	seeds, rounds := uint64(4), 600
	if testing.Short() {
		seeds, rounds = 1, 200
	}
	moved := 0
	for seed := range seeds {
		r := rand.New(rand.NewPCG(seed, 28))
		top := tree(t, "proj/a/key", "proj/a/b/key", "proj/s/a/key", "proj/s/b/x", "proj/x/key", "proj/y/out/x", "proj/x/out", "proj/l -> x", "proj/y/l -> ../a")
		b := ignoring(t, top, jail.Config{}, "key", "!/x/key", "!s/b/**/key", "out/", "s/*/x", "new", "!new/")
		git(t, b.host("proj"), "", "init", "-q")
		secrets := func() (found []string) {
			for path := range strings.FieldsSeq(git(t, b.host("proj"), "", "ls-files", "--others", "--ignored", "--exclude-standard")) {
				data, _ := os.ReadFile(b.host("proj/" + path))
				found = append(found, string(data))
			}
			return found
		}
		want := secrets()
		require.Len(t, want, 5)
		random := func() string { return pick(r, list("a", "b", "s", "x", "y", "l", "new", "key", "out"), 3, "/") }
		for round := range rounds {
			if b.Rename(random(), random()) == nil {
				moved++
			}
			_ = writeOps[5+r.IntN(2)].do(b.Jail, random())
			if r.IntN(40) == 0 {
				_ = b.RemoveAll(random())
			}
			data, err := b.ReadFile(random())
			require.False(t, err == nil && slices.Contains(want, string(data)), "seed %d: %s", seed, data)
			if round%200 == 199 {
				require.ElementsMatch(t, want, secrets(), "seed %d", seed)
			}
		}
	}
	assert.Greater(t, moved, int(seeds))
}
