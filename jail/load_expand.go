package jail

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/containment/containment/internal/expand"
	"github.com/containment/containment/internal/sys"
)

var errAmbiguous = errors.New(`it is ambiguous, since it exists as typed and would also be expanded; ` +
	`to mean it as typed, set Literal, or write "$$" for each "$" and "./~" for "~"`)

// expandUnambiguous is expand.Path, but refuses a Root or an absolute entry that also
// makes sense as typed. Such a path was probably built by code, from a name that
// somebody else chose.
func expandUnambiguous(entry string, isRoot bool) (string, error) {
	expanded, err := expand.Path(entry)
	if err == nil && expanded == entry || !isRoot && !filepath.IsAbs(entry) {
		return expanded, err
	}
	_, typedErr := os.Lstat(upToFirstExpansion(entry))
	if typedErr == nil && expand.StartsAtHome(entry) {
		// A stray "~" in the working directory must not make "~/project" ambiguous.
		_, typedErr = os.Lstat(entry)
	}
	switch {
	case typedErr == nil:
		return "", errAmbiguous
	case sys.IsServerFault(typedErr):
		return "", typedErr
	}
	return expanded, err
}

// upToFirstExpansion cuts entry after the first component in which expansion changes
// something, so that "/tenants/$SHLVL/data" is ambiguous even before "data" is made.
func upToFirstExpansion(entry string) string {
	for end, c := range entry {
		if !isSeparator(c) {
			continue
		}
		if expanded, err := expand.Path(entry[:end]); err != nil || expanded != entry[:end] {
			return entry[:end]
		}
	}
	return entry
}
