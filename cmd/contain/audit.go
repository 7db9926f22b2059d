package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

func init() {
	commands["audit"] = command{
		args: "DIR",
		summary: "List the links in DIR that lead out, loop or dangle.\n" +
			"With -rule, also list names that break a rule. What cannot be read is listed\n" +
			"too. Paths are relative to DIR. Nothing is changed.",
		min: 1, max: 1,
		declare: func(flags *flag.FlagSet) func(console, []string) int {
			var a auditor
			flags.BoolVar(&a.asJSON, "json", false, "print one JSON object a line")
			flags.Func("rule", "check each name against a `rule`: "+ruleList+"; may be repeated", a.addRules)
			return func(c console, args []string) int { return a.run(c, args[0]) }
		},
	}
}

const ruleList = "portable, identifier, plain or plain-or-hidden"

var rulesByName = map[string]containment.Rule{
	"portable":      containment.Portable,
	"identifier":    containment.Identifier,
	"plain":         containment.Plain,
	"plainorhidden": containment.PlainOrHidden,
}

// finding is one line of output. A field of bytes is set if the text before it
// is not UTF-8, which JSON cannot hold.
type finding struct {
	Path        string `json:"path"`
	PathBytes   []byte `json:"path_base64,omitempty"`
	Kind        string `json:"kind"`
	Target      string `json:"target,omitempty"`
	TargetBytes []byte `json:"target_base64,omitempty"`
	Reason      string `json:"reason"`
}

func newFinding(path, target, kind string, why error) finding {
	f := finding{Path: path, Kind: kind, Target: target, Reason: fault.StripPath(why).Error()}
	f.PathBytes, f.TargetBytes = unlessUTF8(f.Path), unlessUTF8(f.Target)
	return f
}

func (finding) isRecord() {}

func (f finding) String() string {
	link := ""
	if f.Target != "" {
		link = " -> " + fault.Quote(f.Target)
	}
	return fmt.Sprintf("%-10s  %s%s: %s", f.Kind, fault.Quote(f.Path), link, fault.Quote(f.Reason))
}

type auditor struct {
	asJSON bool
	rules  containment.Rule
}

// addRules takes rules as the flag or as package containment spells them.
func (a *auditor) addRules(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		rule, ok := rulesByName[strings.ToLower(strings.ReplaceAll(name, "-", ""))]
		if !ok {
			return errors.New("the rules are " + ruleList)
		}
		a.rules |= rule
	}
	return nil
}

func (a *auditor) run(c console, dir string) int {
	root, err := containment.OpenRoot(dir)
	if err != nil {
		return c.fail(exitUsage, err)
	}
	defer func() { _ = root.Close() }()

	p := progress{console: c}
	var entries, found, failed int64
	counts := func() string { return fmt.Sprintf("entries: %d, findings: %d", entries, found) }
	err = root.WalkDir(".", func(path string, entry fs.DirEntry, listErr error) error {
		if path = filepath.ToSlash(path); listErr == nil && path != "." {
			entries++
		}
		findings, err := a.inspect(root, path, entry, listErr)
		if err != nil {
			failed++
			p.clear()
			c.warn(fmt.Sprintf("%s was not audited: %v", fault.Quote(path), fault.StripPath(err)))
		}
		for _, f := range findings {
			found++
			p.clear()
			if err := writeRecord(c.out, f, a.asJSON); err != nil {
				return err
			}
		}
		if entries > 0 {
			p.update(func() string { return counts() + ", at " + path })
		}
		unreadable := err != nil || slices.ContainsFunc(findings, func(f finding) bool { return f.Kind == "unreadable" })
		if unreadable && listErr == nil && entry.IsDir() {
			return fs.SkipDir // Its listing would report it again.
		}
		return nil
	})
	if err != nil {
		return c.fail(exitUsage, err)
	}
	if p.clear(); c.terminal {
		_, _ = fmt.Fprintln(c.err, counts())
	}
	switch {
	case failed > 0:
		return exitUsage
	case found > 0:
		return exitRefused
	}
	return exitOK
}

// inspect returns what is wrong with one entry, or with a directory whose listing ended
// in listErr. Its error is a fault of this process or machine, which says nothing about
// the entry.
func (a *auditor) inspect(root *containment.Root, path string, entry fs.DirEntry, listErr error) (found []finding, err error) {
	kind, target, err := "unreadable", "", listErr
	if listErr == nil && path != "." {
		target, err = examine(root, path, entry)
		if a.rules != 0 {
			if err := containment.CheckSegment(entry.Name(), a.rules); err != nil {
				found = append(found, newFinding(path, target, "invalid", err))
			}
		}
	}
	if errors.Is(err, fs.ErrNotExist) && path != "." {
		return found, nil // It was removed after it was listed.
	}
	if err == nil && target != "" {
		// The verdict is a Root's own, so that the list is what the store will refuse.
		_, err = root.Stat(path)
		kind = linkKind(err)
	}
	if err == nil || !isVerdict(err) {
		return found, err
	}
	return append(found, newFinding(path, target, kind, err)), nil
}

// examine returns the target of a link or a junction, and "" for any other entry.
func examine(root *containment.Root, path string, entry fs.DirEntry) (string, error) {
	switch {
	case entry.Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0:
		// A junction is irregular. So are other reparse points, whose target "does not exist".
		return root.Readlink(path)
	case entry.IsDir():
		// A listing works without the right to search, so try that where the mode has an r
		// without its x. For every directory of a deep tree, it would take quadratic time.
		info, err := entry.Info()
		if err == nil && (info.Mode()>>2)&^info.Mode()&0o111 != 0 {
			_, err = root.Lstat(path + "/.")
		}
		if errors.Is(err, fs.ErrPermission) { // The listing meets every other error.
			return "", err
		}
	}
	return "", nil
}

// linkKind names the reason why a link could not be followed.
func linkKind(err error) string {
	switch {
	case errors.Is(err, containment.ErrEscapes), errors.Is(err, sys.ErrMagicLink):
		return "escapes"
	case errors.Is(err, syscall.ELOOP):
		return "loop"
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return "dangling"
	}
	return "unreadable"
}
