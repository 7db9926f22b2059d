package denylist

import (
	"fmt"
	"io"
	"os"
	"strings"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/containment/containment/internal/fault"
)

const maxFileSize = 1 << 20

// ReadFile returns the patterns in a file that has one a line. It skips blank lines
// and those that start with "#". The file is UTF-8, or UTF-16 with a byte order mark.
func ReadFile(name string) (patterns []string, err error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, fault.Path("open", name, err)
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, textunicode.BOMOverride(textunicode.UTF8.NewDecoder())), maxFileSize+1))
	if err != nil {
		return nil, fault.Path("read", name, err)
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", fault.QuoteShort(name))
	}
	text, newline := string(data), "\n"
	if !strings.Contains(text, newline) {
		newline = "\r"
	}
	for i, line := range strings.Split(text, newline) {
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
