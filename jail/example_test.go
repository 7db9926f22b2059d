package jail_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"

	"github.com/containment/containment"
	"github.com/containment/containment/jail"
)

// workspace makes a project with a sibling, and returns the project.
func workspace() (project string, cleanup func()) {
	top, err := os.MkdirTemp("", "jail")
	if err == nil {
		err = os.CopyFS(top, fstest.MapFS{
			"app/main.go": {}, "app/.env": {}, "app/.env.example": {}, "app/.git/config": {},
			"app/.gitignore": {Data: []byte(".env*\n!.env.example\nbuild/\n")},
			"lib/lib.go":     {Data: []byte("package lib")}, "other/node_modules/left-pad/index.js": {},
		})
	}
	if err != nil {
		log.Fatal(err)
	}
	return filepath.Join(top, "app"), func() { _ = os.RemoveAll(top) }
}

func Example() {
	project, cleanup := workspace()
	defer cleanup()

	j, err := jail.New(jail.Config{
		Root:     project,
		ReadOnly: []string{".git", "../lib"},
		Deny:     []string{".env", "*.pem"},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = j.Close() }()

	data, err := j.ReadFile("../lib/lib.go")
	fmt.Println(string(data), err)

	err = j.Put(".git/config", strings.NewReader("[core]"), 0o644)
	fmt.Println(errors.Is(err, jail.ErrReadOnly))

	_, err = j.ReadFile(".env")
	fmt.Println(err)
	// Output:
	// package lib <nil>
	// true
	// read .env: path is denied: a component matches the pattern ".env"; to allow this, drop that from Deny
}

func ExampleConfig_ignoreFiles() {
	project, cleanup := workspace()
	defer cleanup()

	j, err := jail.New(jail.Config{
		Root:        project,
		ReadOnly:    []string{".git"},
		IgnoreFiles: []string{".gitignore"},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = j.Close() }()
	j.Warn(nil) // It logs a file that is missing, and each line that is a mistake.

	// The file has the lines ".env*", "!.env.example" and "build/".
	for _, path := range []string{".env", ".env.example", "build/app"} {
		_, err := j.ReadFile(path)
		fmt.Println(path, errors.Is(err, jail.ErrDenied))
	}
	fmt.Println(errors.Is(j.Remove(".gitignore"), jail.ErrReadOnly))
	// Output:
	// .env true
	// .env.example false
	// build/app true
	// true
}

func ExampleJail_MkdirParents() {
	project, cleanup := workspace()
	defer cleanup()
	j, err := jail.New(jail.Config{Root: project, Deny: []string{".env"}})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = j.Close() }()

	for _, path := range []string{"docs/api/index.md", "deploy/.env"} {
		err := j.MkdirParents(path, 0o755)
		if err == nil {
			err = j.Put(path, strings.NewReader("new"), 0o644)
		}
		fmt.Println(err == nil)
	}
	_, err = j.Stat("deploy")
	fmt.Println(errors.Is(err, fs.ErrNotExist))
	// Output:
	// true
	// false
	// true
}

func ExampleJail_FS() {
	project, cleanup := workspace()
	defer cleanup()
	j, err := jail.New(jail.Config{Root: project, Deny: []string{".*"}})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = j.Close() }()

	if fsys, err := j.FS("."); err == nil {
		fmt.Println(fs.Glob(fsys, "*"))
	}
	// Output: [main.go] <nil>
}

func ExampleJail_Relaxations() {
	project, cleanup := workspace()
	defer cleanup()
	j, err := jail.New(jail.Config{Root: project, ReadOnly: []string{".git", "../lib"}, AdmitCaches: true})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = j.Close() }()

	_, _ = j.ReadFile("../other/node_modules/left-pad/index.js")
	for _, r := range j.Relaxations() {
		fmt.Println(r.Source, r.Access, filepath.Base(r.Path))
	}
	// Output:
	// ReadOnly read lib
	// AdmitCaches read node_modules
}

func ExampleJail_WalkDir() {
	project, cleanup := workspace()
	defer cleanup()

	j, err := jail.New(jail.Config{
		Root:       project,
		Deny:       []string{".env*", ".git"},
		DenyExcept: []string{".env.example"},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = j.Close() }()

	err = j.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			fmt.Println(path)
		}
		return err
	})
	fmt.Println(err)
	// Output:
	// .env.example
	// .gitignore
	// main.go
	// <nil>
}

func ExampleJail_PutFunc() {
	project, cleanup := workspace()
	defer cleanup()
	j, err := jail.New(jail.Config{Root: project})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = j.Close() }()

	err = j.PutFunc("settings.json", 0o644, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(map[string]int{"tabs": 4})
	})
	data, _ := j.ReadFile("settings.json")
	fmt.Println(err, string(data))
	// Output: <nil> {"tabs":4}
}

func ExampleJail_RenameNew() {
	project, cleanup := workspace()
	defer cleanup()
	j, err := jail.New(jail.Config{Root: project})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = j.Close() }()

	// The error is fs.ErrExist, or errors.ErrUnsupported on a system that has no such rename.
	if err := j.RenameNew(".env.example", "main.go"); err != nil {
		fmt.Println("main.go was not replaced")
	}
	// Output: main.go was not replaced
}

func ExampleJail_Roots() {
	project, cleanup := workspace()
	defer cleanup()
	j, err := jail.New(jail.Config{Root: project, ReadOnly: []string{"../lib", ".gti"}})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = j.Close() }()

	roots, unmatched := j.Roots()
	for _, r := range roots {
		fmt.Println(r.Access, filepath.Base(r.Path))
	}
	for _, u := range unmatched {
		fmt.Println(u.Entry, "in", u.Source, "matches nothing")
	}
	// Output:
	// write app
	// read lib
	// read .gti
	// .gti in ReadOnly matches nothing
}

func ExampleConfig_literal() {
	tenants, cleanup := workspace()
	defer cleanup()
	const id = "$SHLVL"
	if err := os.Mkdir(filepath.Join(tenants, id), 0o755); err != nil {
		fmt.Println(err)
		return
	}
	store, err := containment.OpenRoot(tenants)
	if err != nil {
		panic(err)
	}
	defer store.Close()

	dir, err := store.OpenChild(id) // Root is trusted, so refuse "..", a path and a link first.
	if err != nil {
		panic(err)
	}
	defer dir.Close()
	j, err := jail.New(jail.Config{Root: dir.Name(), Literal: true})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = j.Close() }()

	root, _ := j.Resolve(".", jail.Read)
	fmt.Println(filepath.Base(root))
	// Output: $SHLVL
}
