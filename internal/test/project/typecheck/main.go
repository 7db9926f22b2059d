// Typecheck checks that the module in the working directory, with its tests, has
// no type errors on each system that is given as GOOS/GOARCH.
//
// "go vet" would show the same, but it first compiles the standard library for
// each system. Reading only its declarations takes a small part of that time.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	log.SetFlags(0)
	for _, system := range os.Args[1:] {
		if err := check(".", system); err != nil {
			log.Fatalf("%s: %v", system, err)
		}
		fmt.Println(system)
	}
}

// listed is what "go list" says about a package.
type listed struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	Module          struct{ Main bool }
}

type importer func(path string) (*types.Package, error)

func (i importer) Import(path string) (*types.Package, error) { return i(path) }

// check returns the type errors of the first package that has any.
func check(dir, system string) error {
	goos, goarch, _ := strings.Cut(system, "/")
	list := exec.Command("go", "list", "-deps", "-test", "-json=ImportPath,Dir,GoFiles,ImportMap,Module", "./...")
	list.Dir, list.Stderr = dir, os.Stderr
	list.Env = append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0")
	output, err := list.Output()
	if err != nil {
		return fmt.Errorf("go list: %w", err)
	}

	// The list has each package after those that it imports.
	checked := map[string]*types.Package{"unsafe": types.Unsafe}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			return err
		}
		if p.ImportPath == "unsafe" || strings.HasSuffix(p.ImportPath, ".test") {
			continue
		}
		files, err := parse(p)
		if err != nil {
			return err
		}
		var problems []error
		config := types.Config{
			IgnoreFuncBodies: !p.Module.Main,
			Sizes:            types.SizesFor("gc", goarch),
			Error:            func(err error) { problems = append(problems, err) },
			Importer: importer(func(path string) (*types.Package, error) {
				return checked[cmp.Or(p.ImportMap[path], path)], nil
			}),
		}
		if checked[p.ImportPath], err = config.Check(p.ImportPath, positions, files, nil); err != nil {
			return errors.Join(problems...)
		}
	}
	return nil
}

var (
	positions = token.NewFileSet()
	parsed    = map[string]*ast.File{} // Most files are the same on every system.
)

func parse(p listed) (files []*ast.File, err error) {
	for _, name := range p.GoFiles {
		path := filepath.Join(p.Dir, name)
		if parsed[path] == nil {
			if parsed[path], err = parser.ParseFile(positions, path, nil, parser.SkipObjectResolution); err != nil {
				return nil, err
			}
		}
		files = append(files, parsed[path])
	}
	return files, nil
}
