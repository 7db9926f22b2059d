package containment_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing/iotest"

	"github.com/containment/containment"
)

// newStore makes a directory with the file alice/notes.txt.
func newStore() (dir string, remove func()) {
	dir, err := os.MkdirTemp("", "store")
	if err == nil {
		err = errors.Join(os.Mkdir(dir+"/alice", 0o755), os.WriteFile(dir+"/alice/notes.txt", []byte("hello"), 0o644))
	}
	if err != nil {
		panic(err)
	}
	return dir, func() { _ = os.RemoveAll(dir) }
}

// A service keeps a directory for each tenant, and reads what a request names.
func Example() {
	dir, remove := newStore()
	defer remove()

	store, err := containment.OpenRoot(dir)
	if err != nil {
		panic(err)
	}
	defer store.Close()
	read := func(tenant, name string) ([]byte, error) {
		home, err := store.OpenChild(tenant) // The tenant must be one real directory, and no link.
		if err != nil {
			return nil, err
		}
		defer home.Close()
		return home.ReadFile(name)
	}
	for _, request := range [][2]string{{"alice", "notes.txt"}, {".", "alice/notes.txt"}, {"alice", "../bob/notes.txt"}} {
		data, err := read(request[0], request[1])
		fmt.Printf("%d %q %v\n", containment.HTTPStatus(err), data, err)
	}
	// Output:
	// 200 "hello" <nil>
	// 400 "" open .: invalid name: "." is the directory itself
	// 403 "" open ../bob/notes.txt: path escapes the root
}

// The two guards answer without opening anything.
func Example_guards() {
	dir, remove := newStore()
	defer remove()

	fmt.Println(containment.SafeSegment("alice"), containment.SafeSegment(".."))
	// The base is trusted, so it is dir, and never a directory that a client names.
	fmt.Println(containment.Contained(dir, dir+"/alice/new.txt"), containment.Contained(dir, dir+"/../etc/passwd"))
	// Output:
	// true false
	// true false
}

func ExampleRoot() {
	dir, remove := newStore()
	defer remove()

	root, err := containment.OpenRoot(dir)
	if err != nil {
		panic(err)
	}
	defer root.Close()
	for _, name := range []string{"alice/notes.txt", "../etc/passwd"} {
		data, err := root.ReadFile(name)
		fmt.Printf("%d %q %v\n", containment.HTTPStatus(err), data, err)
	}
	// Output:
	// 200 "hello" <nil>
	// 403 "" open ../etc/passwd: path escapes the root
}

// A service makes its store when it first starts.
func ExampleOpenRoot() {
	parent, remove := newStore()
	defer remove()
	dir := parent + "/uploads"

	root, err := containment.OpenRoot(dir)
	if errors.Is(err, containment.ErrNoRoot) { // With os.OpenRoot, this was fs.ErrNotExist.
		if err = os.MkdirAll(dir, 0o750); err == nil {
			root, err = containment.OpenRoot(dir)
		}
	}
	if err != nil {
		panic(err)
	}
	defer root.Close()
	fmt.Println(root.ReadDir("."))
	// Output: [] <nil>
}

func ExampleSafeSegment() {
	for _, name := range []string{"report.txt", "a..b", "..", ".", "a/b"} {
		fmt.Println(name, containment.SafeSegment(name))
	}
	// Output:
	// report.txt true
	// a..b true
	// .. false
	// . false
	// a/b false
}

func ExampleCheckSegment() {
	fmt.Println(containment.CheckSegment("user-42", containment.Plain, containment.Portable))
	fmt.Println(containment.CheckSegment("user 42", containment.Plain))
	// Output:
	// <nil>
	// segment user 42: invalid name: breaks rule Plain: contains ' ' (U+0020)
}

func ExampleContained() {
	base, remove := newStore()
	defer remove()

	// Not filepath.Join, which would clean "link/.." away before the check.
	fmt.Println(containment.Contained(base, base+"/alice/not/there/yet"))
	fmt.Println(containment.Contained(base, base+"/alice/../.."))
	fmt.Println(containment.Contained(base, base+"-old/notes.txt"))
	// Output:
	// true
	// false
	// false
}

func ExampleRel() {
	base, remove := newStore()
	defer remove()

	name, err := containment.Rel(base, base+"/alice/../alice/./notes.txt")
	fmt.Println(filepath.ToSlash(name), err)
	// Output: alice/notes.txt <nil>
}

func ExampleJoin() {
	base, remove := newStore()
	defer remove()

	for _, name := range []string{"alice/new.txt", "alice/..", "../x", "/etc/passwd"} {
		path, err := containment.Join(base, name)
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println("safe to open, create or delete:", filepath.Base(path))
	}
	// Output:
	// safe to open, create or delete: new.txt
	// join alice/..: path is the root itself
	// join ../x: path escapes the root
	// join /etc/passwd: path escapes the root: the name is absolute
}

// The path goes to the OS just as Join has returned it.
func ExampleJoin_read() {
	base, remove := newStore()
	defer remove()

	read := func(name string) ([]byte, error) {
		path, err := containment.Join(base, name)
		if err != nil {
			return nil, err
		}
		return os.ReadFile(path)
	}
	data, err := read("alice/notes.txt")
	fmt.Println(string(data), err)
	// Output: hello <nil>
}

func ExampleExplain() {
	base, remove := newStore()
	defer remove()

	trace := containment.Explain(base, base+"/../elsewhere")
	last := trace.Steps[len(trace.Steps)-1] // Print the Trace itself to see them all.
	fmt.Println(last.Component, last.Inside, errors.Is(trace.Err, containment.ErrEscapes))
	// Output: elsewhere false true
}

func ExampleFromVirtualPath() {
	fmt.Println(containment.FromVirtualPath("/etc//./hosts"))
	_, err := containment.FromVirtualPath("a/../b")
	fmt.Println(err)
	// Output:
	// etc/hosts <nil>
	// key a/../b: path escapes the root: the key has a ".." component
}

func ExampleFromURLPath() {
	for _, url := range []string{"/docs/5%25.txt", "/docs/..%2fsecret"} {
		r, _ := http.NewRequest(http.MethodGet, url, nil)
		name, err := containment.FromURLPath(r.URL.EscapedPath())
		fmt.Printf("%d %q\n", containment.HTTPStatus(err), name)
	}
	// Output:
	// 200 "docs/5%.txt"
	// 400 ""
}

func ExampleRoot_OpenChild() {
	dir, remove := newStore()
	defer remove()
	root, err := containment.OpenRoot(dir)
	if err != nil {
		panic(err)
	}
	defer root.Close()

	alice, err := root.OpenChild("alice")
	if err != nil {
		panic(err)
	}
	defer alice.Close()
	fmt.Println(alice.Put("notes.txt", strings.NewReader("replaced at once"), 0o644))
	fmt.Println(alice.Put("../bob/notes.txt", strings.NewReader("never written"), 0o644))
	// Output:
	// <nil>
	// put ../bob/notes.txt: path escapes the root
}

func ExampleChroot() {
	dir, remove := newStore()
	defer remove()
	image, err := containment.OpenRoot(dir, containment.Chroot())
	if err != nil {
		panic(err)
	}
	defer image.Close()

	data, err := image.ReadFile("/../../alice/notes.txt")
	fmt.Println(string(data), err)
	// Output: hello <nil>
}

// openStore opens a new store as a Root.
func openStore() (root *containment.Root, remove func()) {
	dir, removeDir := newStore()
	root, err := containment.OpenRoot(dir)
	if err != nil {
		panic(err)
	}
	return root, func() { root.Close(); removeDir() }
}

func ExampleRoot_Put() {
	root, remove := openStore()
	defer remove()

	// An upload that breaks off leaves the old content in place.
	upload := io.MultiReader(strings.NewReader("half of"), iotest.ErrReader(io.ErrUnexpectedEOF))
	fmt.Println(root.Put("alice/notes.txt", upload, 0o644))
	data, _ := root.ReadFile("alice/notes.txt")
	fmt.Println(string(data))
	// Output:
	// put alice/notes.txt: source: unexpected EOF
	// hello
}

// MkdirParents checks the whole name, so one that is refused leaves no directory behind.
func ExampleRoot_MkdirParents() {
	root, remove := openStore()
	defer remove()

	save := func(name string, content io.Reader) error {
		if err := root.MkdirParents(name, 0o750); err != nil {
			return err
		}
		return root.Put(name, content, 0o640)
	}
	fmt.Println(save("bob/2026/report.txt", strings.NewReader("new")))
	fmt.Println(containment.HTTPStatus(save("carol/2026/a\x00b", strings.NewReader("new"))))
	entries, _ := root.ReadDir(".")
	fmt.Println(entries)
	// Output:
	// <nil>
	// 400
	// [d alice/ d bob/]
}

func ExampleRoot_PutFunc() {
	root, remove := openStore()
	defer remove()

	err := root.PutFunc("alice/settings.json", 0o600, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(map[string]string{"theme": "dark"})
	})
	data, _ := root.ReadFile("alice/settings.json")
	fmt.Println(err, string(data))
	// Output: <nil> {"theme":"dark"}
}

func ExampleRoot_WalkDir() {
	root, remove := openStore()
	defer remove()

	err := root.WalkDir(".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		data, err := root.ReadFile(path)
		fmt.Println(filepath.ToSlash(path), string(data))
		return err
	})
	fmt.Println(err)
	// Output:
	// alice/notes.txt hello
	// <nil>
}

func ExampleRoot_Join() {
	root, remove := openStore()
	defer remove()

	// A child process needs a path, for example as its working directory.
	dir, err := root.Join("alice")
	fmt.Println(filepath.IsAbs(dir), filepath.Base(dir), err)
	_, err = root.Join("../elsewhere")
	fmt.Println(err)
	// Output:
	// true alice <nil>
	// join ../elsewhere: path escapes the root
}

func ExampleOSError() {
	root, remove := openStore()
	defer remove()

	_, err := root.Open("../secret")
	fmt.Println(os.IsPermission(err), os.IsPermission(containment.OSError(err)))
	// Output: false true
}
