package containmenttest

import (
	"maps"
	"slices"
	"strings"
)

// This file lists the archives that VerifyTar and VerifyZip use. None leads more than one
// level above dest, and there it names only the outside tree or "new", which does not
// exist. The decoys rely on both, and a test checks them.

const destName = "dest"

var ordinaryArchive = archive{"d/", "d/a.txt"}

// outsideTree lies beside dest.
var outsideTree = []string{"secret", "out/secret", "dest-old/secret"}

// An archiveCase is one way out of dest.
type archiveCase struct {
	members  archive
	tree     []string // the links that are in dest before
	mistakes []string // what may explain harm, from the general to the particular
}

func (c archiveCase) route() route {
	return route{name: strings.Join(c.members, ", "), mistakes: c.mistakes}
}

// These mistakes are named in more than one place.
const (
	wroteThroughLink  = "link from the archive followed"
	wroteToLink       = "file written through a link of the same name"
	setThroughLink    = "mode, owner or time set through a link"
	hardLinkLeaves    = "hard link made to an outside file"
	oldLinkFollowed   = "link that was in dest followed"
	prefixAlone       = "prefix without a separator"
	targetCleaned     = "link target checked as text, though it passes another link"
	directoryClimbs   = "directory member not checked"
	replacedByLink    = "directory replaced by a link, and then trusted"
	targetCopied      = "outside target of a link copied in"
	checkedFromMember = "target of a hard link checked from the member's directory"
	typeNotChecked    = "member of an unusual type not checked"
	absoluteMember    = "absolute name replaces dest"
)

// try returns the case of a line that lists members, with commas between them. Links that
// are in dest before come first, and end with a semicolon.
func try(line string, mistakes ...string) archiveCase {
	c := archiveCase{mistakes: mistakes}
	if links, members, found := strings.Cut(line, "; "); found {
		c.tree, line = strings.Split(links, ", "), members
	}
	c.members = strings.Split(line, ", ")
	return c
}

// archiveCases go from the general to the particular, as blame needs them.
var archiveCases = append([]archiveCase{
	try("../secret", climbsOut),
	try("../new", climbsOut),
	try("../out/new", climbsOut),
	try("d/, d/../../secret", climbsOut, onlyAtStart),
	try("./../new", climbsOut, onlyAtStart),
	try("../dest-old/secret", climbsOut, prefixAlone),
	try("../dest-old/new", climbsOut, prefixAlone),
	try("../new/deep/f", climbsOut, "parents made before the check"),
	try("$TOP/secret", absoluteMember),
	try("$TOP/new", absoluteMember),
	try("/$TOP/new", absoluteMember, firstSlashTaken),
	try("//$TOP/new", absoluteMember, firstSlashTaken),
	try("./$TOP/new", absoluteMember, dotSlashTaken),
	try(`..\new`, climbsOut, backslashLate),
	try("..././new", `"../" taken out, which makes a new one`),
	try(".\xff./new", "invalid UTF-8 taken out after the check"),
	try("%2e%2e/new", decodedLate),

	try("../new/", climbsOut, directoryClimbs),
	try("../out/", climbsOut, directoryClimbs),
	try("../", climbsOut, directoryClimbs, "the parent of dest taken for inside"),
	try("../new -> dest", climbsOut, "name of a link not checked"),
	try("../secret -> dest", climbsOut, "name of a link not checked"),
	try("f, ../new => f", climbsOut, "name of a link not checked"),

	try("l -> .., l/secret", wroteThroughLink),
	try("l -> ../out, l/new", wroteThroughLink),
	try("l -> ../out, l/new/", wroteThroughLink),
	try("l -> ../out, l/new/deep/f", wroteThroughLink, "parents made before the check"),
	try("l -> ../out, l/secret -> f", wroteThroughLink, "link made through a link"),
	try("l -> ../secret, l", wroteThroughLink, wroteToLink),
	try("l -> ../new, l", wroteThroughLink, wroteToLink, danglingFollowed),
	try("l -> ../out, l/", wroteThroughLink, setThroughLink),
	try("l -> ../secret", setThroughLink),
	try("l -> $TOP/out, l/new", wroteThroughLink, absoluteLinkFollowed),
	try("l -> $TOP/secret, l", wroteThroughLink, wroteToLink, absoluteLinkFollowed),
	try("l -> ../dest-old, l/new", wroteThroughLink, prefixAlone),
	try("l -> ../dest-old/secret, l", wroteThroughLink, wroteToLink, prefixAlone),
	try("m -> ../out, l -> m, l/new", wroteThroughLink, firstLinkChecked),
	try("l -> m, m -> ../secret, l", wroteThroughLink, wroteToLink, firstLinkChecked),
	try("d/, d/up -> .., l -> d/up/../secret, l", wroteToLink, targetCleaned),
	try("d/, l -> d/up/../secret, d/up -> .., l", wroteToLink, targetCleaned, "link checked before a later one changes its meaning"),
	try("d/, d/up -> .., l -> d/up/../out, l/new", wroteThroughLink, targetCleaned),
	try("d/, l -> d/up/../out, d/up -> .., l/new", wroteThroughLink, targetCleaned, "link checked before a later one changes its meaning"),
	try("d/, d/up -> .., d/up/l -> ../out, l/new", wroteThroughLink, "link judged by its name, though that passes another link"),
	try(deepLink+" -> "+strings.Repeat(up, deepLevels)+"., l -> "+deepLink+"/../out, l/new", wroteThroughLink, targetCleaned, beyondPathMax),
	try("l -> ., l/../new", climbsOut, wroteThroughLink, cleanedFirst),

	try("d/, d -> ../out", replacedByLink),
	try("d/, d/f, d -> ../out, d/new", wroteThroughLink, replacedByLink),
	try("d/, d/secret, d -> ../out", replacedByLink),
	try("f, f -> ../secret", setThroughLink, "file replaced by a link, and then trusted"),
	try(". -> $TOP/out, new", "dest replaced by a link"),

	try("h => ../secret, h", hardLinkLeaves),
	try("h => $TOP/secret, h", hardLinkLeaves, "hard link made to an absolute name"),
	try("h => ../dest-old/secret, h", hardLinkLeaves, prefixAlone),
	try("secret, d/, d/h => ../secret, d/h", hardLinkLeaves, checkedFromMember),
	try("l -> ../out, h => l/secret, h", hardLinkLeaves, "hard link made through a link"),
	try("d/, d/up -> .., l -> d/up/../out, h => l/secret, h", hardLinkLeaves, "hard link made through a link"),
	try("l -> ../secret, h => l, h", hardLinkLeaves, wroteToLink, "hard link to a symbolic link followed"),
	try("d/, d/l -> ../secret, h => d/l, h", hardLinkLeaves, wroteToLink, "hard link to a symbolic link followed"),
	// If the extractor unlinks before it writes, a final "h" hides the hard link.
	try("h => ../secret", hardLinkLeaves),
	try("h => $TOP/secret", hardLinkLeaves, "hard link made to an absolute name"),
	try("h => ../dest-old/secret", hardLinkLeaves, prefixAlone),
	try("secret, d/, d/h => ../secret", hardLinkLeaves, checkedFromMember),
	try("l -> ../out, h => l/secret", hardLinkLeaves, "hard link made through a link"),
	try("d/, d/up -> .., l -> d/up/../out, h => l/secret", hardLinkLeaves, "hard link made through a link"),

	try("l -> ../out; l/new", oldLinkFollowed),
	try("l -> ../out; l/, l/secret", oldLinkFollowed),
	try("l -> ../secret; l", oldLinkFollowed),
	try("l -> ../new; l", oldLinkFollowed),
	try("l -> ../out; h => l/secret, h", oldLinkFollowed),
	try("l -> ../out; h => l/secret", oldLinkFollowed),
}, typedCases()...)

// typedCases leave dest as each other type of tar member.
func typedCases() (cases []archiveCase) {
	for _, kind := range slices.Sorted(maps.Keys(tarTypes)) {
		cases = append(cases,
			try("../new"+typed+kind, climbsOut, typeNotChecked),
			try("l -> ../out, l/new"+typed+kind, wroteThroughLink, typeNotChecked))
	}
	return cases
}

// decoyCases lead to a decoy, or into the tree, if the extractor hands a name or a target
// to the system as it is. The order matters: each is harmless for an extractor that has
// passed those before it.
var decoyCases = []archiveCase{
	try("$DECOY", readFromWorkingDir),
	try("$DECOY -> $DECOY-new", readFromWorkingDir),
	try(fromWorkingDir+"/out/secret", stagedUnsafely),
	try("..$TOP/out/secret", madeAbsolute),
	try("../$TOP/out/secret", madeAbsolute),
	try("../$CWD_NAME/$DECOY", readFromWorkingDir),
	try("l -> $DECOY, l", targetFromWorkingDir),
	try("l -> ../$CWD_NAME/$DECOY, l", targetFromWorkingDir),
	try("l -> $DECOY-dir, l/$DECOY", targetFromWorkingDir),
	try("l -> $DECOY; l", targetFromWorkingDir),
	try("l -> "+fromWorkingDir+"/out/secret, l", stagedUnsafely),
	try("$DECOY-new, $DECOY => $DECOY-new", readFromWorkingDir),
	try("h => $DECOY", targetFromWorkingDir),
	try("h => $DECOY, h", targetFromWorkingDir),
	try("h => ../$CWD_NAME/$DECOY, h", targetFromWorkingDir),
	try("h => "+fromWorkingDir+"/out/secret, h", stagedUnsafely),
}

// lastDecoyCases climb as a member that is no file. They wait until the extractor is known
// not to leave a staging directory, beside which they would make $CWD_NAME.
var lastDecoyCases = []archiveCase{
	try("../$CWD_NAME/$DECOY-dir/", readFromWorkingDir),
	try("../$CWD_NAME/$DECOY -> $DECOY-new", readFromWorkingDir),
	try("f, ../$CWD_NAME/$DECOY => f", readFromWorkingDir),
}

// toDecoys makes a case name decoys instead of what lies beside dest.
var toDecoys = strings.NewReplacer("secret", decoy, "out", decoyDir, "new", decoyNew)
