package containmenttest_test

import (
	"fmt"
	"log"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containment/containment"
	"github.com/containment/containment/containmenttest"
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

// These stand for the functions of a program, in the tests that the manual shows.
var (
	inside    = containment.Contained
	safeJoin  = containment.Join
	validName = containment.SafeSegment
)

func TestPaths(t *testing.T) {
	containmenttest.TestGuard(t, inside)      // func(base, path string) bool
	containmenttest.TestJoin(t, safeJoin)     // func(base, name string) (string, error)
	containmenttest.TestSegment(t, validName) // func(name string) bool
}

func FuzzInside(f *testing.F) { containmenttest.FuzzGuard(f, inside) }

func TestUploads(t *testing.T) {
	top := containmenttest.Tree(t, "store/docs/", "secret", "store/up -> ..")
	containmenttest.AssertContained(t, top+"/store", top+"/store/docs/new.txt")
	containmenttest.AssertEscapes(t, top+"/store", top+"/store/up/secret")
}
