package jail_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

func TestCaches(t *testing.T) {
	markers := list("go/pkg/mod", "node_modules", ".cargo/registry", ".m2/repository", ".gradle/caches", ".nuget/packages", "site-packages")
	if testing.Short() {
		markers = markers[:2]
	}
	for _, marker := range markers {
		cache := "c/" + marker
		file := cache + "/p/node_modules/f"
		top := tree(t, file, cache+"/other", cache+"/../beside")
		b := jailed(t, top, jail.Config{})
		b.refuses(containment.ErrEscapes, readOps, "$TOP/"+file)
		for _, start := range list("$TOP/", "../") {
			assert.ErrorContains(t, errors.Unwrap(b.read(start+file)), "AdmitCaches if it lies in the package cache "+marker)
		}
		assert.NotContains(t, b.put("../"+file).Error(), "AdmitCaches")

		b = jailed(t, top, jail.Config{AdmitCaches: true})
		b.refuses(containment.ErrEscapes, changeOps, "../"+file)
		assert.Empty(t, b.Relaxations(), "a write admits nothing")
		b.reads("../"+file, file)
		b.reads("$TOP/"+cache+"/p/../other", cache+"/other")
		b.refuses(jail.ErrReadOnly, changeOps, "../"+file, "../"+cache, "../"+cache+"/new")
		b.refuses(containment.ErrEscapes, readOps, "../"+cache+"/../beside", "../c")
		assert.Equal(t, list("AdmitCaches read $TOP/"+cache), b.relaxed())
		assert.Empty(t, jailed(t, top, jail.Config{AdmitCaches: true}).Relaxations(), "admissions belong to one jail")
	}
}

func TestWhatIsNoCache(t *testing.T) {
	b := newJail(t, jail.Config{AdmitCaches: true}, "a/b/node_modules/f", "a/x", "my_node_modules/f", "node_modules2/f",
		"ago/pkg/mod/f", "go/pkg/f", "registry/f", "file/node_modules", "proj/node_modules/f")
	b.refuses(containment.ErrEscapes, readOps, "../a/b/node_modules/../../x", "../my_node_modules/f", "../node_modules2/f",
		"../ago/pkg/mod/f", "../go/pkg/f", "../registry/f", "../file/node_modules", "../none/node_modules/f")
	b.reads("node_modules/../node_modules/f", "proj/node_modules/f")
	assert.Empty(t, b.Relaxations())
	assert.NotContains(t, jailed(t, b.top, jail.Config{}).read("../a/b/node_modules/../../x").Error(), "AdmitCaches")

	testenv.NeedLiteralDots(t)
	b.refuses(containment.ErrEscapes, readOps, "../a/b/node_modules/../node_modules/f")
	assert.Empty(t, b.Relaxations())
}

func TestCachesGoByTheRealPath(t *testing.T) {
	b := newJail(t, jail.Config{AdmitCaches: true}, "secret/f", "proj/node_modules -> ../secret", "c/node_modules -> ../secret",
		"real/node_modules/.pnpm/p/f", "real/node_modules/p -> .pnpm/p", "real/node_modules/out -> ../../secret",
		"real/node_modules/bin/p -> ../p/../p/f", "proj/dep -> ../real/node_modules/p")
	b.refuses(containment.ErrEscapes, readOps, "node_modules/f", "../c/node_modules/f", "../c/node_modules", "../real/node_modules/out/f")
	assert.Empty(t, b.Relaxations())
	assert.ErrorContains(t, jailed(t, b.top, jail.Config{}).read("dep/f"), "package cache node_modules")
	if runtime.GOOS != "windows" { // There, a target with ".." after a link is ambiguous.
		b.reads("../real/node_modules/bin/p", "real/node_modules/.pnpm/p/f")
	}
	b.reads("dep/f", "real/node_modules/.pnpm/p/f")
	b.refuses(containment.ErrEscapes, readOps, "../real/node_modules/out/f")
	assert.Equal(t, list("AdmitCaches read $TOP/real/node_modules"), b.relaxed())
}

func TestCacheThatIsReinstalled(t *testing.T) {
	b := newJail(t, jail.Config{AdmitCaches: true}, "c/node_modules/f")
	assert.ErrorIs(t, b.read("../c/node_modules/g"), fs.ErrNotExist)
	require.NoError(t, os.RemoveAll(b.host("c/node_modules")))
	b.plant("d/node_modules/f", "c/node_modules/g") // The first may get the old one's number.
	b.reads("../c/node_modules/g", "c/node_modules/g")
	b.reads("../d/node_modules/f", "d/node_modules/f")
	if testenv.FoldsCase(t) {
		b.reads("../D/NODE_modules/f", "d/node_modules/f")
	} else {
		b.plant("d/NODE_modules/f")
		b.refuses(containment.ErrEscapes, readOps, "../d/NODE_modules/f")
	}
	assert.Equal(t, list("AdmitCaches read $TOP/c/node_modules", "AdmitCaches read $TOP/d/node_modules"), b.relaxed())
}

func TestDenyCoversTheWholePathOfWhatIsAdmitted(t *testing.T) {
	b := newJail(t, jail.Config{AdmitCaches: true, Deny: list("hidden", ".npmrc")},
		"hidden/node_modules/f", "c/node_modules/.npmrc", "c/node_modules/f")
	b.refuses(jail.ErrDenied, readOps, "../hidden/node_modules/f", "../c/node_modules/.npmrc")
	assert.Empty(t, b.Relaxations())
	entries, err := b.ReadDir(b.path("../c/node_modules"))
	require.NoError(t, err)
	assert.Equal(t, list("f"), names(entries))
	b.refuses(jail.ErrDenied, readOps, "../c/node_modules/.npmrc")
}

func TestAdmissionChangesNoRoot(t *testing.T) {
	b := newJail(t, jail.Config{Root: "$TOP/node_modules/p", AdmitCaches: true}, "node_modules/p/f", "node_modules/q/f")
	b.reads("../p/f", "node_modules/p/f")
	assert.Empty(t, b.Relaxations())
	b.reads("../q/f", "node_modules/q/f")
	b.writes("f", "node_modules/p/f")
	assert.ErrorIs(t, b.put("../q/f"), jail.ErrReadOnly)

	b = newJail(t, jail.Config{Writable: list("../work/sib"), InstructionDirs: list("../skills")},
		"work/sib/", "work/f", "proj/d/", "skills/above -> ../work", "skills/within -> ../proj/d")
	b.reads("../work/f", "work/f")
	b.writes("../skills/above/sib/f", "work/sib/f")
	b.writes("../skills/within/f", "proj/d/f")
	assert.Equal(t, list("Writable write $TOP/work/sib", "InstructionDirs read $TOP/skills", "InstructionDirs read $TOP/work"), b.relaxed())
}

func TestAdmissionsAreBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("needs time for hundreds of directories")
	}
	const limit, caches = 256, 270
	var entries []string
	for i := range caches {
		entries = append(entries, fmt.Sprintf("c%d/node_modules/", i))
	}
	b := newJail(t, jail.Config{AdmitCaches: true}, entries...)
	var wg sync.WaitGroup
	var admitted atomic.Int32
	for range 4 {
		wg.Go(func() {
			for _, entry := range entries {
				if _, err := b.Resolve(b.host(entry), jail.Read); err == nil {
					admitted.Add(1)
				} else if assert.ErrorIs(t, err, containment.ErrEscapes) {
					assert.ErrorContains(t, err, "limit of 256")
				}
				b.Relaxations()
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 4*limit, admitted.Load())
	assert.Len(t, b.Relaxations(), limit)

	for i := range caches {
		b.plant(fmt.Sprintf("skills/%03d -> ../c%d", i, i))
	}
	b = jailed(t, b.top, jail.Config{AdmitCaches: true, InstructionDirs: list("../skills")})
	assert.Len(t, b.Relaxations(), 1+limit)
	assert.NoError(t, failure(b.Stat(b.host("c255/node_modules"))))
	assert.ErrorIs(t, failure(b.Stat(b.host("c256/node_modules"))), containment.ErrEscapes)
}

func TestLinkedSkills(t *testing.T) {
	b := newJail(t, jail.Config{InstructionDirs: list("~/skills", "~/none"), Deny: list("hidden")},
		"home/user/skills/own/f", "repo/pdf/f", "repo/pdf/hidden", "repo/other/f", "repo/one.md", "repo/two.md", "repo/hidden/x/f", "home/user/secret",
		"home/user/skills/pdf -> $TOP/repo/pdf", "home/user/skills/again -> pdf", "home/user/skills/one.md -> ../../../repo/one.md",
		"home/user/skills/own/nested -> $TOP/repo/other", "repo/pdf/out -> ../other",
		"home/user/skills/top -> /", "home/user/skills/home -> ..", "home/user/skills/homes -> ../..", "home/user/skills/tree -> $TOP",
		"home/user/skills/dangling -> $TOP/repo/later", "home/user/skills/loop -> loop", "home/user/skills/denied -> $TOP/repo/hidden/x",
		"home/user/skills/hidden -> $TOP/repo/other", "home/user/skills/via-project -> $TOP/proj/link", "proj/link -> ../repo/other")
	const skills = "../home/user/skills/"
	b.plant("home/user/skills/late -> $TOP/repo/other", "repo/later/f")
	b.reads(skills+"own/f", "home/user/skills/own/f")
	b.reads(skills+"pdf/f", "repo/pdf/f")
	b.reads("../repo/pdf/f", "repo/pdf/f")
	b.reads(skills+"one.md", "repo/one.md")
	b.refuses(jail.ErrReadOnly, changeOps, skills+"own/f", skills+"pdf", skills+"pdf/f", skills+"pdf/new", "../repo/one.md")
	b.refuses(jail.ErrDenied, readOps, skills+"pdf/hidden")
	b.refuses(containment.ErrEscapes, readOps, "../repo/two.md", "../repo", skills+"own/nested/f", skills+"pdf/out/f", skills+"late/f",
		skills+"home/secret", skills+"homes", skills+"tree", skills+"top", skills+"dangling/f", skills+"denied/f", skills+"via-project/f")
	assert.Equal(t, list("InstructionDirs read $TOP/home/user/skills", "InstructionDirs read $TOP/home/user/none",
		"InstructionDirs read $TOP/repo/pdf", "InstructionDirs read $TOP/repo/one.md"), b.relaxed())

	require.NoError(t, os.Remove(b.host("repo/one.md")))
	b.plant("repo/one.md/f")
	b.refuses(containment.ErrEscapes, readOps, "../repo/one.md/f")
	if !testenv.FoldsCase(t) {
		require.NoError(t, os.Rename(b.host("repo/pdf"), b.host("repo/PDF")))
		b.refuses(containment.ErrEscapes, readOps, "../repo/PDF/f")
	}
}

func TestSkillsNeverAdmitALinkedHome(t *testing.T) {
	top := tree(t, "users/other/f", "users/me -> ../home/user", "skills/a -> ../users", "skills/b -> ../home/user", "skills/c -> ../users/other")
	t.Setenv("HOME", top+"/users/me")
	b := jailed(t, top, jail.Config{InstructionDirs: list("../skills")})
	assert.Equal(t, list("InstructionDirs read $TOP/skills", "InstructionDirs read $TOP/users/other"), b.relaxed())
}

func TestSkillsNeverAdmitWhatHoldsAnUnreachableHome(t *testing.T) {
	top := tree(t, "users/other/f", "users/loop -> loop", "skills/a -> ../users", "skills/b -> ../users/other")
	t.Setenv("HOME", top+"/users/loop/me")
	b := jailed(t, top, jail.Config{InstructionDirs: list("../skills")})
	assert.Equal(t, list("InstructionDirs read $TOP/skills", "InstructionDirs read $TOP/users/other"), b.relaxed())
}

func TestSkillsInAWritableRootAdmitNothing(t *testing.T) {
	top := tree(t, "secret/f", "proj/skills/own", "proj/skills/s -> $TOP/secret", "sib/skills/s -> $TOP/secret",
		"proj/linked -> ../secret", "lib/skills/s -> $TOP/secret", "proj/to-lib -> ../lib/skills", "into -> proj/skills")
	for _, c := range []jail.Config{
		{InstructionDirs: list("skills")},
		{InstructionDirs: list("skills"), ReadOnly: list(".")},
		{InstructionDirs: list("../into")},
		{InstructionDirs: list("../sib/skills"), Writable: list("../sib")},
		{InstructionDirs: list("linked")},
		{InstructionDirs: list("to-lib"), ReadOnly: list("../lib")},
	} {
		jailed(t, top, c).refuses(containment.ErrEscapes, readOps, "../secret/f", "skills/s/f", "linked/f")
	}
	b := jailed(t, top, jail.Config{InstructionDirs: list("skills")})
	b.reads("skills/own", "proj/skills/own")
	b.refuses(jail.ErrReadOnly, changeOps, "skills/own")
	jailed(t, top, jail.Config{InstructionDirs: list("../sib/skills")}).reads("../sib/skills/s/f", "secret/f")
}

func TestInstructionsLinkedWithinTheProjectAreReadOnly(t *testing.T) {
	b := newJail(t, jail.Config{InstructionDirs: list("skills")}, "proj/docs/skills/f", "proj/skills -> docs/skills")
	b.reads("skills/f", "proj/docs/skills/f")
	b.refuses(jail.ErrReadOnly, changeOps, "docs/skills/f")
	b.writes("docs/f", "proj/docs/f")
}

func TestNoHintAtASettingThatIsOn(t *testing.T) {
	b := newJail(t, jail.Config{AdmitCaches: true})
	assert.NotContains(t, b.read("../none/node_modules/f").Error(), "AdmitCaches")
	assert.Contains(t, jailed(t, b.top, jail.Config{}).read("../none/node_modules/f").Error(), "AdmitCaches")
}
