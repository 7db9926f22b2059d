package jail

import (
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/containment/containment/internal/denylist"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/walk"
)

// loadDeny turns Deny and DenyExcept into a denyList. It runs once the roots are held.
func (l *loader) loadDeny() {
	for _, entry := range l.config.Deny {
		pattern, err := denylist.Parse(entry, l.config.Literal)
		if err != nil {
			l.fail("Deny", entry, fault.Wrap(fault.ErrBadRoot, err))
			continue
		}
		if pattern.Negated {
			l.unmatched = append(l.unmatched, Unmatched{"Deny", entry, `a leading "!" opens nothing; to let a name through, list it in DenyExcept`})
		}
		for _, r := range pattern.Readings {
			if r.Dir == "" {
				l.deny.add(&denyRule{entry: entry}, r.Parts)
			} else if err := l.denyPath(entry, r); err != nil {
				l.fail("Deny", entry, err)
				break
			}
		}
	}
	for _, entry := range l.config.DenyExcept {
		if err := denylist.CheckException(entry); err != nil {
			l.fail("DenyExcept", entry, fault.Wrap(fault.ErrBadRoot, err))
		} else if entry != "" {
			l.deny.exceptions = append(l.deny.exceptions, entry)
		}
	}
}

// denyPath denies a path where it leads now, and where it would lead without its links.
func (l *loader) denyPath(entry string, r denylist.Reading) error {
	if l.project == nil {
		return nil // The path needs Root, whose failure is already reported.
	}
	rule := &denyRule{entry: entry, isPath: true}
	dir, project := filepath.FromSlash(r.Dir), &l.project.root.path
	switch {
	case strings.HasPrefix(r.Dir, "./"):
		dir = under(project.String(), dir)
	case !filepath.IsAbs(dir):
		dir = project.volume + dir
		fallthrough
	default:
		rule.isSecret = !strings.ContainsAny(entry[:1], "~$")
	}
	conf, parts, err := l.followAsFarAsPossible(rule, dir, r.Parts)
	if err != nil {
		return err
	}
	if len(parts) == 0 && l.isAt(&conf.realPath, project) == same {
		l.unmatched = append(l.unmatched, Unmatched{"Deny", entry, conf.String() + ` is the project, which stays open; write "*" to deny all that is in it`})
	}
	for _, path := range append(conf.unlinked, conf.realPath) {
		l.denyBelow(rule, path, parts)
	}
	// Replacing one of these would make the entry lead to a place that is not denied.
	guard := &rootRule{Root: Root{Source: "Deny", Entry: entry, Access: Read}, denies: rule}
	for _, path := range conf.via {
		l.protected = append(l.protected, protectedPath{path, guard})
	}
	return nil
}

// followAsFarAsPossible follows dir. The names that cannot be looked up, such as those
// in a directory that the process may not search, move to the front of parts.
//
// A client that cleared the way could make them lead to a place that no rule names. So
// what stopped the walk must stay: a file or a loop joins via, and a missing entry is denied.
func (l *loader) followAsFarAsPossible(rule *denyRule, dir string, parts []string) (configuredPath, []string, error) {
	var obstacles []realPath
	for {
		conf, err := l.follow(dir)
		parent, name := filepath.Split(strings.TrimRightFunc(dir, isSeparator))
		if err == nil || sys.IsServerFault(err) || treeChanged(err) || name == "" || name == ".." {
			conf.via = append(conf.via, obstacles...)
			return conf, parts, err
		}
		obstacles = append(append(obstacles, conf.via...), conf.realPath)
		if conf.last() > 0 && conf.end().kind == sys.Missing && errors.Is(walk.OSCause(err), fs.ErrNotExist) {
			l.denyBelow(rule, conf.realPath, nil)
		}
		if dir = parent; name != "." {
			parts = append([]string{denylist.Escape(name)}, parts...)
		}
	}
}

// denyBelow adds a rule for what matches parts below path, or for path itself.
func (l *loader) denyBelow(rule *denyRule, path realPath, parts []string) {
	var names []string
	for _, c := range path.components[1:] {
		names = append(names, denylist.Escape(c.name))
	}
	if names = append(names, parts...); names == nil {
		names = []string{"*"}
	}
	if runtime.GOOS == "darwin" {
		// A firmlink gives most paths a twin, which a read from "/" takes by its names alone.
		l.deny.add(rule, append([]string{"System", "Volumes", "Data"}, names...))
	}
	first := l.deny.add(rule, names)
	for k, c := range path.components {
		if k == 0 || c.kind != sys.Directory || !c.id.Known() {
			continue
		}
		known := l.deniedWays[c.id]
		i := slices.IndexFunc(known, func(w deniedWay) bool { return w.dir.String() == path.upTo(k) })
		if i < 0 {
			i, known = len(known), append(known, deniedWay{dir: realPath{path.volume, path.components[:k+1]}})
		}
		known[i].steps = append(known[i].steps, first+k-1)
		l.deniedWays[c.id] = known
	}
}
