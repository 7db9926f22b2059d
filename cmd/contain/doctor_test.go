package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// doctorSays returns the output with single spaces, and with $TOP for top.
func doctorSays(top string, got outcome) (lines []string) {
	for line := range strings.Lines(filepath.ToSlash(strings.ReplaceAll(got.out, top, "$TOP"))) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func TestDoctorOnAJailInForce(t *testing.T) {
	top := testenv.Tree(t, "proj/.git/")
	t.Chdir(filepath.Join(top, "proj"))
	got := contain("", "doctor", "-read-only", ".git", "-deny", ".env")
	assert.Equal(t, exitOK, got.status)
	assert.Equal(t, []string{
		"root Root write $TOP/proj",
		"root ReadOnly read $TOP/proj/.git",
		"note Root nothing reaches beyond it: the jail is fully in force",
	}, doctorSays(top, got))

	got = contain("", "doctor", "-admit-caches")
	assert.Contains(t, got.out, "node_modules")
	assert.NotContains(t, got.out, "in force")
	assert.Contains(t, doctorSays(top, contain("", "doctor", "-unconfined"))[2], "relaxation Unconfined write /")
}

func TestDoctorFindsEntriesThatMatchNothing(t *testing.T) {
	top := testenv.Tree(t, "proj/secrets/", "real/", "sib -> real", "skill/", "skills/a -> ../skill", "skills/b -> ../gone", "skills/c -> /", "proj/skills -> ../skill")
	t.Setenv("APP_WRITABLE", "../sib")
	got := contain("", "doctor", "-env-prefix", "APP", "-read-only", ".gti", "-read-only", "secrets", "-deny", "secrets",
		"-instruction-dir", "../skills", "-instruction-dir", "../skills/", "-instruction-dir", "skills", filepath.Join(top, "proj"))
	assert.Equal(t, exitRefused, got.status)
	assert.Equal(t, []string{
		"root Root write $TOP/proj",
		"root APP_WRITABLE write $TOP/real",
		"root ReadOnly read $TOP/proj/.gti",
		"root ReadOnly read $TOP/proj/secrets",
		"root InstructionDirs read $TOP/skills",
		"root InstructionDirs read $TOP/skill",
		"relaxation APP_WRITABLE write $TOP/real: a root outside the project",
		"relaxation InstructionDirs read $TOP/skills: a root outside the project",
		"relaxation InstructionDirs read $TOP/skill: the target of the link $TOP/skills/a",
		"unmatched InstructionDirs skills: a link in a writable root leads it outside every root",
		"unmatched ReadOnly .gti: $TOP/proj/.gti does not exist",
		"unmatched ReadOnly secrets: it is denied by the pattern secrets",
		"unmatched InstructionDirs $TOP/skills/b: its target $TOP/gone does not exist",
		"unmatched InstructionDirs $TOP/skills/c: its target is the whole file system",
	}, doctorSays(top, got))
}

func TestDoctorPrintsTheJailsRelaxations(t *testing.T) {
	const odd = "li\u202eb"
	top := testenv.Tree(t, "proj/", "sib/", odd+"/")
	root := filepath.Join(top, "proj")
	j, err := jail.New(jail.Config{Root: root, Writable: []string{"../sib"}, ReadOnly: []string{"../" + odd}, Unconfined: true})
	require.NoError(t, err)
	defer func() { _ = j.Close() }()

	args := []string{"-writable", "../sib", "-read-only", "../" + odd, "-unconfined", root}
	assert.NotContains(t, contain("", append([]string{"doctor"}, args...)...).out, odd)
	got := contain("", append([]string{"doctor", "-json"}, args...)...)
	assert.Equal(t, exitOK, got.status)
	assert.NotContains(t, got.out, odd)
	var printed []jail.Relaxation
	for line := range strings.Lines(got.out) {
		var d diagnosis
		require.NoError(t, json.Unmarshal([]byte(line), &d))
		if d.Kind == "relaxation" {
			access := map[string]jail.Access{"read": jail.Read, "write": jail.Write}[d.Access]
			printed = append(printed, jail.Relaxation{Source: d.Source, Path: d.Path, Access: access, Detail: d.Detail})
		}
	}
	assert.Len(t, printed, 3)
	assert.Equal(t, j.Relaxations(), printed)
}

func TestDoctorReportsEachBadEntry(t *testing.T) {
	got := contain("", "doctor", "-writable", "$DOCTOR_UNSET/\n\x1b[2J", "-deny", "[", testenv.Dir(t))
	assert.Equal(t, exitUsage, got.status)
	assert.Empty(t, got.out)
	assert.Equal(t, 2, strings.Count(got.err, "\n"), got.err)
	assert.Contains(t, got.err, "unset or empty: $DOCTOR_UNSET")
	assert.Contains(t, got.err, "contain: Deny [")
	assert.NotContains(t, got.err, "\x1b")
}

func TestDoctorTakesLiteralAndExceptions(t *testing.T) {
	top := testenv.Tree(t, "$DOCTOR_ID/.env.example")
	root := filepath.Join(top, "$DOCTOR_ID")
	assert.Contains(t, contain("", "doctor", root).err, "ambiguous")
	args := []string{"doctor", "-literal", "-deny", ".env*", "-read-only", ".env.example"}
	assert.Equal(t, exitRefused, contain("", append(args, root)...).status)
	assert.Equal(t, exitOK, contain("", append(args, "-deny-except", ".env.example", root)...).status)
}

func TestDoctorShowsHowItReadAFileOfPatterns(t *testing.T) {
	top := testenv.Tree(t, "proj/vendor/")
	t.Chdir(top)
	require.NoError(t, os.WriteFile("deny", []byte("\ufeff# secrets\r\n.env*\r\n\r\n*.{a,b}\r\n.aws/\r\n/*.pem\r\nconfig/**\r\n../*\r\n!.env.example\r\n"), 0o644))
	got := contain("", "doctor", "-deny-file", "deny", "-deny", "id_rsa", "-read-only", "vendor/**", "proj")
	assert.Equal(t, exitRefused, got.status)
	assert.Equal(t, []string{
		"root Root write $TOP/proj",
		"root ReadOnly read $TOP/proj/vendor",
		"pattern Deny *.{a,b}: denies '*.{a,b}' at any depth, and '*.a' at any depth, and '*.b' at any depth",
		"pattern Deny .aws/: denies '.aws' at any depth",
		"pattern Deny /*.pem: denies '*.pem' from the project, and '/*.pem' on the host",
		"pattern Deny config/**: denies 'config' from the project",
		"pattern Deny ../*: denies '../*' from the project (but not the project)",
		`unmatched Deny !.env.example: a leading "!" opens nothing; to let a name through, list it in DenyExcept`,
		"note Root nothing reaches beyond it: the jail is fully in force",
	}, doctorSays(top, got))

	for _, args := range [][]string{{"-deny-file", "missing"}, {"-read-only", "**/*.lock"}, {"-deny", ".env.!(example)"}} {
		got = contain("", append(append([]string{"doctor"}, args...), "proj")...)
		assert.Equal(t, exitUsage, got.status)
		assert.Contains(t, got.err, args[1])
		assert.Empty(t, got.out)
	}
}

func TestDoctorDoesNotCallAClosedProjectOpen(t *testing.T) {
	got := contain("", "doctor", "-deny", "../../**/*", filepath.Join(testenv.Tree(t, "d/proj/"), "d", "proj"))
	assert.Contains(t, got.out, "denies '../../**/*' from the project\n")
}

func TestDoctorTakesIgnoreFiles(t *testing.T) {
	top := testenv.Tree(t, "proj/dir/")
	t.Chdir(top)
	require.NoError(t, os.WriteFile("proj/.gitignore", []byte("/*\n!/src/\nroutes/$id.tsx\n"), 0o644))
	require.NoError(t, os.WriteFile("more", []byte("# keys\n*.{pem,key}\n./\x1b[2J]\n"), 0o644))
	assert.Equal(t, exitOK, contain("", "doctor", "-ignore-file", ".gitignore", "proj").status)

	got := contain("", "doctor", "-ignore-file", ".gitignore", "-ignore-file", "../more", "-ignore-file", "missing", "-read-only", "src", "-read-only", "dir", "proj")
	assert.Equal(t, exitRefused, got.status)
	assert.NotContains(t, got.out, "\x1b")
	assert.Subset(t, doctorSays(top, got), []string{
		"pattern IgnoreFiles .gitignore: denies what Git would ignore by it, and is read-only",
		`unmatched IgnoreFiles ../more:2: "*.{pem,key}": Git takes braces as plain characters; give each alternative a line of its own`,
		"unmatched IgnoreFiles missing: $TOP/proj/missing does not exist",
		`unmatched ReadOnly dir: it is denied by line 1 of ".gitignore"`,
	})
	assert.NotContains(t, got.out, "missing: denies")
	assert.Equal(t, exitUsage, contain("", "doctor", "-ignore-file", "dir", "proj").status)
}
