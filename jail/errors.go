package jail

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/containment/containment/internal/fault"
)

var (
	errTilde = fault.Because(fault.ErrInvalidName,
		`a leading "~" is not expanded to the home directory; give an absolute path, or "./~" for an entry of that name`)
	errNotation = fault.Because(fault.ErrInvalidName,
		`it starts like a URL or a path of Windows; give a plain path of this system, or put "./" before an entry of that name`)
	errAdmitted      = fault.Because(ErrReadOnly, "it was admitted for reading only; list its directory in Writable to allow this")
	errHoldsReadOnly = fault.Because(ErrReadOnly, "it holds the place of a read-only root; take that out of ReadOnly to allow this")
	errTemporary     = fault.Because(ErrDenied, "a component has a name that is reserved for temporary files; choose another name")

	// errOutside stands for every failure outside the roots, until errEscapes words it.
	errOutside = fault.ErrEscapes
)

// setting names the entry that made r, unless that would show a host path.
func (r *rootRule) setting() string {
	if !filepath.IsLocal(r.Entry) {
		return "its entry in " + fault.QuoteShort(r.Source)
	}
	return `the entry "` + fault.QuoteShort(r.Entry) + `" in ` + fault.QuoteShort(r.Source)
}

func errGone(r *rootRule) error {
	return fault.Because(fault.ErrNoRoot, "the root that is set by "+fault.QuoteShort(r.Source)+
		" has been removed or moved since the jail was made, and no real directory stands in its place")
}

func errReadOnly(r *rootRule) error {
	return fault.Because(ErrReadOnly, "it lies in a read-only root; to allow this, drop "+r.setting()+" and have Root or Writable cover the path")
}

// errIsRoot refuses to remove or replace r itself.
func errIsRoot(r *rootRule) error {
	if r.Access == Write {
		return fault.Because(fault.ErrIsRoot, "no root can be removed or replaced, and this one is set by "+fault.QuoteShort(r.Source))
	}
	return fault.Wrap(errReadOnly(r), fault.ErrIsRoot)
}

// errProtected refuses to remove or replace something on the way to r.
func errProtected(r *rootRule) error {
	if r.denies != nil {
		return r.denies.errOnTheWay()
	}
	if r.Access == Write {
		return fault.Because(fault.ErrIsRoot, "it leads to a root, which cannot be removed or replaced; to allow this, drop "+r.setting())
	}
	return fault.Because(ErrReadOnly, "it leads to a read-only root; to allow this, drop "+r.setting())
}

// A denial says what matched which rule of Deny. The zero denial is for a name of
// which the file system cannot say which entry it is.
type denial struct {
	what string
	rule *denyRule
}

// err returns the refusal, or nil for a nil denial.
func (d *denial) err() error {
	switch {
	case d == nil:
		return nil
	case d.rule == nil:
		return fault.Because(ErrDenied, "a component may be another spelling of a name in Deny or IgnoreFiles; give the name that its directory lists")
	}
	return d.rule.refuse(d.what + " matches")
}

// cause names what is behind the denial, for an operator.
func (d *denial) cause() string {
	if d.rule == nil {
		return "Deny, since its directory does not say which entry it is"
	}
	if d.rule.file != nil {
		return d.rule.place()
	}
	return "the pattern " + d.rule.entry
}

// place names the line of an ignore file that r is, and shows no host path.
func (r *denyRule) place() string {
	name := r.file.Entry
	if !filepath.IsLocal(name) || strings.ContainsAny(name[:1], "~$") {
		name = filepath.Base(name)
	}
	return "line " + strconv.Itoa(r.line) + ` of "` + fault.QuoteShort(name) + `"`
}

// refuse words a refusal whose reason starts with how, and ends with the pattern.
func (r *denyRule) refuse(how string) error {
	pattern := ` the pattern "` + fault.QuoteShort(r.entry) + `"`
	if r.file != nil {
		return fault.Because(ErrDenied, how+pattern+" in "+r.place()+"; to allow this, change that line or drop the file from IgnoreFiles")
	}
	if r.isSecret {
		pattern = " a pattern for a path on the host"
	}
	return fault.Because(ErrDenied, how+pattern+"; to allow this, drop that from Deny")
}

// errOnTheWay refuses a change that could uncover or create what r denies.
// "/home/bob/keys" is a path from the project too, and a client that has named only
// "home" must not learn the rest.
func (r *denyRule) errOnTheWay() error {
	const how = "it lies on the way to what matches"
	if r.file != nil {
		// The client has guessed no part of the line, and may be unable to read its file.
		return fault.Because(ErrDenied, how+" "+r.place()+"; to allow this, change that line or drop the file from IgnoreFiles")
	}
	if strings.HasPrefix(r.entry, "/") {
		return fault.Because(ErrDenied, how+` a pattern that starts with "/"; to allow this, drop that from Deny`)
	}
	return r.refuse(how)
}

// errEscapes words a refusal outside the roots. marker is the kind of cache that
// the path landed in. Apart from that, the wording depends on the request alone,
// so that it says nothing about what exists. It repeats no part of path, because
// the file system from FS puts a host path before the client's name.
func (p *policy) errEscapes(path string, use usage, marker string) error {
	typed := strings.FieldsFunc(path, isSeparator)
	why := "it is outside every root"
	if slices.Contains(typed, "..") {
		// Where the walk stopped would show how much of the path exists.
		why, marker = why+`, or has a ".." there (give the path without one)`, ""
	}
	marker = cmp.Or(typedCacheMarker(typed), marker)
	field, suffix := "Writable", writableSuffix
	if use.reads() {
		field, suffix = "ReadOnly", readOnlySuffix
	}
	if p.config.EnvPrefix != "" {
		field += " or " + fault.QuoteShort(p.config.EnvPrefix+suffix)
	}
	why += "; to allow this, list its directory in " + field
	if marker != "" && use.reads() && !p.config.AdmitCaches {
		why += ", or set AdmitCaches if it lies in the package cache " + marker
	}
	return fault.Because(fault.ErrEscapes, why)
}

func isSeparator(r rune) bool { return r == '/' || r == os.PathSeparator }
