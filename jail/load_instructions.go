package jail

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

// inWritable reports whether path lies where a cloned repository could have put it.
func (l *loader) inWritable(path realPath) bool {
	return slices.ContainsFunc(l.listedWritable, func(dir realPath) bool { return l.liesIn(&path, &dir) != different })
}

// passesWritableLink reports whether a link in a writable root decides where conf leads.
func (l *loader) passesWritableLink(conf configuredPath) bool {
	return slices.ContainsFunc(l.listedWritable, func(root realPath) bool { return l.passesLinkIn(conf, root) })
}

func (l *loader) passesLinkIn(conf configuredPath, root realPath) bool {
	return slices.ContainsFunc(conf.via, func(path realPath) bool {
		return len(path.components) > 0 && path.end().kind == sys.Symlink && l.liesIn(&path, &root) != different
	})
}

// addInstructions adds an instruction directory, and reports whether its links
// may admit their targets.
func (l *loader) addInstructions(source, entry string, conf configuredPath) bool {
	viaWritableLink := l.passesWritableLink(conf)
	if viaWritableLink && l.verdictOn(&conf.realPath).root == nil {
		l.unmatched = append(l.unmatched, Unmatched{source, entry, "a link in a writable root leads it outside every root"})
		return false
	}
	l.addReadOnly(source, entry, conf)
	return !viaWritableLink && !l.inWritable(conf.realPath) && conf.end().kind == sys.Directory
}

// admitLinks admits the targets of the links in an instruction directory.
func (l *loader) admitLinks(instructions configuredPath) {
	dir, due := instructions.String(), l.verdictOn(&instructions.realPath).due
	entries, err := os.ReadDir(dir)
	if sys.IsServerFault(err) {
		l.fail("InstructionDirs", dir, err)
	} else if err != nil {
		l.unmatched = append(l.unmatched, Unmatched{"InstructionDirs", dir, "it cannot be listed: " + fault.StripPath(err).Error()})
	}
	for _, e := range entries {
		link := filepath.Join(dir, e.Name())
		fi, err := e.Info()
		if sys.IsServerFault(err) {
			l.fail("InstructionDirs", link, err)
		}
		if err != nil || sys.KindOf(fi) != sys.Symlink {
			continue
		}
		if why := l.admitLink(link, due); why != "" {
			l.unmatched = append(l.unmatched, Unmatched{"InstructionDirs", link, why})
		}
	}
}

// admitLink admits the target of link if need be, or says why it may not.
func (l *loader) admitLink(link string, due dueSteps) string {
	if rule := l.deny.advance(due, filepath.Base(link)).denies.file; rule != nil {
		return "it is denied by " + (&denial{rule: rule}).cause()
	}
	conf, err := l.follow(link)
	if sys.IsServerFault(err) || treeChanged(err) {
		l.fail("InstructionDirs", link, err)
	}
	if err != nil {
		return err.Error()
	}
	r := newRootRule("InstructionDirs", link, conf.realPath, Read)
	switch v, breadth := l.verdictOn(&r.path), l.breadth(&r.path); {
	case conf.end().kind == sys.Missing:
		return "its target " + r.Path + " does not exist"
	case v.root != nil, v.inLinkTarget:
		return ""
	case conf.end().kind == sys.Special:
		return "its target is neither a directory nor a regular file"
	case breadth != "":
		return "its target is " + breadth
	case l.passesWritableLink(conf):
		return "it goes through a link in a writable root"
	case v.denied != nil:
		return "its target is denied by " + v.denied.cause()
	case l.admittedLinks == maxAdmitted:
		return "the limit of 256 admissions is reached"
	}
	r.role, r.Relaxes = linkTarget, "the target of the link "+link
	l.admittedLinks++
	l.roots, l.readOnly = append(l.roots, r), append(l.readOnly, r)
	l.allowPassage(r.path)
	return ""
}
