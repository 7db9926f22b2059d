package project

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var repository = os.DirFS("../../..")

// read returns the files with an extension, by name.
func read(t *testing.T, ext string) map[string]string {
	if runtime.GOARCH == "wasm" {
		t.Skip("needs the repository")
	}
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(repository, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && d.Name() == ".git" {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ext {
			return err
		}
		data, err := fs.ReadFile(repository, name)
		files[name] = strings.ReplaceAll(string(data), "\r\n", "\n")
		return err
	}))
	require.NotEmpty(t, files)
	return files
}

var (
	indent  = regexp.MustCompile(`(?m)^[\t ]+`)
	snippet = regexp.MustCompile("(?ms)^```go\n(.*?)^```")
	link    = regexp.MustCompile(`\]\(([^):#]+)[#)]`)
)

func TestSnippetsComeFromCompiledCode(t *testing.T) {
	var code strings.Builder
	for _, text := range read(t, ".go") {
		code.WriteString(indent.ReplaceAllString(text, ""))
	}
	count := 0
	for name, text := range read(t, ".md") {
		for _, m := range snippet.FindAllStringSubmatch(text, -1) {
			count++
			assert.True(t, strings.Contains(code.String(), "\n"+indent.ReplaceAllString(m[1], "")), "%s: no Go file has\n%s", name, m[1])
		}
	}
	assert.NotZero(t, count)
}

func TestLinksLeadSomewhere(t *testing.T) {
	for name, text := range read(t, ".md") {
		for _, m := range link.FindAllStringSubmatch(text, -1) {
			_, err := fs.Stat(repository, path.Join(path.Dir(name), m[1]))
			assert.NoError(t, err, name)
		}
	}
}

// TestCoreImportsLittle follows the imports of the core through this module, in
// the files of every system.
func TestCoreImportsLittle(t *testing.T) {
	const module = "github.com/containment/containment"
	files, dirs := read(t, ".go"), []string{"."}
	for i := 0; i < len(dirs); i++ {
		for name, text := range files {
			if path.Dir(name) != dirs[i] || strings.HasSuffix(name, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
			require.NoError(t, err)
			for _, spec := range file.Imports {
				imported := strings.Trim(spec.Path.Value, `"`)
				if dir, ok := strings.CutPrefix(imported, module+"/internal/"); !ok {
					assert.Regexp(t, `^([^.]*|golang\.org/x/sys/.*)$`, imported, name)
					assert.NotRegexp(t, `^(net/http|archive|log/slog|testing)\b`, imported, name)
				} else if !slices.Contains(dirs, "internal/"+dir) {
					dirs = append(dirs, "internal/"+dir)
				}
			}
		}
	}
	assert.Contains(t, dirs, "internal/walk")
}
