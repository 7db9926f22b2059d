package jail

import "github.com/containment/containment"

// WithoutFastPath has every request decided by the walker.
func (j *Jail) WithoutFastPath() { j.policy.fastRoots = nil }

// StoresBytes reports whether dir is on a file system that is known to have no aliases.
func StoresBytes(dir *containment.Root) (bool, error) {
	in := inspector{policy: &policy{}}
	defer in.probe.close()
	path, err := in.follow(dir.Name())
	return err == nil && !in.mayHaveAliases(&path.realPath, path.last()), err
}

// SpellingKey is spellingKey.
var SpellingKey = spellingKey

// QuickAndFullAnswers says twice whether pattern leaves no doubt about name.
func QuickAndFullAnswers(text, name string) (quick, full bool) {
	if checkPattern(text) != nil {
		return false, false
	}
	d := denyList{patterns: []pattern{newPattern(text)}}
	return d.clearlyAllows(name), d.match(name) == "" && !d.doubts(name) && !isOpaque(name)
}
