package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/containment/containment"
)

const manifestName, maxManifest = "manifest.json", 1 << 20

type manifest struct {
	ID          string   `json:"id"`
	OutputDir   string   `json:"output_dir"`
	ContextFile string   `json:"context_file"`
	Files       []string `json:"files"`
}

// readManifest returns the manifest of a bundle, if every name in it is safe to
// use. bundle must be confined, as the FS of a containment.Root is.
func readManifest(bundle fs.FS) (manifest, error) {
	m, err := decode(bundle)
	if err == nil {
		err = m.check(bundle)
	}
	if err != nil {
		return manifest{}, fmt.Errorf("%s: %w", manifestName, err)
	}
	return m, nil
}

func (m manifest) check(bundle fs.FS) error {
	for _, field := range []struct {
		key, value string
		rule       containment.Rule
	}{
		{"id", m.ID, containment.Identifier},
		{"output_dir", m.OutputDir, containment.PlainOrHidden},
		{"context_file", m.ContextFile, containment.Plain},
	} {
		if field.value == "" {
			return fmt.Errorf("%s: is missing or empty", field.key)
		}
		if err := containment.CheckSegment(field.value, field.rule); err != nil {
			return fmt.Errorf("%s: %w", field.key, err)
		}
	}
	for _, name := range m.Files {
		// Stat follows links, and fails for a name or a link that leads out.
		fi, err := fs.Stat(bundle, strings.TrimPrefix(name, "./"))
		if err != nil {
			return fmt.Errorf("files: %w", err)
		}
		if !fi.Mode().IsRegular() {
			return fmt.Errorf("files: %q: %w", name, containment.ErrNotRegular)
		}
	}
	return nil
}

func decode(bundle fs.FS) (m manifest, err error) {
	if fi, err := fs.Stat(bundle, manifestName); err == nil && fi.Size() > maxManifest {
		return m, errors.New("is larger than 1 MiB")
	}
	data, err := fs.ReadFile(bundle, manifestName)
	if errors.Is(err, fs.ErrNotExist) {
		return m, errors.New("is not at the top of the bundle; pack what is in its folder, not the folder")
	}
	if err != nil {
		return m, err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff")) // Editors on Windows add it.
	if !utf8.Valid(data) || bytes.Contains(data, []byte{0}) {
		return m, errors.New("is in another encoding; save it as UTF-8")
	}
	var syntax *json.SyntaxError
	if err = json.Unmarshal(data, &m); errors.As(err, &syntax) {
		return m, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	if err != nil {
		return m, err
	}
	return m, checkKeys(data)
}

// checkKeys refuses a valid object that readers could disagree on. encoding/json
// takes the last "id" in any letter case, and another parser takes the first.
func checkKeys(data []byte) error {
	d := json.NewDecoder(bytes.NewReader(data))
	_, err := d.Token()
	var seen []string
	for err == nil && d.More() {
		token, _ := d.Token()
		key, _ := token.(string)
		for _, ours := range []string{"id", "output_dir", "context_file", "files"} {
			if !strings.EqualFold(key, ours) {
				continue
			}
			if slices.Contains(seen, ours) {
				return fmt.Errorf("has the key %q twice", ours)
			}
			seen = append(seen, ours)
		}
		err = d.Decode(new(json.RawMessage))
	}
	return err
}
