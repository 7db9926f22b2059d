// Package corpus embeds corpus.json, the cases that say what "inside" means.
// README.md describes the file.
package corpus

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"runtime"

	"github.com/containment/containment/internal/pathtext"
)

//go:embed corpus.json
var data []byte

// Corpus is one tree and the verdicts on it. $TOP stands for the real path of
// the directory that holds the tree.
type Corpus struct {
	About    string            `json:"about"`
	Tree     []string          `json:"tree"`
	Check    []Case            `json:"check"`
	Join     []Case            `json:"join"`
	Segment  []Case            `json:"segment"`
	Mistakes map[string]string `json:"mistakes"` // plain words for each value of Shows
}

// Case is a verdict for Check(Base, Path), for Join($TOP/store, Name) or for
// CheckSegment(Name).
type Case struct {
	Base string `json:"base"`
	Path string `json:"path"`
	Name string `json:"name"`
	Verdict
	Why string `json:"why"`

	Only    string   `json:"only"`    // "unix" or "windows", if the case is for one alone
	Windows *Verdict `json:"windows"` // replaces the verdict on Windows
	Folded  string   `json:"folded"`  // replaces Want where letter case is folded
}

// hasDotDot reports whether a path in the case has a "..", which Go on WASI
// collapses as Windows does.
func (c Case) hasDotDot() bool {
	return pathtext.HasDotDot(c.Base + "/" + c.Path + "/" + c.Name)
}

// Verdict is the right answer to a case on one system.
type Verdict struct {
	Want     string `json:"want"`     // OK, or the name of a sentinel error
	Result   string `json:"result"`   // of Join, relative to $TOP/store
	Advisory bool   `json:"advisory"` // the opposite answer does no harm
	Shows    string `json:"shows"`    // the mistake that the case isolates, if any
}

// OK is the Want of a case that must be accepted.
const OK = "ok"

// Host returns the cases that hold on this system, on every file system.
func Host() (Corpus, error) {
	return load(runtime.GOOS, func(c *Case) bool { return c.Folded == "" })
}

// For returns the cases that hold on the system goos, on a file system that
// folds letter case or on one that does not.
func For(goos string, foldsCase bool) (Corpus, error) {
	return load(goos, func(c *Case) bool {
		if foldsCase && c.Folded != "" {
			c.Want = c.Folded
		}
		return true
	})
}

func load(goos string, keep func(*Case) bool) (Corpus, error) {
	var all Corpus
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&all); err != nil {
		return Corpus{}, fmt.Errorf("corpus.json: %w", err)
	}
	other := "windows"
	if goos == "windows" {
		other = "unix"
	}
	for _, list := range []*[]Case{&all.Check, &all.Join, &all.Segment} {
		var kept []Case
		for _, c := range *list {
			if c.Windows != nil && (goos == "windows" || goos == "wasip1" && c.hasDotDot()) {
				c.Verdict = *c.Windows
			}
			if c.Only != other && keep(&c) {
				kept = append(kept, c)
			}
		}
		*list = kept
	}
	return all, nil
}
