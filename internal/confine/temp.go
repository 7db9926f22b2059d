package confine

import (
	"crypto/rand"
	"strings"
)

const tempPrefix, tempSuffix = ".containment-", ".tmp"

// RandomText has 80 bits: too many to guess or to collide, so nothing retries.
func RandomText() string { return strings.ToLower(rand.Text()[:16]) }

// TempName returns a name for a file or directory that is not published yet.
// Operators sweep them by this pattern.
func TempName() string { return tempPrefix + RandomText() + tempSuffix }

// IsTempName reports whether name could be one from TempName, in any letter case.
func IsTempName(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, tempPrefix) && strings.HasSuffix(name, tempSuffix)
}
