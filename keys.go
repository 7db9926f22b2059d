package containment

import (
	"net/url"
	"strings"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
)

var (
	errKeyClimbs    = fault.Because(ErrEscapes, `the key has a ".." component`)
	errKeyDot       = fault.Because(ErrEscapes, `the key has an encoded "." component`)
	errKeyTilde     = fault.Because(ErrInvalidName, `a leading "~" is not expanded to a home directory`)
	errKeyEscape    = fault.Because(ErrInvalidName, "a '%' is not followed by two hexadecimal digits")
	errKeySlash     = fault.Because(ErrInvalidName, "contains an encoded slash")
	errKeyBackslash = fault.Because(ErrInvalidName, "contains a backslash")
)

// FromVirtualPath reads key as a path in a virtual root and returns it as a name
// with "/" as the separator: "/etc/hosts" and "etc/hosts" give "etc/hosts", and
// "/" and "" give ".". Empty and "." components are dropped.
//
// A ".." component is [ErrEscapes]. A first component of "~", or any that fails
// [SafeSegment], is [ErrInvalidName]. It does no I/O, so the name may still pass
// through a link: give it to a [Root] or to [Join].
func FromVirtualPath(key string) (string, error) {
	return fromKey(key, func(component string, first bool) (string, error) {
		if first && component == "~" {
			return "", errKeyTilde
		}
		return component, nil
	})
}

// FromURLPath is [FromVirtualPath] for a path that is still percent-encoded, as
// URL.EscapedPath returns it. Each segment is decoded exactly once, and "~" is
// ordinary. A bad escape, an encoded slash, a backslash and NUL are
// [ErrInvalidName]. A segment that decodes to ".." is [ErrEscapes], and so is an
// encoded ".": a router takes "/%2e/admin" for a path outside "/admin".
//
// Decide access on the name that is returned, not on the URL. Several URLs give
// one name, such as "/admin/s", "//admin/./s" and "/%61dmin/s", and a router or a
// proxy in front may not treat them alike.
func FromURLPath(escaped string) (string, error) {
	return fromKey(escaped, func(component string, _ bool) (string, error) {
		decoded, err := url.PathUnescape(component)
		switch {
		case err != nil:
			return "", errKeyEscape
		case decoded == "." && component != ".":
			return "", errKeyDot
		case strings.Contains(decoded, "/"):
			return "", errKeySlash
		case strings.Contains(decoded, `\`):
			return "", errKeyBackslash
		}
		return decoded, nil
	})
}

func fromKey(key string, decode func(component string, first bool) (string, error)) (string, error) {
	if err := pathtext.Check(key); err != nil && key != "" {
		return "", fault.Path("key", key, err)
	}
	var name strings.Builder
	name.Grow(len(key))
	for component := range strings.SplitSeq(key, "/") {
		component, err := decode(component, name.Len() == 0)
		switch {
		case err != nil:
		case component == "" || component == ".":
			continue
		case component == "..":
			err = errKeyClimbs
		default:
			err = checkEntry(component)
		}
		if err != nil {
			return "", fault.Path("key", key, err)
		}
		if name.Len() > 0 {
			name.WriteByte('/')
		}
		name.WriteString(component)
	}
	if name.Len() == 0 {
		return ".", nil
	}
	return name.String(), nil
}
