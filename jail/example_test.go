package jail_test

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"

	"github.com/containment/containment/jail"
)

// workspace makes a project with a sibling, and returns the project.
func workspace() (project string, cleanup func()) {
	top, err := os.MkdirTemp("", "jail")
	if err == nil {
		err = os.CopyFS(top, fstest.MapFS{
			"app/main.go": {}, "app/.env": {}, "app/.git/config": {},
			"lib/lib.go": {Data: []byte("package lib")}, "other/node_modules/left-pad/index.js": {},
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
