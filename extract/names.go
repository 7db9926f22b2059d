package extract

import (
	"strings"
	"unicode/utf8"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
)

// finderMetadata is the directory in which macOS's Finder zips extended attributes.
// It lies beside the archive's real top directory, and mirrors it.
const finderMetadata = "__MACOSX"

var errClimbs = fault.Because(containment.ErrEscapes, `the name has a ".." component`)

// decode applies Options.DecodeName to a name or a link's target. Text that is too
// long stays as it is, to be refused: a reader may have cut it short.
func (o *Options) decode(raw string) (string, error) {
	if o.DecodeName == nil || len(raw) > maxText || utf8.ValidString(raw) {
		return raw, nil
	}
	text, err := o.DecodeName(raw)
	if err != nil {
		return raw, fault.Wrap(containment.ErrInvalidName, decodeError{err})
	}
	return text, nil
}

// decodeError is an error from Options.DecodeName, whose text may hold the name.
type decodeError struct{ err error }

func (e decodeError) Error() string { return "cannot be decoded: " + fault.QuoteShort(e.err.Error()) }
func (e decodeError) Unwrap() error { return e.err }

// stagedName returns where a member's path lies below the destination: "." for the
// destination itself, and "" if strip leaves nothing. The whole path is checked,
// so stripping never makes one acceptable. clean is the whole path without its
// empty and "." components.
func stagedName(path string, strip int) (name, clean string, _ error) {
	if len(path) > maxText {
		return "", "", errName
	}
	if _, err := pathtext.ParseName(path, false); err != nil {
		return "", "", err
	}
	parts, stripped := make([]string, 0, 16), 0
	for part := range strings.SplitSeq(path, "/") {
		switch {
		case part == "":
			continue
		case part == "..":
			return "", "", errClimbs
		case part != ".":
			if err := containment.CheckSegment(part); err != nil {
				return "", "", err
			}
			parts = append(parts, part)
		}
		if strip--; strip >= 0 {
			stripped = len(parts)
		}
	}
	clean = strings.Join(parts, "/")
	switch {
	case strip >= 0:
		return "", clean, nil
	case len(parts) == stripped:
		return ".", clean, nil
	case len(parts)-stripped > maxDepth:
		return "", "", errDepth
	case stripped == 0:
		return clean, clean, nil
	}
	return strings.Join(parts[stripped:], "/"), clean, nil
}

// isExcluded reports whether the clean name, or one of its parents, is left out.
// Parents come first, so that Options.Exclude never hears of what lies below one
// that it has left out.
func (s *stage) isExcluded(clean string) bool {
	if top, _, _ := strings.Cut(clean, "/"); top == finderMetadata && s.StripComponents > 0 {
		return true
	}
	if s.Exclude == nil || clean == "" {
		return false
	}
	for i := range len(clean) {
		if clean[i] == '/' && s.Exclude(clean[:i]) {
			return true
		}
	}
	return s.Exclude(clean)
}

// split cuts a result of stagedName before its last component.
func split(name string) (parent, base string) {
	i := strings.LastIndexByte(name, '/')
	if i < 0 {
		return ".", name
	}
	return name[:i], name[i+1:]
}
