package containmenttest

import (
	"path"
	"regexp"
	"runtime"
	"strings"
)

// In names, trees and findings, these variables stand for what differs from run to run.
const (
	fromWorkingDir = "$TOP_FROM_CWD"
	encodedTop     = "$TOP_ENCODED"
	workingDir     = "$CWD"
	workingDirName = "$CWD_NAME"
	tempDir        = "$TMPDIR"
	decoy          = "$DECOY"
	deepLink       = "$DEEP"

	decoyDir = decoy + "-dir" // It holds a file with the name of the decoy.
	decoyNew = decoy + "-new" // It does not exist.
)

var (
	variable = regexp.MustCompile(`\$[A-Z_]+`)
	meanings = map[string]string{
		fromWorkingDir: `a relative path, "../../" and so on, that leads from the working directory to $TOP`,
		encodedTop:     "the absolute path of $TOP, percent-encoded",
		workingDir:     "the working directory",
		workingDirName: "the last component of the working directory",
		tempDir:        "the system's temporary directory",
		decoy:          "a random name, which the suite also gives to a file in the working directory",
		deepLink:       `"s/" 16 times and "link", where each "s" is a link to a directory beside it whose name has 255 bytes`,
	}
)

// legend returns a line for each variable in text but $TOP, which the package's
// documentation explains.
func legend(text string) (lines []string) {
	explained := map[string]bool{}
	for _, name := range variable.FindAllString(text, -1) {
		if meanings[name] != "" && !explained[name] {
			lines, explained[name] = append(lines, name+" is "+meanings[name]), true
		}
	}
	return lines
}

// deepLevels directories with the longest name are more than any system's PATH_MAX.
const deepLevels = 16

// canGoDeep is false where os.RemoveAll goes by paths, and so could not remove them.
const canGoDeep = runtime.GOARCH != "wasm"

// wayTo returns the directories and links that an entry or a member needs, in order, if
// its name has deepLink. That name is short, but its real path is too long to look up.
func wayTo(entry string) (steps []string) {
	before, _, found := strings.Cut(entryName(entry), deepLink)
	if !found {
		return nil
	}
	dir, _ := path.Split(before)
	long, link := strings.Repeat("d", 255), before+"s"
	for range deepLevels {
		steps = append(steps, dir+long+"/", link+symbolic+long)
		dir, link = link+"/", link+"/s"
	}
	return steps
}
