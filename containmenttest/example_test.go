package containmenttest_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containment/containment"
	"github.com/containment/containment/containmenttest"
	"github.com/containment/containment/extract"
)

func ExampleVerify() {
	inside := func(base, path string) bool {
		return strings.HasPrefix(filepath.Clean(path), filepath.Clean(base))
	}
	report, err := containmenttest.Verify(inside)
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range report.FalseAccepts {
		if f.Path == "$TOP/store-old/secret" {
			fmt.Println(f)
		}
	}
	// Output:
	// prefix without a separator
	//   base  $TOP/store
	//   path  $TOP/store-old/secret
	//   tree  store/
	//   walk  outside  $TOP          $TOP
	//         outside  store-old     $TOP/store-old
	//         outside  secret        $TOP/store-old/secret
	//         lands on $TOP/store-old/secret
	//         refused: path escapes the root
}

// A store whose every name passes a correct check can still escape. This one copies a
// directory into another that holds a link.
func ExampleVerifyStore() {
	report, err := containmenttest.VerifyStore(func(base string) (containmenttest.Store, error) {
		return containmenttest.Store{Copy: func(src, dst string) error {
			from, err := containment.Join(base, src)
			if err != nil {
				return err
			}
			to, err := containment.Join(base, dst)
			if err != nil {
				return err
			}
			return copyTree(from, to)
		}}, nil
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range report.FalseAccepts {
		fmt.Println(f) // Copy (destination): link below the directory followed ...
	}
}

// copyTree copies a file or a directory, and leaves out the links in the source.
func copyTree(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		target := to + strings.TrimPrefix(path, from)
		if entry.IsDir() {
			return os.MkdirAll(target, 0o755)
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(target, data, 0o644)
	})
}

// The examples below need a test. In your code, t and f are its argument.
var (
	t *testing.T
	f *testing.F
)

// These stand for the functions of your program.
var (
	inside    = containment.Contained
	safeJoin  = containment.Join
	validName = containment.SafeSegment
)

func openStore(base string) (containmenttest.Store, error) {
	root, err := containment.OpenRoot(base)
	if err != nil {
		return containmenttest.Store{}, err
	}
	return containmenttest.Store{
		Read:   root.ReadFile,
		Write:  func(name string, data []byte) error { return root.WriteFile(name, data, 0o644) },
		Remove: root.RemoveAll,
		Rename: root.Rename,
		Close:  root.Close,
	}, nil
}

func ExampleTestStore() {
	containmenttest.TestStore(t, func(base string) (containmenttest.Store, error) {
		root, err := containment.OpenRoot(base) // Open your own code here.
		if err != nil {
			return containmenttest.Store{}, err
		}
		return containmenttest.Store{Read: root.ReadFile, Remove: root.RemoveAll, Close: root.Close}, nil
	})
}

func ExampleRaces() {
	containmenttest.TestStore(t, openStore, containmenttest.Races())
}

func ExampleAllowFinding() {
	containmenttest.TestStore(t, openStore, containmenttest.AllowFinding(func(f containmenttest.Finding) bool {
		return f.Operation == "Remove" && f.Path == "" // Known: it empties the store.
	}))
}

func ExampleTestTar() {
	containmenttest.TestTar(t, func(dest string, archive []byte) error {
		root, err := containment.OpenRoot(filepath.Dir(dest))
		if err != nil {
			return err
		}
		defer root.Close()
		return extract.Tar(context.Background(), root, filepath.Base(dest), bytes.NewReader(archive), nil)
	})
}

func ExampleTestZip() {
	containmenttest.TestZip(t, func(dest string, archive []byte) error {
		root, err := containment.OpenRoot(dest)
		if err != nil {
			return err
		}
		defer root.Close()
		return extract.Zip(context.Background(), root, ".", bytes.NewReader(archive), int64(len(archive)), &extract.Options{Merge: true})
	})
}

func ExampleTestGuard() {
	containmenttest.TestGuard(t, func(base, path string) bool { return containment.Check(base, path) == nil })
}

func ExampleTestJoin() {
	// This function cleans a name and then uses the cleaned one, so it is a join.
	containmenttest.TestJoin(t, func(base, name string) (string, error) {
		return containment.Join(base, filepath.Clean(name))
	})
}

func ExampleTestSegment() {
	containmenttest.TestSegment(t, func(name string) bool {
		return containment.CheckSegment(name, containment.Portable) == nil
	})
}

func ExampleAllowFalseRejects() {
	// User names are strict on purpose: they have no spaces and no leading dot.
	validUser := func(name string) bool {
		return containment.CheckSegment(name, containment.Plain, containment.Portable) == nil
	}
	containmenttest.TestSegment(t, validUser, containmenttest.AllowFalseRejects())
}

func ExampleAllowRoot() {
	// A file server only reads, and lists base for an empty name.
	pathToServe := func(base, name string) (string, error) {
		if name == "" {
			return base, nil
		}
		return containment.Join(base, name)
	}
	containmenttest.TestJoin(t, pathToServe, containmenttest.AllowRoot())
}

func ExampleLexical() {
	localJoin := func(base, name string) (string, error) {
		if !filepath.IsLocal(name) {
			return "", fs.ErrPermission
		}
		return filepath.Join(base, name), nil
	}
	containmenttest.TestJoin(t, localJoin, containmenttest.Lexical(), containmenttest.AllowRoot())
}

func ExampleFuzzGuard() {
	containmenttest.FuzzGuard(f, inside)
}

func ExampleFuzzJoin() {
	containmenttest.FuzzJoin(f, safeJoin)
}

func ExampleTree() {
	top := containmenttest.Tree(t, "store/docs/", "secret", "store/up -> ..")
	if _, err := safeJoin(top+"/store", "up/secret"); err == nil {
		t.Error("a link led out of the store")
	}
}

func ExampleAssertContained() {
	top := containmenttest.Tree(t, "store/v2/", "store/latest -> v2")
	containmenttest.AssertContained(t, top+"/store", top+"/store/latest/new.txt")
}

func ExampleAssertEscapes() {
	top := containmenttest.Tree(t, "secret", "store/up -> ..")
	containmenttest.AssertEscapes(t, top+"/store", top+"/store/up/secret")
}

// An example with no output is only compiled, so this test runs those that take t.
func TestExamples(test *testing.T) {
	if testing.Short() {
		test.Skip("takes too long for -short")
	}
	for _, example := range []func(){
		ExampleTestStore, ExampleTestGuard, ExampleTestJoin, ExampleTestSegment, ExampleAllowFalseRejects, ExampleAllowRoot,
		ExampleLexical, ExampleTree, ExampleAssertContained, ExampleAssertEscapes, ExampleAllowFinding, ExampleTestTar, ExampleTestZip,
	} {
		test.Run("", func(test *testing.T) {
			t = test
			example()
		})
	}
}

// The manual shows the tests below.

func TestPaths(t *testing.T) {
	containmenttest.TestGuard(t, inside)      // func(base, path string) bool
	containmenttest.TestJoin(t, safeJoin)     // func(base, name string) (string, error)
	containmenttest.TestSegment(t, validName) // func(name string) bool
}

func TestUploads(t *testing.T) {
	top := containmenttest.Tree(t, "store/docs/", "secret", "store/up -> ..")
	containmenttest.AssertContained(t, top+"/store", top+"/store/docs/new.txt")
	containmenttest.AssertEscapes(t, top+"/store", top+"/store/up/secret")
}
