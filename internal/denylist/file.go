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

// ReadFile returns the entries for Deny in a file that has one a line. It skips blank
// lines and those that start with "#".
func ReadFile(name string) (patterns []string, err error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, fault.Path("open", name, err)
	}
	defer func() { _ = f.Close() }()
	lines, err := ReadLines(name, f)
	for _, line := range lines {
		if !isSkipped(line) {
			patterns = append(patterns, trimEnd(line, isBlank))
		}
	}
	return patterns, err
}

// ReadLines returns the lines of a file of patterns, which is UTF-8, or UTF-16 with a
// byte order mark. A line keeps the carriage return before its line feed.
func ReadLines(name string, r io.Reader) ([]string, error) {
	limited := &io.LimitedReader{R: r, N: maxFileSize + 1}
	data, err := io.ReadAll(textfile.NewReader(limited))
	if err != nil {
		return nil, fault.Path("read", name, err)
	}
	if limited.N == 0 {
		return nil, fmt.Errorf("%s is larger than 1 MiB", fault.QuoteShort(name))
	}
	lines := strings.Split(loneCR.ReplaceAllString(string(data), "\n$1"), "\n")
	for i, line := range lines {
		// A pattern that was decoded wrongly would load, and match nothing. The search for
		// U+FFFD finds bytes that are not UTF-8 too.
		if strings.Contains(line, "\x00") || !isSkipped(line) && strings.ContainsRune(line, '\ufffd') {
			return nil, fmt.Errorf("%s:%d: the line is not UTF-8 text; save the file as UTF-8", fault.QuoteShort(name), i+1)
		}
	}
	return lines, nil
}

func isSkipped(line string) bool {
	start := strings.TrimLeftFunc(line, isBlank)
	return start == "" || start[0] == '#'
}
