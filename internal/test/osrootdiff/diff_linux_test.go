package osrootdiff

import (
	"errors"
	"go/version"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/test/testenv"
)

// documented holds the releases of Go that README.md compares with. Earlier
// patch releases of os.Root treat a trailing slash and Rename differently.
var documented = []string{"go1.26.8", "go1.27.1"}

func isDocumentedGo() bool {
	current, _, _ := strings.Cut(runtime.Version(), " ")
	return slices.ContainsFunc(documented, func(release string) bool {
		return version.Lang(current) == version.Lang(release) && version.Compare(current, release) >= 0
	})
}

func hasTag(tag string) bool {
	info, _ := debug.ReadBuildInfo()
	return slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-tags" && slices.Contains(strings.Split(s.Value, ","), tag)
	})
}

// holds reports whether a difference may be there in this run, and whether it must be.
func (c condition) holds() (may, must bool) {
	portable := hasTag("containment_portable")
	linux := !portable && !hasTag("containment_bsd")
	switch c {
	case linuxBackEnd:
		return linux, linux
	case otherBackEnds:
		return !linux, !linux
	case notPortable:
		return !portable, !portable
	case portableOnly:
		return portable, portable
	case documentedGo:
		return true, isDocumentedGo()
	case undocumentedGo:
		return !isDocumentedGo(), false
	}
	return true, true
}

func (d difference) covers(tr trial) bool {
	if !slices.Contains(strings.Fields(d.names), tr.name) {
		return false
	}
	if d.calls == "" {
		// SymlinkTo only stores the name, and io/fs refuses some names before a root sees them.
		return tr.call != "SymlinkTo" && (!strings.HasPrefix(tr.call, "FS.") || fs.ValidPath(spell(tr.name)))
	}
	// OpenInRoot must differ exactly where Open does.
	return slices.Contains(strings.Fields(d.calls), strings.TrimSuffix(tr.call, "InRoot"))
}

// comparedWithOS reports whether the list needs to know what package os does in a trial.
func comparedWithOS(tr trial) bool {
	return tr.call == "Open" ||
		slices.ContainsFunc(otherNames, func(d difference) bool { return d.covers(tr) }) ||
		slices.ContainsFunc(differences, func(d difference) bool { return d.ours == asOS && d.covers(tr) })
}

// giveUpRoot leaves this goroutine's thread only the rights of whoever owns the temporary
// directory, which may be closed to all others. The thread ends with the test.
func giveUpRoot(t *testing.T) {
	runtime.LockOSThread()
	var temp unix.Stat_t
	require.NoError(t, unix.Stat(os.TempDir(), &temp))
	require.NoError(t, unix.Setfsuid(int(temp.Uid)))
	var none [2]unix.CapUserData
	require.NoError(t, unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
}

// playAll plays every scene. Root plays the locked one without its privileges.
func playAll(t *testing.T, open opener) map[trial]outcome {
	outcomes := map[trial]outcome{}
	for _, s := range scenes {
		maps.Copy(outcomes, play(t, s, open))
	}
	require.True(t, t.Run("locked", func(t *testing.T) {
		if os.Geteuid() == 0 {
			giveUpRoot(t)
		}
		maps.Copy(outcomes, play(t, lockedScene, open))
	}))
	require.Equal(t, "EACCES", outcomes[trial{"Open", "unreadable"}].class, "permissions must bind in the locked scene")
	return outcomes
}

func TestEveryDifferenceIsListed(t *testing.T) {
	if testenv.Quick() {
		t.Skip("is too slow for the quick loop")
	}
	theirs, kernel := playAll(t, openTheirs), playAll(t, openPlain)
	compare := func(t *testing.T) {
		left := playAll(t, openOurs)
		if hasTag("containment_portable") && !isDocumentedGo() {
			// That back end leaves a rename onto a directory to os.Root, whose answer has changed.
			maps.DeleteFunc(left, func(tr trial, _ outcome) bool { return renameOntoDirectory.covers(tr) })
		}
		for _, d := range otherNames {
			if may, _ := d.when.holds(); may {
				d.check(t, forgiveNames(d, left, theirs, kernel))
			}
		}
		for _, d := range differences {
			if may, _ := d.when.holds(); may {
				d.check(t, takeListed(t, d, left, theirs, kernel))
			}
		}
		for tr, got := range left {
			assert.Equal(t, theirs[tr], got, "%v differs from os.Root, and is not listed", tr)
		}
	}
	if testing.Short() {
		compare(t)
		return
	}
	testenv.WithAndWithoutOpenat2(t, compare)
}

func TestClosedRootsAgree(t *testing.T) {
	dir := testenv.Tree(t, "file", "spare", "sparedir/")
	theirs, ours := opened(t, openTheirs, dir), opened(t, openOurs, dir)
	require.NoError(t, errors.Join(theirs.Close(), ours.Close()))
	for _, calls := range []map[string]call{reads, writes} {
		for name, do := range calls {
			_, want := do(theirs, "file")
			_, got := do(ours, "file")
			assert.Equal(t, class(want), class(got), name)
		}
	}
}

// forgiveNames replaces each outcome of ours that d covers and that is wrong only
// in a reported name. It returns the calls and names for which it did.
func forgiveNames(d difference, ours, theirs, kernel map[trial]outcome) map[string]bool {
	seen := map[string]bool{}
	for tr, got := range ours {
		want := theirs[tr]
		if want.unnamed() != got.unnamed() {
			want = kernel[tr]
		}
		if d.covers(tr) && want != got && want.unnamed() == got.unnamed() {
			ours[tr], seen[tr.call], seen[tr.name] = want, true, true
		}
	}
	return seen
}

// takeListed checks the outcomes of ours that d covers, and removes them. It returns
// the calls and names that differ from os.Root among them, and its outcomes there.
func takeListed(t *testing.T, d difference, ours, theirs, kernel map[trial]outcome) map[string]bool {
	seen := map[string]bool{}
	for tr, got := range ours {
		if !d.covers(tr) {
			continue
		}
		delete(ours, tr)
		if d.ours == asOS {
			assert.Equal(t, kernel[tr], got, "%v is listed as working as in package os", tr)
		} else {
			assert.Equal(t, d.ours, got.String(), tr)
		}
		if got != theirs[tr] {
			seen[tr.call], seen[tr.name], seen[theirs[tr].String()] = true, true, true
		}
	}
	return seen
}

// check fails if a call, a name or an outcome that d lists was not seen to differ.
func (d difference) check(t *testing.T, seen map[string]bool) {
	_, must := d.when.holds()
	for _, word := range strings.Fields(d.calls + " " + d.names + " " + d.theirs) {
		assert.True(t, seen[word] || !must, "%s: no longer differs with %s", d.row, word)
	}
}

func TestNoMethodIsLeftOut(t *testing.T) {
	shared := reflect.TypeFor[root]()
	theirs := reflect.TypeFor[*os.Root]()
	for i := range theirs.NumMethod() {
		name := theirs.Method(i).Name
		_, ok := shared.MethodByName(name)
		assert.True(t, ok || name == "OpenRoot", name)
	}
}

// The tables in README.md must have a row for each difference that the tests know, and no other.
func TestManualListsTheSame(t *testing.T) {
	page, err := os.ReadFile("README.md")
	require.NoError(t, err)
	inManual, inTests := map[string]bool{}, map[string]bool{}
	for _, cell := range regexp.MustCompile(`(?m)^\| (.*?) \|`).FindAllStringSubmatch(string(page), -1) {
		inManual[cell[1]] = true
	}
	delete(inManual, "Case")
	for _, d := range slices.Concat(otherNames, differences) {
		inTests[d.row] = true
	}
	delete(inTests, "")
	for _, c := range append(singleCases, noSymFollow, mountBelow) {
		inTests[c.row] = true
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(inTests)), slices.Collect(maps.Keys(inManual)))
}
