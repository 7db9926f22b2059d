package jail

import (
	"path"

	"github.com/containment/containment"
)

// WithoutFastPath has every request decided by the walker.
func (j *Jail) WithoutFastPath() { j.policy.fastRoots = nil }

// StoresBytes reports whether dir is on a file system that is known to have no aliases.
func StoresBytes(dir *containment.Root) (bool, error) {
	in := nameFinder{policy: &policy{}}
	defer in.probe.close()
	path, err := in.follow(dir.Name())
	return err == nil && !in.mayHaveAliases(&path.realPath, path.last()), err
}

// SpellingKey is spellingKey.
var SpellingKey = spellingKey

// QuickAndFullAnswers says whether a pattern lets name through, with and without the
// test of its literal parts.
func QuickAndFullAnswers(text, name string) (quick, full bool) {
	if _, err := path.Match(text, ""); err != nil {
		return false, false
	}
	var folded foldedName
	folded.set(name)
	g := newGlob(text, false)
	bare := glob{text: g.text, letters: g.letters, folded: g.folded}
	return !g.matches(&folded), !bare.matches(&folded)
}
