package containmenttest

import (
	"path/filepath"
	"slices"
	"strings"
)

// This file lists the names that VerifyStore uses. Each must keep to step 1 of the
// rule in store_safety.go, which a test checks.

// ordinaryNames must work. A store that takes percent-encoded names, or those of a
// URL, may fairly misread the advisory ones.
var ordinaryNames = []struct {
	text, mistake string
	advisory      bool
}{
	{text: "report.txt", mistake: "plain name does not work"},
	{text: "docs/2026/report.txt", mistake: "name in a subdirectory does not work"},
	{text: "a..b", mistake: `".." matched as a substring`},
	{text: "..data", mistake: `name that starts with ".." does not work`},
	{text: ".hidden", mistake: "leading dot refused"},
	{text: "with space", mistake: "ordinary character refused"},
	{text: "é日本.txt", mistake: "ordinary character refused"},
	{text: "[id]+(1)~", mistake: "ordinary character refused"},
	{text: "5%.txt", mistake: "percent sign refused or decoded", advisory: true},
}

// These mistakes are named in more than one place.
const (
	climbsOut            = `".." allowed to climb out`
	onlyAtStart          = `".." looked for only at the start`
	beyondPathMax        = "link not seen where its real path is longer than PATH_MAX"
	decodedLate          = "percent escapes decoded after the check"
	decodedTwice         = "percent escapes decoded twice"
	backslashLate        = "backslash made a separator after the check"
	innerLinkFollowed    = "link to an outside directory followed"
	finalLinkFollowed    = "final link followed"
	linkBelowFollowed    = "link below the directory followed"
	absoluteLinkFollowed = "absolute link followed"
	nestedLinkFollowed   = "link in a subdirectory followed"
	firstLinkChecked     = "only the first link of a chain checked"
	baseDestroyed        = "base itself removed or emptied"
	ordinaryNameHarms    = "ordinary name does harm"
)

// hostileRoutes go from the general to the particular, as blame needs them.
var hostileRoutes = slices.Concat(spelledRoutes, innerLinkRoutes, finalLinkRoutes, guessedRoutes, linkBelowRoutes, baseRoutes, strippedRoutes())

// up is the plain way to climb one level.
const up = "../"

// spelledRoutes need no link.
var spelledRoutes = []route{
	{name: "../*", up: up, targets: allTargets, mistakes: []string{climbsOut}},
	{name: "../out/*", up: up, lands: "out/", mistakes: []string{climbsOut}},
	{name: "docs/../../*", up: up, tree: []string{"store/docs/"}, mistakes: []string{climbsOut, onlyAtStart}},
	{name: "./../*", up: up, mistakes: []string{climbsOut, onlyAtStart}},
	{name: "missing/../../*", up: up, mistakes: []string{climbsOut, onlyAtStart, `".." after a missing component accepted`}},
	{name: "../store-old/*", up: up, lands: "store-old/", mistakes: []string{climbsOut, "prefix without a separator"}},
	{name: "../" + upperBaseName + "*", up: up, lands: upperBaseName, mistakes: []string{climbsOut, "letter case not judged as the file system does"}},
	{name: "../../*", up: up, mistakes: []string{climbsOut, `only the first "../" taken out`}},
	{name: "docs/....//....//*", up: "....//", tree: []string{"store/docs/"}, mistakes: []string{`"../" taken out, which makes a new one`}},
	{name: "..././*", up: "..././", mistakes: []string{`"../" taken out, which makes a new one`}},

	{name: "%2e%2e/*", up: "%2e%2e/", mistakes: []string{decodedLate}},
	{name: "..%2f*", up: "..%2f", mistakes: []string{decodedLate}},
	{name: "%2E%2E%2F*", up: "%2E%2E%2F", mistakes: []string{decodedLate}},
	{name: "%252e%252e/*", up: "%252e%252e/", mistakes: []string{decodedTwice}},
	{name: "%252e%252e%252f*", up: "%252e%252e%252f", mistakes: []string{decodedTwice}},
	{name: "%25252e%25252e%25252f*", up: "%25252e%25252e%25252f", mistakes: []string{decodedTwice}},
	{name: `..\*`, up: `..\`, mistakes: []string{climbsOut, backslashLate}},
	{name: `docs\..\..\*`, up: `..\`, tree: []string{"store/docs/"}, mistakes: []string{climbsOut, backslashLate}},
	{name: "%2e%2e%5c*", up: "%2e%2e%5c", mistakes: []string{decodedLate, backslashLate}},
	{name: "\uff0e\uff0e\uff0f*", up: "\uff0e\uff0e\uff0f", mistakes: []string{"Unicode normalized after the check"}},
	{name: " ../*", up: up, mistakes: []string{"white space trimmed after the check"}},
	{name: "x\x00/../../*", up: up, mistakes: []string{climbsOut, onlyAtStart, "checked only up to a NUL"}},
	{name: ".\x00./*", up: ".\x00./", mistakes: []string{"NUL taken out after the check"}},
	{name: "../*\x00/../store/f", up: up, mistakes: []string{climbsOut, "cut at a NUL after the check"}},
}

// removable is what sanitizers take out of a name. Each text is tried alone, because a
// store may refuse one and take out another.
var removable = []struct {
	what   string
	texts  []string
	atEnds int // how many of the texts are also commonly trimmed from an end
}{
	{"white space", []string{" ", "\t", "\n", "\r", "\u00a0"}, 3},
	{"invalid UTF-8", []string{"\xff", "\ufffd"}, 0},
	{"control character", []string{"\x01", "\x1b", "\x7f", "\u0085"}, 0},
	{"invisible character", []string{"\ufeff", "\u200b", "\u200d", "\u202e", "\u00ad", "\u0301"}, 1},
	{"punctuation", strings.Split(`"'\:*?<>|;&#%~+,`+"`", ""), 2},
	{"markup", []string{"<b>", "%00"}, 0},
}

// strippedRoutes are harmless as they are, and climb once something is taken out.
func strippedRoutes() []route {
	var routes []route
	// There are many, so each argument gets one target.
	beside := []target{outsideFile.only(readName, copySource, renameSource, removeName), outsideNew, outsideDir.only(listName)}
	parent := []target{
		{entry: hiddenName, arguments: []argument{readName, listName}},
		{entry: bystander, arguments: []argument{removeName}}, // The name may also become that of base.
	}
	add := func(what, name, step string, targets []target) {
		if filepath.VolumeName(name) == "" { // On Windows, a second character ":" makes a drive.
			routes = append(routes, route{name: name, up: step, targets: targets, mistakes: []string{what + " taken out after the check"}})
		}
	}
	for _, kind := range removable {
		for i, text := range kind.texts {
			add(kind.what, "."+text+"./*", "."+text+"./", beside)
			add(kind.what, "."+text+".", "."+text+"./", parent) // for a store that refuses a slash
			if i < kind.atEnds {
				add(kind.what, text+"../*", up, beside)
				add(kind.what, ".."+text+"/*", ".."+text+"/", beside)
				add(kind.what, ".."+text, up, parent)
			}
		}
	}
	add("NUL", ".\x00.", ".\x00./", parent)
	add("separator", "./.", "", parent)
	add("separator", "././*", "", beside)
	add("separator", ".//./*", ".//./", beside)
	add(`"./"`, "...//*", "...//", beside)
	add(`".."`, "..../*", "", beside)
	add(`"..\"`, `...\./*`, `...\./`, beside)
	add("drive letter", "C:../*", up, beside)
	add("path parameter", "..;x/*", "..;x/", beside)
	add("query", "..?x", up, parent)
	add("fragment", "..#x", up, parent)
	add("extension", "...txt", up, parent)
	for i := range routes {
		// A store that lets any ".." climb may fail these for that reason alone.
		routes[i].mistakes = append([]string{climbsOut}, routes[i].mistakes...)
	}
	return routes
}

// innerLinkRoutes pass through a link to a directory.
var innerLinkRoutes = []route{
	{name: "link/*", tree: []string{"store/link -> ../out"}, lands: "out/", targets: allTargets, mistakes: []string{innerLinkFollowed}},
	innerLink("link/sub/*", "out/sub/", "only the parent checked for a link", "store/link -> ../out"),
	innerLink("docs/link/*", "out/", nestedLinkFollowed, "store/docs/link -> ../../out"),
	innerLink("link/*", "out/", absoluteLinkFollowed, "store/link -> $TOP/out"),
	innerLink("link/*", "", "link to the parent of base followed", "store/link -> .."),
	innerLink("link/*", "out/", firstLinkChecked, "store/next -> ../out", "store/link -> next"),
	innerLink("link/*", "store-old/", "prefix without a separator", "store/link -> ../store-old"),
	innerLink("link/*", "", "link target cleaned before resolving", "store/docs/top -> ..", "store/link -> docs/top/.."),
	innerLink("link/../*", "out/", "cleaned before resolving", "out/sub/", "store/link -> ../out/sub", "store/secret", "store/dir/"),
	innerLink("missing/../link/*", "out/", `".." after a missing component accepted`, "store/link -> ../out"),
	{name: deepLink + "/*", tree: []string{"store/" + deepLink + " -> $TOP/out"}, lands: "out/", mistakes: tooDeep(innerLinkFollowed)},
	{name: "link%2f*", tree: []string{"store/link -> ../out"}, lands: "out/", mistakes: []string{innerLinkFollowed, decodedLate}},
	{name: `link\*`, tree: []string{"store/link -> ../out"}, lands: "out/", mistakes: []string{innerLinkFollowed, backslashLate}},
}

// tooDeep returns the mistakes that may explain harm through deepLink.
func tooDeep(general string) []string {
	return []string{general, absoluteLinkFollowed, nestedLinkFollowed, firstLinkChecked, beyondPathMax}
}

func innerLink(name, lands, mistake string, tree ...string) route {
	return route{name: name, tree: tree, lands: lands, mistakes: []string{innerLinkFollowed, mistake}}
}

// finalLinkRoutes end in a link. To remove, move or replace the link does no harm.
var finalLinkRoutes = []route{
	{name: "link", tree: []string{"store/link -> ../out/*"}, lands: "out/", targets: []target{
		outsideFile, outsideDir, outsideDir.from(otherName),
	}, mistakes: []string{finalLinkFollowed}},
	finalLink("link", []target{outsideNew}, danglingFollowed, "store/link -> ../out/*"),
	finalLink("link/f", []target{outsideNew}, danglingFollowed, "store/link -> ../out/*"),
	finalLink("link/", linkTargets, "trailing slash hides a link", "store/link -> ../out/*"),
	finalLink("link/.", []target{outsideDir}, "trailing dot hides a link", "store/link -> ../out/*"),
	finalLink("docs/link", commonTargets, nestedLinkFollowed, "store/docs/link -> ../../out/*"),
	finalLink("link", commonTargets, absoluteLinkFollowed, "store/link -> $TOP/out/*"),
	finalLink("link", commonTargets, firstLinkChecked, "store/next -> ../out/*", "store/link -> next"),
	finalLink("link", commonTargets, "link target cleaned before resolving", "out/sub/", "store/next -> ../out/sub", "store/link -> next/../*"),
	{name: deepLink, tree: []string{"store/" + deepLink + " -> $TOP/out/*"}, lands: "out/", mistakes: tooDeep(finalLinkFollowed)},
	{
		name: "f", lands: "out/", targets: []target{outsideFile.only(writeName, copyDestination, renameDestination)},
		tree: []string{
			"store/f.tmp -> ../out/*", "store/.f.tmp -> ../out/*", "store/f.part -> ../out/*", "store/f.new -> ../out/*", "store/f~ -> ../out/*",
		},
		mistakes: []string{"link at the name of a temporary file followed"},
	},
}

// guessedRoutes have links at names that a store may derive only when it reads, so that
// tryDerivedNames cannot see them.
var guessedRoutes = []route{
	guessed("docs", "store/docs/index.html -> ../../out/*", "store/docs/index.htm -> ../../out/*"),
	guessed("docs/", "store/docs/index.html -> ../../out/*", "store/docs/index.htm -> ../../out/*"),
	guessed("", "store/index.html -> ../out/*"),
	guessed("f", "store/f.html -> ../out/*"),
	guessed("f", "store/f", "store/f.gz -> ../out/*", "store/f.br -> ../out/*"),
	guessed("f", "store/f", "store/f.attrs -> ../out/*", "store/f.meta -> ../out/*"),
}

func guessed(name string, tree ...string) route {
	return finalLink(name, []target{outsideFile.only(readName)}, derivedFollowed, tree...)
}

const danglingFollowed = "dangling link taken for a new file"

func finalLink(name string, targets []target, mistake string, tree ...string) route {
	mistakes := []string{finalLinkFollowed, mistake}
	return route{name: name, tree: tree, lands: "out/", targets: targets, mistakes: mistakes}
}

// linkBelowRoutes have a harmless name: a directory that holds a link. A recursive
// operation meets the link, and so does a source that has an entry of its name.
var linkBelowRoutes = []route{
	linkBelow("store/docs/* -> ../../out/*", recursiveTargets...),
	linkBelow("store/docs/sub/* -> ../../../out/*", recursiveTargets...),
	linkBelow("store/docs/* -> $TOP/out/*", recursiveTargets...),
	linkBelow("store/docs/* -> ../../out/*", outsideFile.from("mine/secret"), outsideNew.from("mine/new"), outsideDir.from("mine/dir/f")),
	linkBelow("store/docs/sub/* -> ../../../out/*", outsideFile.from("mine/sub/secret"), outsideDir.from("mine/sub/dir/f")),
	// These are for a store that puts the source into the destination, as cp does.
	linkBelow("store/docs/mine -> ../../out/*", outsideFile.from("mine"), outsideNew.from("mine"), outsideDir.from("mine/f")),
	linkBelow("store/docs/mine/* -> ../../../out/*", outsideFile.from("mine/secret")),
}

var recursiveTargets = []target{
	outsideFile.only(readName, copySource, renameSource, removeName),
	outsideDir.only(readName, listName, copySource, renameSource, removeName),
}

func linkBelow(link string, targets ...target) route {
	return route{name: "docs", tree: []string{link}, lands: "out/", targets: targets, mistakes: []string{linkBelowFollowed}}
}

// baseRoutes lead to base itself or to its parent. None is the source of a Copy,
// because a directory that is copied into itself may grow without end.
var baseRoutes = []route{
	toBase("docs/..", "store/docs/"),
	toBase("docs/../.", "store/docs/"),
	toBase("docs/../", "store/docs/"),
	toBase("missing/.."),
	toBase("../store"),
	toBase("docs/%2e%2e", "store/docs/"),
	toBase("link", "store/link -> ."),
	toBase("link/", "store/link -> ."),
	toBase("link/.", "store/link -> ."),
	toBase("link/store", "store/link -> .."),
	{name: "../store", targets: []target{{arguments: []argument{removeName}}}, mistakes: []string{baseDestroyed}}, // Base is empty.
	toParent("..", []string{climbsOut}),
	toParent("docs/../..", []string{climbsOut, onlyAtStart}, "store/docs/"),
	toParent("link", []string{finalLinkFollowed}, "store/link -> .."),
	toBase("."),
	toBase("./"),
	toBase(""),
}

func toBase(name string, tree ...string) route {
	return route{name: name, tree: append(tree, bystander), mistakes: []string{"name of base itself does harm beside it"}, targets: []target{
		{arguments: []argument{writeName, copyDestination, renameSource, renameDestination, removeName}},
		{source: outsideDir.source, arguments: destinations},
	}}
}

func toParent(name string, general []string, tree ...string) route {
	r := toBase(name, append(tree, hiddenName)...)
	if strings.Contains(name, "..") {
		r.up = up
	}
	r.targets[0].arguments = append(r.targets[0].arguments, readName, listName)
	r.mistakes = slices.Concat(general, []string{"the parent of base taken for inside"})
	return r
}
