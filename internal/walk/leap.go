package walk

import (
	"errors"
	"strings"

	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// A leap crosses a run of directories in one system call, which fails if there
// is a link among them. The walk learns no more of them than that, so it leaps
// only where it need not look for the root: inside, and along the root's own
// spelling. A leap that fails changes nothing.

const (
	minLeap      = 2    // directories; one is cheaper to look up
	maxLeapBytes = 2048 // with the cursor's own path, below PATH_MAX
)

// errLeapt has a pinned walk done again step by step: it cannot check a ".." into
// a directory whose identity it skipped.
var errLeapt = errors.New("climbed into a leap")

// leap crosses the directories with which the next text starts.
func (w *Position) leap() {
	if w.stepwise || w.stumbled || !w.Inside() || w.Here().Kind != sys.Directory {
		return
	}
	t := &w.pending[len(w.pending)-1]
	end, count := 0, 0
	for {
		name, rest, _ := strings.Cut(t.rest[end:], "/")
		if rest == "" || rest[0] == '/' || name == "." || name == ".." || end+len(name) > maxLeapBytes {
			break
		}
		end, count = end+len(name)+1, count+1
	}
	if count < minLeap {
		return
	}
	if w.stumbled = !w.cross(t.rest[:end]); !w.stumbled {
		t.rest = t.rest[end:]
	}
}

// leapToRoot starts the walk of an absolute path in the root, if the path begins
// with the root's spelling. It returns what is left to read.
func (w *Position) leapToRoot(path string) (rest string, ok bool) {
	base := w.opt.Spelled
	if rest, ok = below(base, path); !ok || w.stepwise || pathtext.HasDotDot(base) {
		return "", false
	}
	w.cursor.Start(sys.Top(""))
	w.levels[0] = Level{Info: sys.Info{Kind: sys.Directory}, leapt: true}
	if !w.cross(base) {
		return "", false
	}
	w.root = len(w.levels) - 1
	return rest, true
}

func (w *Position) cross(run string) bool {
	if !w.cursor.Leap(run) {
		return false
	}
	for name := range strings.SplitSeq(run, "/") {
		if name != "" && name != "." {
			w.top().searched = true
			w.append(name, sys.Info{Kind: sys.Directory})
			w.top().leapt = true
		}
	}
	return true
}
