package jail

// WithoutFastPath has every request decided by the walker.
func (j *Jail) WithoutFastPath() { j.policy.fastRoots = nil }

// SpellingKey is spellingKey.
var SpellingKey = spellingKey
