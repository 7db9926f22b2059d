package extract

import (
	"errors"
	"hash/maphash"
	"strings"
	"unicode/utf8"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/afterstrip"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
)

// finderMetadata is the directory in which macOS's Finder zips extended attributes.
// It lies beside the archive's real top directory, and mirrors it.
const finderMetadata = "__MACOSX"

var (
	errClimbs      = fault.Because(containment.ErrEscapes, `the name has a ".." component`)
	errTwoReadings = fault.Because(containment.ErrInvalidName,
		"its directory is valid UTF-8 and a name in there is not, so decoding would split the directory in two; unpack the names as they are, or use a zip")
)

// decode applies Options.DecodeName to a name or a link's target. isForeign says that the
// text is in a code page, even if it is valid UTF-8. Text that is too long stays as it is,
// to be refused: a reader may have cut it short.
func (o *Options) decode(raw string, isForeign bool) (string, error) {
	if o.DecodeName == nil || len(raw) > maxText {
		return raw, nil
	}
	if isASCII := utf8.RuneCountInString(raw) == len(raw); utf8.ValidString(raw) && (isASCII || !isForeign) {
		return raw, nil
	}
	text, err := o.DecodeName(raw)
	// The decoders of x/text put U+FFFD for what they cannot read, and so make two names one.
	if err == nil && strings.Count(text, "\uFFFD") > strings.Count(raw, "\uFFFD") {
		err = errors.New("it is not in that character set")
	}
	if err != nil {
		return raw, fault.Wrap(containment.ErrInvalidName, decodeError{err})
	}
	return text, nil
}

// readings remembers how the directories of a tar were decoded, as hashes of their raw and their
// decoded paths. A stream cannot be searched for its code page beforehand, as a zip can.
type readings map[uint64]uint64

var readingSeed = maphash.MakeSeed()

// check fails if decoding has given a directory above m another name than it had before. Only
// the first component that is not ASCII matters, since it is decoded whenever a later one is.
func (r readings) check(m *member) error {
	at := strings.IndexFunc(m.name, func(c rune) bool { return c >= utf8.RuneSelf })
	if at < 0 {
		return nil
	}
	depth := strings.Count(m.name[:at], "/") + 1
	hash := func(path string) uint64 {
		parts := strings.Split(path, "/")
		return maphash.String(readingSeed, strings.Join(parts[:min(depth, len(parts))], "/"))
	}
	raw, decoded := hash(m.name), hash(m.path)
	if earlier, ok := r[raw]; ok && earlier != decoded {
		return errTwoReadings
	}
	r[raw] = decoded
	return nil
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

// isExcluded reports whether a member is left out, given the results of stagedName.
func (s *stage) isExcluded(name, clean string) bool {
	if top, _, _ := strings.Cut(clean, "/"); top == finderMetadata && s.StripComponents > 0 {
		return true
	}
	return excludes(s.Exclude, clean) || name != clean && excludes(afterstrip.Exclude(s.ctx), name)
}

// excludes asks about each parent of name first, so that exclude never hears of what
// lies below one that it has left out.
func excludes(exclude func(string) bool, name string) bool {
	if exclude == nil || name == "" || name == "." {
		return false
	}
	for i := range len(name) {
		if name[i] == '/' && exclude(name[:i]) {
			return true
		}
	}
	return exclude(name)
}

// split cuts a result of stagedName before its last component.
func split(name string) (parent, base string) {
	i := strings.LastIndexByte(name, '/')
	if i < 0 {
		return ".", name
	}
	return name[:i], name[i+1:]
}
