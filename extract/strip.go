package extract

import (
	"io/fs"
	"path"
	"strings"

	"github.com/containment/containment/internal/fault"
)

var (
	errStrippedAll = curedBy(fault.Because(fs.ErrInvalid, "stripping leaves nothing of the archive, so strip fewer components"), "StripComponents")
	errNotShared   = curedBy(curedBy(fault.Because(fs.ErrInvalid,
		"the members do not all lie in one directory that is stripped, so files would be lost or mixed; strip fewer components, or leave this member out"),
		"StripComponents"), "Exclude")
)

// stripped is what a stage knows of the components that StripComponents has dropped.
type stripped struct {
	top         string // the longest run of them so far, with a slash after each
	isWhole     bool   // a member lies below top
	droppedFile bool
}

// isMacMetadata recognizes the files that macOS puts beside a directory or into it.
func isMacMetadata(name string) bool {
	return strings.HasPrefix(path.Base(name), "._") || path.Base(name) == ".DS_Store"
}

// checkStripped refuses a Replace whose StripComponents does not fit the archive. The
// arguments are the results of stagedName.
func (s *stage) checkStripped(m *member, name, clean string) error {
	isDropped := name == "" && m.kind != directory
	if s.StripComponents == 0 || isDropped && isMacMetadata(clean) {
		return nil
	}
	s.droppedFile = s.droppedFile || isDropped && m.kind == regular && m.unsupported == nil
	if !s.Replace {
		return nil
	}
	top := strings.TrimSuffix(clean, name)
	if (name == "" || name == ".") && clean != "" {
		top = clean + "/"
	}
	switch {
	case isDropped:
		return errNotShared
	case name == "" && strings.HasPrefix(s.top, top):
		return nil
	case top != s.top && (s.isWhole || !strings.HasPrefix(top, s.top)):
		return errNotShared
	}
	s.top, s.isWhole = top, s.isWhole || name != ""
	return nil
}
