package jail

import (
	"os"
	"runtime"
	"slices"

	"github.com/containment/containment/internal/expand"
	"github.com/containment/containment/internal/sys"
)

// findHomes resolves the home directory, under each path that it has.
func (l *loader) findHomes() {
	platform, err := expand.Home()
	if err != nil {
		l.fail("HOME", "~", err)
	}
	for _, home := range slices.Compact([]string{os.Getenv("HOME"), platform}) {
		if home == "" {
			continue
		}
		// A firmlink gives /Users a second set of ancestors.
		if conf := l.addHome(home); runtime.GOOS == "darwin" {
			l.addHome("/System/Volumes/Data" + conf.String())
		}
	}
}

func (l *loader) addHome(home string) configuredPath {
	conf, err := l.follow(home)
	if sys.IsServerFault(err) || treeChanged(err) {
		l.fail("HOME", home, err)
	}
	if err != nil {
		l.add(&conf.realPath, "", sys.Info{}) // A missing end keeps the ancestors that were found as ancestors of home.
	}
	l.homes = append(l.homes, conf)
	return conf
}

// breadth says in what way path is far more than a project, or returns "".
func (l *loader) breadth(path *realPath) string {
	if path.last() == 0 {
		return "the whole file system"
	}
	if path.end().kind != sys.Directory {
		return ""
	}
	holds := func(entry realPath) bool { return l.liesIn(&entry, path) != different }
	for _, home := range l.homes {
		if l.isAt(&home.realPath, path) != different {
			return "the whole home directory"
		}
		if holds(home.realPath) || slices.ContainsFunc(home.via, holds) {
			return "an ancestor of the home directory"
		}
	}
	return ""
}
