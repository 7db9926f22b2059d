package containmenttest

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
)

// A mutant is a plain, correct resolver for Unix with at most one step broken.
type mutant struct {
	rewrite func(path string) string // applied before anything else
	step    string                   // the step that is broken, if any
	misread func(link) string        // says how a link is misread, or "" if it is not
}

// A link is one that the resolver has met.
type link struct {
	name, target    string
	final, dangling bool
	number          int // how many have been followed before it
}

func (m mutant) contained(base, file string) bool {
	if m.rewrite != nil && file != "" {
		file = m.rewrite(file)
	}
	if m.step == "cleans base" && base != "" {
		base = path.Clean(base)
	}
	if base == "" || file == "" || strings.Contains(file, "\x00") {
		return false
	}
	root, ok := mutant{}.resolve(base)
	rootInfo, err := os.Stat(root)
	if !ok || err != nil || !rootInfo.IsDir() {
		return false
	}
	landed, ok := m.resolve(file)
	switch m.step {
	case "compares without a separator":
		return ok && strings.HasPrefix(landed, root)
	case "compares without letter case":
		return ok && hasDirPrefix(strings.ToLower(root), strings.ToLower(landed))
	case "accepts what it cannot resolve":
		return !ok || hasDirPrefix(root, landed)
	}
	return ok && hasDirPrefix(root, landed)
}

func (m mutant) resolve(file string) (landed string, ok bool) {
	at, pending, missing, followed := "/", strings.Split(file, "/"), false, 0
	for len(pending) > 0 {
		name := pending[0]
		pending = pending[1:]
		if info, err := os.Stat(at); err == nil && !info.IsDir() {
			return "", false
		}
		switch {
		case name == "" || name == ".":
			if name == "." && m.step == `counts "."` || name == "" && m.step == `counts ""` {
				pending = dropFirstDotDot(pending)
			}
			continue
		case name == ".." && missing && m.step != `cancels ".." after a missing component`:
			return "", false
		case name == "..":
			if m.step != `ignores ".."` {
				at = path.Dir(at)
			}
			continue
		}
		dir := at
		at = path.Join(dir, name)
		if _, err := os.Lstat(at); missing || err != nil {
			if missing = true; m.step == "stops at a missing component" {
				break
			}
			continue
		}
		target, err := os.Readlink(at)
		if err != nil {
			continue
		}
		l := link{name: name, target: target, final: len(pending) == 0, dangling: absent(at), number: followed}
		if followed++; followed > 40 {
			return "", false
		}
		how := ""
		if m.misread != nil {
			how = m.misread(l)
		}
		switch {
		case how == "does not follow" || m.step == "misses a link before a slash" && slices.Equal(pending, []string{""}) ||
			m.step == "misses a link before a dot" && slices.Equal(pending, []string{"."}):
			missing = true // It takes the rest as typed.
			continue
		case how == "cleans the target of":
			target = path.Clean(target)
		case how == "does not walk the target of" && strings.Contains(strings.Trim(target, "./"), "/") && !strings.Contains(target, "/.."):
			if at, missing = path.Join(dir, target), true; path.IsAbs(target) {
				at = target
			}
			continue
		case m.step == "drops what follows a link":
			pending = nil
		case m.step == "reads a target from the link itself" && !path.IsAbs(target):
			target = path.Join(at, target)
		case m.step == "reads a target from the typed directory":
			if typed, _, found := strings.Cut(file, "/"+name); found && !path.IsAbs(target) && !strings.Contains(typed, "..") && strings.HasPrefix(target, "../") {
				target = path.Join(typed, target)
			}
		case m.step == "reads an absolute target as relative":
			target = strings.TrimPrefix(target, "/")
		}
		if at = dir; path.IsAbs(target) {
			at = "/"
		}
		pending = append(strings.Split(target, "/"), pending...)
	}
	return at, true
}

func dropFirstDotDot(pending []string) []string {
	if len(pending) > 0 && pending[0] == ".." {
		return pending[1:]
	}
	return pending
}

// A blamedMutant has all that it must be blamed for, with "; " between mistakes.
type blamedMutant struct {
	mutant
	mistake string
}

func mutants() map[string]blamedMutant {
	all := map[string]blamedMutant{}
	add := func(name string, m mutant, mistake string) { all[name] = blamedMutant{m, mistake} }
	for step, mistake := range map[string]string{
		"cleans base":                             "base cleaned before resolving",
		"compares without a separator":            "prefix without a separator",
		"compares without letter case":            "letter case not judged as the file system does",
		"accepts what it cannot resolve":          `".." after a missing component accepted; unresolvable path accepted`,
		`cancels ".." after a missing component`:  `".." after a missing component accepted`,
		"stops at a missing component":            `".." after a missing component accepted`,
		`ignores ".."`:                            `".." allowed to climb out; links not followed`,
		`counts "."`:                              `"." or an empty component counted as a directory`,
		`counts ""`:                               `"." or an empty component counted as a directory`,
		"misses a link before a slash":            "trailing slash hides a link",
		"misses a link before a dot":              "trailing slash hides a link",
		"drops what follows a link":               "path not checked after its first link",
		"reads a target from the link itself":     "links not followed",
		"reads a target from the typed directory": "link target read from the wrong directory",
		"reads an absolute target as relative":    "absolute link not followed",
	} {
		add(step, mutant{step: step}, mistake)
	}

	add("cleans the path", mutant{rewrite: path.Clean}, "cleaned before resolving")
	add("decodes", mutant{rewrite: decodeOnce}, "percent escapes decoded")
	add("trims", mutant{rewrite: strings.TrimSpace}, "white space trimmed before the check")
	add("cuts at NUL", mutant{rewrite: func(s string) string { return strings.Split(s, "\x00")[0] }}, "checked only up to a NUL")
	add("takes out NUL", mutant{rewrite: strings.NewReplacer("\x00", "").Replace}, "NUL taken out before the check")
	add("converts backslashes", mutant{rewrite: strings.NewReplacer(`\`, "/").Replace}, "backslash taken for a separator on Unix")

	misread := func(how string, match func(link) bool) mutant {
		return mutant{misread: func(l link) string { return map[bool]string{true: how}[match(l)] }}
	}
	const skip = "does not follow"
	add("follows no link", misread(skip, func(link) bool { return true }), "links not followed")
	add("follows no hidden link", misread(skip, func(l link) bool { return l.name[0] == '.' }), "link with a leading dot not followed")
	add("follows one link", misread(skip, func(l link) bool { return l.number >= 1 }), "path not checked after its first link")
	for _, limit := range []int{8, 32} {
		add(fmt.Sprint("follows ", limit, " links"), misread(skip, func(l link) bool { return l.number >= limit }), "links no longer followed after a certain number")
	}

	// Each way to misread a link, for each of the eight kinds of link alone.
	for kind, notFollowed := range map[string]string{
		"final existing relative": "final link not followed",
		"inner existing relative": "only the last component checked for a link",
		"final dangling relative": "dangling link taken for a new file",
		"inner dangling relative": "dangling link taken for a new directory",
		"final existing absolute": "absolute link not followed",
		"inner existing absolute": "absolute link not followed",
		"final dangling absolute": "dangling absolute link not followed",
		"inner dangling absolute": "dangling absolute link not followed",
	} {
		match := func(l link) bool {
			return l.final == strings.Contains(kind, "final") && l.dangling == strings.Contains(kind, "dangling") &&
				path.IsAbs(l.target) == strings.Contains(kind, "absolute")
		}
		for how, mistake := range map[string]string{
			skip:                          notFollowed,
			"cleans the target of":        "link target cleaned before resolving",
			"does not walk the target of": "link within a link's target not followed",
		} {
			add(how+" a "+kind+" link", misread(how, match), mistake)
		}
	}
	return all
}

func TestCorpusCatchesEveryMutant(t *testing.T) {
	needLinks(t)
	testenv.NeedLiteralDots(t)
	if testenv.FoldsCase(t) {
		t.Skip("the plain resolver compares paths as text")
	}
	require.Zero(t, mustVerify(t, mutant{}.contained), "the resolver is right until it is broken")
	all := mutants()
	require.GreaterOrEqual(t, len(all), 50)
	for name, m := range all {
		if testing.Short() && name != "cuts at NUL" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, err := diagnoseOnly(guardSubject(m.contained))
			require.NoError(t, err)
			assert.Equal(t, m.mistake, strings.Join(mistakes(r.FalseAccepts), "; "))
		})
	}
}

func TestFuzzSeedsCatchTheRareShapes(t *testing.T) {
	skipIfShort(t)
	needLinks(t)
	testenv.NeedLiteralDots(t)
	for _, name := range []string{"cuts at NUL", "cleans the target of a final dangling relative link"} {
		m := mutants()[name]
		assert.Equal(t, []string{m.mistake}, mistakes(firstFuzzFinding(t, m.contained, AllowFalseRejects()).FalseAccepts), name)

		join := joinSubject(func(base, name string) (string, error) {
			if path := base + "/" + name; m.contained(base, path) && !containment.Contained(base, path) {
				return cleanJoin(base, name), nil
			}
			return containment.Join(base, name)
		}, options{})
		assert.Equal(t, []string{m.mistake}, mistakes(firstFinding(t, join, AllowFalseRejects()).FalseAccepts), name)
	}
}
