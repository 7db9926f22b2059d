package jail

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"

	"github.com/containment/containment/internal/fault"
)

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
		value := lookupVariable(name)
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

func lookupVariable(name string) string {
	value := os.Getenv(name)
	if value == "" && name == "HOME" {
		return platformHome()
	}
	return value
}

// platformHome returns the user's home directory, or "".
func platformHome() string {
	if home, err := os.UserHomeDir(); err == nil {
		return home
	}
	if u, err := user.Current(); err == nil {
		return u.HomeDir
	}
	return ""
}
