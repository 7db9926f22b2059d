package main

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containment/containment/internal/denylist"
	"github.com/containment/containment/jail"
)

// explainPatterns says how the jail on project has read each pattern of Deny, unless
// that is just as path.Match reads it.
func explainPatterns(config jail.Config, project string) (lines []diagnosis) {
	for _, entry := range config.Deny {
		pattern, _ := denylist.Parse(entry, config.Literal) // jail.New has accepted it.
		if pattern.Negated || pattern.Readings == nil || pattern.IsPlain(entry) {
			continue
		}
		var readings []string
		for _, r := range pattern.Readings {
			readings = append(readings, explainReading(r, filepath.ToSlash(project)))
		}
		lines = append(lines, diagnosis{Kind: "pattern", Source: "Deny", Entry: entry, Detail: "denies " + strings.Join(readings, ", and ")})
	}
	return lines
}

func explainReading(r denylist.Reading, project string) string {
	quoted := func(text string) string { return "'" + text + "'" }
	if r.Dir == "" {
		return quoted(strings.Join(r.Parts, "/")) + " at any depth"
	}
	dir, inProject := strings.CutPrefix(r.Dir, "./")
	text := quoted(strings.Join(r.Parts, "/"))
	if dir != "" {
		text = quoted(strings.Join(slices.Concat([]string{strings.TrimSuffix(dir, "/")}, r.Parts), "/"))
	}
	if inProject {
		text, dir = text+" from the project", path.Join(project, dir)
	} else {
		text += " on the host"
	}
	// The project's own path is exempt, which matters if the pattern covers it.
	covers := path.Join(append([]string{denylist.Escape(dir)}, r.Parts...)...)
	for above := project; above != path.Dir(above); above = path.Dir(above) {
		if matched, _ := path.Match(covers, above); matched {
			return text + " (but not the project)"
		}
	}
	return text
}
