// Package expand replaces "~" and variables in the paths that an operator gives to
// a jail, and recognizes the notations that a request must not use.
package expand

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

// Path replaces a leading "~" and each $VAR or ${VAR} in entry, once. "$$" is
// a dollar sign. It reports every variable that has no value.
func Path(entry string) (string, error) {
	return Quoted(entry, func(value string) string { return value })
}

// Quoted is Path, and passes each value through quote.
func Quoted(entry string, quote func(string) string) (string, error) {
	if rest, ok := strings.CutPrefix(entry, "~"); ok {
		if !StartsAtHome(entry) {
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
		if out.WriteString(quote(value)); value == "" {
			unset = append(unset, "$"+name)
		}
	}
	if unset != nil {
		return "", fmt.Errorf("unset or empty: %s", fault.QuoteShort(strings.Join(unset, ", ")))
	}
	return out.String(), nil
}

// StartsAtHome reports whether path is "~" or starts with "~/".
func StartsAtHome(path string) bool {
	return path == "~" || len(path) > 1 && path[0] == '~' && os.IsPathSeparator(path[1])
}

// foreign finds a URL, and what starts a path on Windows: a drive, a share, ".\" or "%NAME%\".
var foreign = regexp.MustCompile(`^(?:(?i:file):/|[a-zA-Z][\w+.-]+://|[a-zA-Z]:(?:[/\\]|$)|(?:\\|\.\.?|~|%\w+%)\\)`)

// IsForeign reports whether this system would take path for a relative one, though it is
// written as a URL or as a path of Windows.
func IsForeign(path string) bool {
	if !strings.ContainsAny(path, `:\`) || !foreign.MatchString(path) {
		return false
	}
	return filepath.Separator == '/' || strings.Index(path, ":") > 1 && filepath.VolumeName(path) == ""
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
		return Home()
	}
	return value, nil
}

// Home returns the user's home directory, or "" if there is none. Its
// error is a fault of the server.
func Home() (string, error) {
	if home, err := os.UserHomeDir(); err == nil {
		return home, nil
	}
	u, err := user.Current()
	switch {
	case err == nil:
		return u.HomeDir, nil
	case sys.IsServerFault(err):
		return "", err
	}
	return "", nil
}
