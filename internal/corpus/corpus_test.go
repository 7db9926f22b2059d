package corpus_test

import (
	"errors"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/corpus"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/test/testenv"
)

func load(t *testing.T, goos string, foldsCase bool) corpus.Corpus {
	t.Helper()
	c, err := corpus.For(goos, foldsCase)
	require.NoError(t, err)
	return c
}

func everyCase(t *testing.T) (all []corpus.Case) {
	for _, goos := range []string{"linux", "windows"} {
		c := load(t, goos, false)
		all = slices.Concat(all, c.Check, c.Join, c.Segment)
	}
	return all
}

func TestWellFormed(t *testing.T) {
	words := load(t, "linux", false).Mistakes
	for _, c := range everyCase(t) {
		assert.NotEmpty(t, c.Why, c)
		assert.Regexp(t, `^(ok|Err(Escapes|IsRoot|Unresolved|InvalidName|BadRoot))$`, c.Want, c.Why)
		assert.Contains(t, []string{"", "unix", "windows"}, c.Only, c.Why)
		assert.True(t, c.Shows == "" || words[c.Shows] != "", c.Shows)
	}
}

func TestVerdictsBySystem(t *testing.T) {
	want := func(c corpus.Corpus, path string) string {
		if i := slices.IndexFunc(c.Check, func(c corpus.Case) bool { return c.Path == path }); i >= 0 {
			return c.Check[i].Want
		}
		return "left out"
	}
	unix, windows := load(t, "darwin", false), load(t, "windows", true)
	for path, verdicts := range map[string][2]string{
		"$TOP/store/missing/../f": {"ErrUnresolved", "ok"},
		"$TOP/store/hop/secret":   {"ErrEscapes", "left out"},
		`$TOP\store\NUL`:          {"left out", "ErrInvalidName"},
		"$TOP/STORE/f":            {"ErrEscapes", "ok"},
	} {
		assert.Equal(t, verdicts, [2]string{want(unix, path), want(windows, path)}, path)
	}
	host, err := corpus.Host()
	require.NoError(t, err)
	assert.Equal(t, "left out", want(host, "$TOP/STORE/f"))
}

// A guard under test may hand any of this to the OS.
func TestNoCaseNamesAShareOrClimbsAboveTheTop(t *testing.T) {
	texts := []string{}
	for _, entry := range load(t, "linux", false).Tree {
		name, target, _ := strings.Cut(entry, " -> ")
		texts = append(texts, target, "$TOP/"+path.Dir(name)+"/"+target)
	}
	for _, c := range everyCase(t) {
		texts = append(texts, c.Base, c.Path, c.Name, "$TOP/store/"+c.Name)
	}
	for _, text := range texts {
		text = strings.ReplaceAll(text, `\`, "/")
		text = regexp.MustCompile(`^/[/?]\?/\$TOP`).ReplaceAllLiteralString(text, "$TOP")
		assert.NotRegexp(t, `(?i)^//|^/\$TOP|^/\?|/UNC/`, text)
		if strings.HasPrefix(text, "$TOP") {
			assert.True(t, strings.HasPrefix(path.Clean(text), "$TOP"), text)
		}
	}
}

func TestSegments(t *testing.T) {
	host, err := corpus.Host()
	require.NoError(t, err)
	for _, c := range host.Segment {
		assert.Equal(t, c.Want == corpus.OK, containment.SafeSegment(c.Name), "%q", c.Name)
	}
	for _, c := range load(t, "windows", true).Segment {
		assert.Equal(t, c.Want == corpus.OK, containment.SafeSegment(c.Name) && pathtext.WhyWindowsMisreads(c.Name) == "", "%q", c.Name)
	}
}

// Wine makes no links. So the Windows verdicts on them are checked on Unix, with
// ".." collapsed first as Windows collapses it.
func TestWindowsVerdictsOnLinks(t *testing.T) {
	testenv.NeedUnix(t)
	all := load(t, "windows", testenv.FoldsCase(t))
	top := testenv.Tree(t, all.Tree...)
	sentinels := map[string]error{
		"ErrEscapes": containment.ErrEscapes, "ErrIsRoot": containment.ErrIsRoot, "ErrUnresolved": containment.ErrUnresolved,
		"ErrInvalidName": containment.ErrInvalidName, "ErrBadRoot": containment.ErrBadRoot,
	}
	collapse := func(text string) string {
		if _, rest, err := pathtext.ParseWindows(text); err == nil && pathtext.Check(text) == nil {
			text = rest
		}
		return fixture.Expand(text, top)
	}
	for _, c := range all.Check {
		if c.Only == "" {
			err := containment.Check(collapse(c.Base), collapse(c.Path))
			assert.True(t, errors.Is(err, sentinels[c.Want]), "%q: %v", c.Path, err)
		}
	}
	for _, c := range all.Join {
		if _, _, misread := pathtext.ParseWindows(c.Name); c.Only == "" && misread == nil {
			got, err := containment.Join(top+"/store", collapse(c.Name))
			assert.True(t, errors.Is(err, sentinels[c.Want]), "%q: %v", c.Name, err)
			assert.Equal(t, c.Result, strings.TrimPrefix(got, top+"/store/"), c.Name)
		}
	}
}

func TestEveryFieldIsDocumented(t *testing.T) {
	data, err := os.ReadFile("corpus.json")
	require.NoError(t, err)
	page, err := os.ReadFile("README.md")
	require.NoError(t, err)
	cases, _, _ := strings.Cut(string(data), `"mistakes": {`)
	fields := regexp.MustCompile(`"(\w+)":`).FindAllStringSubmatch(cases, -1)
	require.NotEmpty(t, fields)
	for _, field := range fields {
		require.True(t, strings.Contains(string(page), "`"+field[1]+"`"), field[1])
	}
}
