package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// record is a value that a command prints with -json.
type record interface{ isRecord() }

// writeRecord prints r as JSON, or else as its String method does.
func writeRecord(w io.Writer, r record, asJSON bool) error {
	if asJSON {
		return writeJSON(w, r)
	}
	_, err := fmt.Fprintln(w, r)
	return err
}

// unlessUTF8 returns the bytes of text that a JSON string cannot hold, or nil.
func unlessUTF8(text string) []byte {
	if utf8.ValidString(text) {
		return nil
	}
	return []byte(text)
}

// writeJSON prints r as one line. Beyond what JSON demands, it escapes every
// unprintable character, since the line may be read on a terminal.
func writeJSON(w io.Writer, r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	line := make([]byte, 0, len(data)+1)
	for _, c := range string(data) {
		if strconv.IsGraphic(c) {
			line = append(line, string(c)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	_, err = w.Write(append(line, '\n'))
	return err
}
