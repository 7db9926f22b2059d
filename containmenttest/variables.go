package containmenttest

import "regexp"

// In names, trees and findings, these variables stand for what differs from run to run.
const (
	fromWorkingDir = "$TOP_FROM_CWD"
	encodedTop     = "$TOP_ENCODED"
	workingDir     = "$CWD"
	workingDirName = "$CWD_NAME"
	tempDir        = "$TMPDIR"
	decoy          = "$DECOY"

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
		decoy:          "the random name of a file that the suite has put outside the tree, in the working directory",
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
