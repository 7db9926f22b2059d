package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"regexp"
	"strings"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/textfile"
)

// listed yields the paths that were given as arguments.
func listed(paths []string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for _, path := range paths {
			if !yield(path, nil) {
				return
			}
		}
	}
}

// readPaths yields the paths of a list. With nul they are taken byte for byte.
// Lines are taken as editors save them: they are decoded by package textfile, and
// then a carriage return before the line feed and empty lines are dropped.
func readPaths(c console, nul bool) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		list, end := c.in, byte(0)
		if !nul {
			list, end = textfile.NewReader(c.in), '\n'
		}
		r := bufio.NewReaderSize(list, 2*pathtext.MaxLen)
		for n := 1; ; n++ {
			path, readErr := readRecord(r, end)
			var err error
			if !nul {
				path, err = fromLine(path, n)
			} else if readErr != nil && strings.ContainsAny(path, "\r\n") {
				// Read as one path, a list of lines would hide all but its first.
				err = fmt.Errorf("path %d holds a line break and does not end in NUL; leave out -0 for a list of lines", n)
			}
			if readErr != nil && !errors.Is(readErr, io.EOF) {
				err = readErr
			}
			if err != nil {
				yield("", fmt.Errorf("standard input: %w", err))
				return
			}
			if !nul && strings.TrimSpace(path) != path {
				c.warn(fmt.Sprintf("line %d starts or ends with white space, which is taken as part of the path", n))
			}
			// An empty record is an empty path, but not after the last NUL.
			if (path != "" || nul && readErr == nil) && !yield(path, nil) || readErr != nil {
				return
			}
		}
	}
}

// readRecord reads up to the byte end. Of a record that overflows r's buffer it
// keeps the start, which is still too long to be accepted.
func readRecord(r *bufio.Reader, end byte) (string, error) {
	data, err := r.ReadSlice(end)
	record := string(bytes.TrimSuffix(data, []byte{end}))
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = r.ReadSlice(end)
	}
	return record, err
}

// fromLine returns the path on the n-th line of a list.
func fromLine(line string, n int) (string, error) {
	line = strings.TrimSuffix(line, "\r")
	switch {
	case strings.Contains(line, "\r"):
		// Read as one path, a list with such line ends would hide all but its first.
		return "", fmt.Errorf("line %d holds a carriage return; end lines with a line feed, or use -0", n)
	case strings.Contains(line, "\x00"):
		return "", fmt.Errorf("line %d holds NUL; use -0 for such a list, or save it as UTF-8", n)
	}
	return line, nil
}

var quoted = regexp.MustCompile(`^(".*"|'.*')$`)

// warnIfMisread warns of a path that looks like a mistake in how the list was
// made, unless an entry of that name exists. Such a path tends to land inside:
// with its quotation marks, "../x" starts in a new directory named `"..`.
func warnIfMisread(c console, path string) {
	var why string
	switch {
	case strings.ContainsAny(path, "\t\n\v\f\r\u0085\u2028\u2029"):
		why = "holds a line break or a tab, and is taken as one path"
	case strings.HasPrefix(path, "\ufeff"), strings.HasPrefix(path, "\xff\xfe"), strings.HasPrefix(path, "\xfe\xff"):
		why = "starts with a byte order mark, which is taken as part of the path"
	case quoted.MatchString(path):
		why = "is in quotation marks, which are taken as part of the path"
	default:
		return
	}
	if _, err := os.Lstat(path); err != nil {
		c.warn(fault.QuoteShort(path) + " " + why)
	}
}
