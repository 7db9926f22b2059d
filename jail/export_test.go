package jail

// WithoutFastPath has every request decided by the walker.
func (j *Jail) WithoutFastPath() { j.policy.fastRoots = nil }

// StoresBytes is storesBytes.
var StoresBytes = storesBytes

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
