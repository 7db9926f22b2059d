package pathtext

import (
	"errors"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"
)

// WhyWindowsMisreads says why Windows would take name for something other than one
// directory entry of that spelling, or returns "".
func WhyWindowsMisreads(name string) string {
	switch {
	case strings.Contains(name, `\`):
		return `contains '\', a separator on Windows`
	case strings.Contains(name, ":"):
		return "contains ':', which marks a drive or a stream on Windows"
	case strings.HasSuffix(name, "."):
		return "ends in a dot '.', which Windows drops"
	case strings.HasSuffix(name, " "):
		return "ends in a space ' ', which Windows drops"
	case !utf8.ValidString(name):
		return "is not valid UTF-8"
	case isDevice(name):
		return "is a device name on Windows"
	}
	return ""
}

// WindowsForbids reports whether r is a control character, or one that Windows allows
// in no name although it does not misread it.
func WindowsForbids(r rune) bool { return unicode.IsControl(r) || strings.ContainsRune(`<>"|?*`, r) }

// isDevice ignores an extension and the spaces before it, as Windows 10 does.
func isDevice(name string) bool {
	stem, _, _ := strings.Cut(name, ".")
	stem = strings.TrimRight(stem, " ")
	for _, device := range [...]string{"CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"} {
		if strings.EqualFold(stem, device) {
			return true
		}
	}
	if !hasPrefixFold(stem, "COM") && !hasPrefixFold(stem, "LPT") {
		return false
	}
	port, size := utf8.DecodeRuneInString(stem[3:])
	return len(stem) == 3+size && strings.ContainsRune("0123456789¹²³", port)
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

// ErrNoVolume is ParseWindows's error for text that starts somewhere other than the
// current directory or the top of a volume.
var ErrNoVolume = errors.New("names a device or a drive's working directory")

// IsVerbatim reports whether Windows takes text without normalizing it.
func IsVerbatim(text string) bool {
	return strings.HasPrefix(text, `\\?\`) || strings.HasPrefix(text, `\??\`)
}

// IsShare reports whether touching volume opens a network connection.
func IsShare(volume string) bool { return strings.HasPrefix(volume, `\\`) && !IsVerbatim(volume) }

// ParseWindows splits text into a volume (`C:`, `\\host\share`, `\\?\Volume{id}` or
// none) and the rest. The rest has forward slashes, begins with one if text
// is rooted, and has its ".." collapsed as Windows collapses them.
func ParseWindows(text string) (volume, rest string, err error) {
	volume, rest, err = splitWindows(text)
	return volume, collapse(rest), err
}

// splitWindows is ParseWindows without the collapsing.
func splitWindows(text string) (volume, rest string, err error) {
	verbatim := IsVerbatim(text)
	if verbatim && strings.Contains(text, "/") {
		return "", "", errors.New(`contains '/' after \\?\`)
	}
	volume, rest, err = cutVolume(strings.ReplaceAll(text, `\`, "/"))
	if err != nil {
		return "", "", err
	}
	for name := range strings.SplitSeq(rest, "/") {
		if !verbatim && (name == "." || name == "..") {
			continue
		}
		if why := WhyWindowsMisreads(name); why != "" {
			return "", "", errors.New("a component " + why)
		}
	}
	return volume, rest, nil
}

// collapse cleans text with forward slashes, but keeps a final one, which demands
// a directory.
func collapse(text string) string {
	clean := path.Clean(text)
	if strings.HasSuffix(text, "/") && clean != "/" {
		clean += "/"
	}
	return clean
}

// cutVolume takes text with forward slashes.
func cutVolume(s string) (volume, rest string, err error) {
	switch {
	case strings.HasPrefix(s, "//?/"), strings.HasPrefix(s, "/??/"), strings.HasPrefix(s, "//./"):
		first, rest, _ := strings.Cut(s[4:], "/")
		switch {
		case len(first) == 2 && first[1] == ':' && len(s) > 6:
			return first, "/" + rest, nil
		case strings.EqualFold(first, "UNC"):
			return cutShare(rest)
		case hasPrefixFold(first, "Volume{"):
			return `\\?\` + first, "/" + rest, nil
		}
		return "", "", ErrNoVolume
	case strings.HasPrefix(s, "//"):
		return cutShare(s[2:])
	case len(s) >= 2 && s[1] == ':':
		if !strings.HasPrefix(s[2:], "/") {
			return "", "", ErrNoVolume
		}
		return s[:2], s[2:], nil
	}
	return "", s, nil
}

func cutShare(s string) (volume, rest string, err error) {
	host, s, _ := strings.Cut(s, "/")
	share, rest, _ := strings.Cut(s, "/")
	if strings.Trim(host, ".?") == "" || strings.Trim(share, ".") == "" {
		return "", "", ErrNoVolume
	}
	return `\\` + host + `\` + share, "/" + rest, nil
}
