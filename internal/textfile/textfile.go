// Package textfile turns the bytes of a list that a person has saved into text.
package textfile

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns the text in r without its byte order mark. After the mark of UTF-16,
// which PowerShell's ">" writes, it converts the text to UTF-8. Otherwise it keeps every
// byte as it is, since a file name need not be UTF-8.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
