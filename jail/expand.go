package jail

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

var errAmbiguous = errors.New(`it is ambiguous, since it exists as typed and would also be expanded; ` +
	`to mean it as typed, set Literal, or write "$$" for each "$" and "./~" for "~"`)

// expandUnambiguous is expand, but refuses a Root or an absolute entry that also
// makes sense as typed. Such a path was probably built by code, from a name that
// somebody else chose.
func expandUnambiguous(entry string, isRoot bool) (string, error) {
	expanded, err := expand(entry)
	if err == nil && expanded == entry || !isRoot && !filepath.IsAbs(entry) {
		return expanded, err
	}
	_, typedErr := os.Lstat(upToFirstExpansion(entry))
	if typedErr == nil && startsAtHome(entry) {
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

// upToFirstExpansion cuts entry after the first component in which expand changes
// something, so that "/tenants/$SHLVL/data" is ambiguous even before "data" is made.
func upToFirstExpansion(entry string) string {
	for end, c := range entry {
		if !isSeparator(c) {
			continue
		}
		if expanded, err := expand(entry[:end]); err != nil || expanded != entry[:end] {
			return entry[:end]
		}
	}
	return entry
}

// expand replaces a leading "~" and each $VAR or ${VAR} in entry, once. "$$" is
// a dollar sign. It reports every variable that has no value.
func expand(entry string) (string, error) {
	if rest, ok := strings.CutPrefix(entry, "~"); ok {
		if !startsAtHome(entry) {
			return "", errors.New(`only "~" and "~/" are expanded; write "./~" for a name that starts with it`)
		}
		entry = "${HOME}" + rest
	}
	var out strings.Builder
	var unset []string
	for {
		text, rest, found := strings.Cut(entry, "$")
		if out.WriteString(text); !found {
			break
		}
		name := variableAt(rest)
		entry = rest[len(name):]
		if braced, ok := strings.CutPrefix(rest, "{"); ok {
			name = variableAt(braced)
			if entry, ok = strings.CutPrefix(braced[len(name):], "}"); !ok || name == "" {
				return "", errors.New(`"${" must be followed by a variable's name and "}"`)
			}
		}
		if name == "" {
			out.WriteByte('$')
			entry = strings.TrimPrefix(entry, "$")
			continue
		}
		value, err := lookupVariable(name)
		if err != nil {
			return "", err
		}
		if out.WriteString(value); value == "" {
			unset = append(unset, "$"+name)
		}
	}
	if unset != nil {
		return "", fmt.Errorf("unset or empty: %s", fault.QuoteShort(strings.Join(unset, ", ")))
	}
	return out.String(), nil
}

func startsAtHome(path string) bool {
	return path == "~" || len(path) > 1 && path[0] == '~' && os.IsPathSeparator(path[1])
}

// variableAt returns the name of a variable with which s starts, or "".
func variableAt(s string) string {
	for i, c := range []byte(s) {
		letter := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !letter && (i == 0 || c < '0' || c > '9') {
			return s[:i]
		}
	}
	return s
}

func lookupVariable(name string) (string, error) {
	value := os.Getenv(name)
	if value == "" && name == "HOME" {
		return platformHome()
	}
	return value, nil
}
