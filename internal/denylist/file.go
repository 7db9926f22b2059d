package denylist

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/textfile"
)

const maxFileSize = 1 << 20

// loneCR finds a carriage return that ends a line by itself, unlike that in "Icon[\r]".
var loneCR = regexp.MustCompile(`\r([^\]\r\n])`)

// ReadFile returns the patterns in a file that has one a line. It skips blank lines
// and those that start with "#". The file is UTF-8, or UTF-16 with a byte order mark.
func ReadFile(name string) (patterns []string, err error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, fault.Path("open", name, err)
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(textfile.NewReader(f), maxFileSize+1))
	if err != nil {
		return nil, fault.Path("read", name, err)
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", fault.QuoteShort(name))
	}
	for i, line := range strings.Split(loneCR.ReplaceAllString(string(data), "\n$1"), "\n") {
		start := strings.TrimLeftFunc(line, isBlank)
		isSkipped := start == "" || start[0] == '#'
		// A pattern that was decoded wrongly would load, and match nothing.
		if strings.Contains(line, "\x00") || !isSkipped && strings.ContainsRune(line, '\ufffd') {
			return nil, fmt.Errorf("%s:%d: the line is not UTF-8 text; save the file as UTF-8", fault.QuoteShort(name), i+1)
		}
		if !isSkipped {
			patterns = append(patterns, trimEnd(line, isBlank))
		}
	}
	return patterns, nil
}
