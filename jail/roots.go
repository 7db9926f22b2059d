package jail

import (
	"log/slog"
	"slices"

	"github.com/containment/containment/internal/fault"
)

// A Root is one place that a jail reaches.
type Root struct {
	Source  string // the field of Config, or the name of the variable
	Entry   string // the entry as it was written there
	Path    string // absolute and link-free; a lone separator for Unconfined
	Access  Access
	Relaxes string // how it reaches beyond the project, or "" if it does not
}

// An Unmatched is an entry of the configuration that matched nothing when [New]
// ran. It is often a typing mistake. A read-only path that was missing is
// protected all the same. A pattern of Deny is listed only if it cannot do what
// it seems to, as with "!x". The same holds for a line of an ignore file, such as
// "*.{pem,key}", whose Entry has the form FILE:LINE.
type Unmatched struct {
	Source string // the field of Config, or the name of the variable
	Entry  string // the entry as it was written there, or the path of a link
	Reason string // why it matched nothing, for people to read
}

// Roots lists the roots as they were resolved, and the entries that matched
// nothing. The configured roots come first, starting with the project, and then
// all that has been admitted so far. The result shows host paths.
func (j *Jail) Roots() ([]Root, []Unmatched) {
	p := j.policy
	if p == nil {
		return nil, nil
	}
	var roots []Root
	for _, r := range p.roots {
		roots = append(roots, r.Root)
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	for _, c := range p.caches {
		roots = append(roots, Root{Source: "AdmitCaches", Entry: c.marker, Path: c.path, Access: Read,
			Relaxes: "a package cache (" + c.marker + "), admitted on first use"})
	}
	return roots, slices.Clone(p.unmatched)
}

// A Relaxation is one way in which a jail reaches beyond its project.
type Relaxation struct {
	Source string // the field of Config, or the name of the variable
	Path   string // real; a lone separator for Unconfined
	Access Access
	Detail string // what it is, for people to read
}

// Relaxations lists all that reaches beyond Root: each root outside it, each
// link target and cache admitted so far, Unconfined, and any root, Root
// included, that is the home directory or one of its ancestors. It is empty when
// the jail is fully in force. It shows host paths, so it is for operators.
func (j *Jail) Relaxations() []Relaxation {
	var list []Relaxation
	roots, _ := j.Roots()
	for _, r := range roots {
		if r.Relaxes != "" {
			list = append(list, Relaxation{r.Source, r.Path, r.Access, r.Relaxes})
		}
	}
	return list
}

// Warn logs each of [Jail.Relaxations] as a warning, and each [Unmatched] of Deny
// and IgnoreFiles, since those hide less than they seem to. It uses slog.Default if l is nil.
func (j *Jail) Warn(l *slog.Logger) {
	if l == nil {
		l = slog.Default()
	}
	for _, r := range j.Relaxations() {
		l.Warn("the jail is relaxed", "source", fault.Quote(r.Source), "path", fault.Quote(r.Path),
			"access", r.Access.String(), "detail", fault.Quote(r.Detail))
	}
	_, unmatched := j.Roots()
	for _, u := range unmatched {
		if u.Source == "Deny" || u.Source == "IgnoreFiles" {
			l.Warn("a pattern does not do what it seems to", "source", u.Source, "entry", fault.Quote(u.Entry), "detail", fault.Quote(u.Reason))
		}
	}
}
