package confine

import (
	"crypto/rand"
	"path/filepath"
	"strings"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
)

const (
	tempPrefix, tempSuffix = ".containment-", ".tmp"

	randomLength   = 16
	randomAlphabet = "abcdefghijklmnopqrstuvwxyz234567" // that of rand.Text, in lower case
)

// ErrReserved refuses a change to an entry for which IsTemporary is true.
var ErrReserved = fault.Because(fault.ErrInvalidName, "is reserved for temporary files")

// RandomText has 80 bits: too many to guess or to collide, so nothing retries.
func RandomText() string { return strings.ToLower(rand.Text()[:randomLength]) }

// TempName returns a name for a file or directory that is not published yet.
func TempName() string { return tempPrefix + RandomText() + tempSuffix }

// InDir puts a caller's dir, which may be empty, before name. filepath.Join would clean
// "link/.." away.
func InDir(dir, name string) string {
	switch {
	case dir == "" || dir == ".":
		return name
	case pathtext.EndsInSlash(dir):
		return dir + name
	}
	return dir + "/" + name
}

// IsTemporary reports whether a component of name could be one from TempName, in
// any letter case. It is the module's one definition of a temporary name.
func IsTemporary(name string) bool {
	return strings.Contains(name, "-") && pathtext.HasComponent(filepath.ToSlash(name), isTempName)
}

func isTempName(component string) bool {
	if !strings.HasPrefix(component, ".") {
		return false
	}
	// NTFS compares upper cases, which joins "ı" with "i" and "ſ" with "s".
	random, hasPrefix := strings.CutPrefix(strings.ToLower(strings.ToUpper(component)), tempPrefix)
	random, hasSuffix := strings.CutSuffix(random, tempSuffix)
	return hasPrefix && hasSuffix && len(random) == randomLength && strings.Trim(random, randomAlphabet) == ""
}
