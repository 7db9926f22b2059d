package jail

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/denylist"
	"github.com/containment/containment/internal/sys"
)

var errLeadsOut = errors.New("a link in a writable root leads it out of that root; give the path of the file itself")

// addIgnoreFile makes an ignore file read-only, and turns its lines into rules.
func (l *loader) addIgnoreFile(source, entry string, conf configuredPath) {
	if l.project == nil {
		return // The lines need Root, whose failure is already reported.
	}
	lines, err := l.readIgnoreFile(&conf)
	if err != nil {
		l.fail(source, entry, err)
		return
	}
	if conf.end().kind == sys.Missing {
		l.unmatched = append(l.unmatched, Unmatched{source, entry, conf.String() + " does not exist"})
	}
	file := newRootRule(source, entry, conf.realPath, Read)
	for _, path := range append(conf.unlinked, conf.realPath) {
		l.readOnly = append(l.readOnly, &rootRule{Root: file.Root, path: path, role: onlyProtects})
	}
	for _, path := range append(conf.via, conf.realPath) {
		l.protected = append(l.protected, protectedPath{path, file})
	}

	dir := l.partsFromProject(conf)
	for i, text := range lines {
		line := denylist.ParseLine(text)
		rule := &denyRule{entry: strings.TrimSuffix(text, "\r"), file: file, line: i + 1, negated: line.Negated, dirOnly: line.DirOnly}
		if line.Warning != "" {
			l.unmatched = append(l.unmatched, Unmatched{source, entry + ":" + strconv.Itoa(rule.line), `"` + rule.entry + `": ` + line.Warning})
		}
		if line.Parts != nil {
			l.deny.add(rule, slices.Concat(dir, line.Parts))
		}
	}
}

// readIgnoreFile returns the lines of an ignore file, or none if it is missing. The file
// may come from a cloned repository, so it is opened as a request would open it.
func (l *loader) readIgnoreFile(conf *configuredPath) (lines []string, err error) {
	for _, root := range l.listedWritable {
		if l.passesLinkIn(*conf, root) && l.liesIn(&conf.realPath, &root) != same {
			return nil, errLeadsOut
		}
	}
	if err := l.holdNearest(&conf.realPath); err != nil {
		return nil, err
	}
	if conf.end().kind == sys.Missing {
		return nil, l.checkMissing(*conf)
	}
	err = conf.act(conf.nearestHeld(conf.last()), conf.last(), func(files *containment.Root, name string) error {
		f, _, err := (*confine.Root)(files).Open(confine.Request{Name: name, Want: confine.WantRegular})
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }()
		lines, err = denylist.ReadLines(conf.end().name, f)
		return err
	})
	return lines, err
}

// partsFromProject returns patterns for the names that lead from the project to the
// directory at which the lines of an ignore file start, or none if that lies elsewhere.
func (l *loader) partsFromProject(conf configuredPath) (parts []string) {
	path, project := conf.realPath, &l.project.root.path
	if n := len(conf.unlinked); n > 0 && conf.unlinked[n-1].end().kind == sys.Symlink {
		path = conf.unlinked[n-1] // The lines are meant for the place of the link, and not for that of its target.
	}
	dir := path.last() - 1
	if strings.HasSuffix(filepath.ToSlash(path.String()), "/.git/info/exclude") {
		dir -= 2 // Git starts this file at the top of the work tree.
	}
	for i := dir; i >= 0; i-- {
		if l.compare(&path, i, project, project.last()) != different {
			return parts
		}
		parts = slices.Insert(parts, 0, denylist.Escape(path.components[i].name))
	}
	return nil
}
