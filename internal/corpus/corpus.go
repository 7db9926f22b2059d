// Package corpus embeds corpus.json, the cases that say what "inside" means.
package corpus

import (
	_ "embed"
	"encoding/json"
	"fmt"
)

//go:embed corpus.json
var data []byte

// Corpus is one tree and the verdicts on it. $TOP stands for the real path of
// the directory that holds the tree.
type Corpus struct {
	Tree  []string `json:"tree"`
	Check []Case   `json:"check"`
	Join  []Case   `json:"join"`
}

// Case is a verdict for Check(Base, Path) or for Join($TOP/store, Name).
type Case struct {
	Base   string `json:"base"`
	Path   string `json:"path"`
	Name   string `json:"name"`
	Want   string `json:"want"`   // "ok", or the name of a sentinel error
	Result string `json:"result"` // of Join, relative to $TOP/store
	Why    string `json:"why"`
}

// Host returns the cases that hold on this system.
func Host() (Corpus, error) {
	var c Corpus
	if err := json.Unmarshal(data, &c); err != nil {
		return Corpus{}, fmt.Errorf("corpus.json: %w", err)
	}
	return c, nil
}
