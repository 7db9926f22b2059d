package jail

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containment/containment/internal/fault"
)

var (
	errTilde = fault.Because(fault.ErrInvalidName,
		`a leading "~" is not expanded to the home directory; give an absolute path, or "./~" for an entry of that name`)
	errMoved         = fault.Because(fault.ErrBadRoot, "Root has been moved or replaced since the jail was made")
	errAdmitted      = fault.Because(ErrReadOnly, "it was admitted for reading only; list its directory in Writable to allow this")
	errHoldsReadOnly = fault.Because(ErrReadOnly, "it holds the place of a read-only root; take that out of ReadOnly to allow this")

	// errOutside stands for every failure outside the roots, until it is worded.
	errOutside = fault.ErrEscapes
)

// setting names the entry that made r, unless that would show a host path.
func (r *root) setting() string {
	if !filepath.IsLocal(r.Entry) {
		return "its entry in " + fault.QuoteShort(r.Source)
	}
	return `the entry "` + fault.QuoteShort(r.Entry) + `" in ` + fault.QuoteShort(r.Source)
}

func errReadOnly(r *root) error {
	return fault.Because(ErrReadOnly, "it lies in a read-only root; to allow this, drop "+r.setting()+" and have Root or Writable cover the path")
}

// errRoot refuses to remove or replace r itself.
func errRoot(r *root) error {
	if r.Access == Write {
		return fault.Because(fault.ErrIsRoot, "no root can be removed or replaced, and this one is set by "+fault.QuoteShort(r.Source))
	}
	return fault.Wrap(errReadOnly(r), fault.ErrIsRoot)
}

// errFixed refuses to remove or replace something on the way to r.
func errFixed(r *root) error {
	if r.Access == Write {
		return fault.Because(fault.ErrIsRoot, "it leads to a root, which cannot be removed or replaced; to allow this, drop "+r.setting())
	}
	return fault.Because(ErrReadOnly, "it leads to a read-only root; to allow this, drop "+r.setting())
}

func errDenied(what, pattern string) error {
	return fault.Because(ErrDenied, what+` matches the pattern "`+fault.QuoteShort(pattern)+`"; to allow this, drop that from Deny`)
}

// errEscapes words a refusal outside the roots. Apart from marker, the kind of
// cache that the path landed in, it depends on the request alone, so that it
// says nothing about what exists. It repeats no part of path, which a file
// system has prefixed with a host path.
func (p *policy) errEscapes(path string, use usage, marker string) error {
	typed := strings.FieldsFunc(path, isSeparator)
	why := "it is outside every root"
	if slices.Contains(typed, "..") {
		// Where the walk stopped would show how much of the path exists.
		why, marker = why+`, or has a ".." there (give the path without one)`, ""
	}
	marker = cmp.Or(spelledMarker(typed), marker)
	field, suffix := "Writable", writableSuffix
	if !use.writes() {
		field, suffix = "ReadOnly", readOnlySuffix
	}
	if p.config.EnvPrefix != "" {
		field += " or " + fault.QuoteShort(p.config.EnvPrefix+suffix)
	}
	why += "; to allow this, list its directory in " + field
	if marker != "" && !use.writes() && !p.config.AdmitCaches {
		why += ", or set AdmitCaches if it lies in the package cache " + marker
	}
	return fault.Because(fault.ErrEscapes, why)
}

func isSeparator(r rune) bool { return r == '/' || r == os.PathSeparator }
