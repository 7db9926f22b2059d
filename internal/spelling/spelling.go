// Package spelling tells from its text whether a file system could find a name under
// another spelling.
package spelling

// OnlyCases reports that name, which may have several components, has no spellings
// other than the letter cases of ASCII. That rules out the forms of Unicode, short names,
// streams, the dots and spaces that FAT drops, and the characters that CIFS replaces.
func OnlyCases(name string) bool {
	for i := range len(name) {
		c, isLast := name[i], i+1 == len(name) || name[i+1] == '/'
		if c < ' ' || c >= '~' || c == '\\' || c == ':' || isLast && (c == '.' || c == ' ') {
			return false
		}
	}
	return true
}
