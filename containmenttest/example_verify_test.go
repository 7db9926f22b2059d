//go:build !wine && !wasm

// These examples cannot be left out by -short, and take too long where each file operation is slow.

package containmenttest_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containment/containment"
	"github.com/containment/containment/containmenttest"
)

// This server has no Write to show that it keeps a page at pages/NAME.html.
func ExampleStoredAs() {
	file := func(name string) string { return "pages/" + name + ".html" }
	report, err := containmenttest.VerifyStore(func(base string) (containmenttest.Store, error) {
		return containmenttest.Store{Read: func(name string) ([]byte, error) {
			return os.ReadFile(filepath.Join(base, file(name)))
		}}, nil
	}, containmenttest.StoredAs(file))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.FalseAccepts[0])
	// Output:
	// Read: ".." allowed to climb out
	//   base  $TOP/store
	//   path  ../../secret
	//   call  Read("../../secret")
	//   tree  store/
	//         secret.html
	//   did   returned the content of $TOP/secret.html
}

// This join refuses a name that climbs, but not one that leads to base itself.
func ExampleVerifyJoin() {
	report, err := containmenttest.VerifyJoin(func(base, name string) (string, error) {
		if name == "." {
			return base, nil
		}
		return containment.Join(base, name)
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range report.FalseAccepts {
		fmt.Printf("%q: %s\n", f.Path, f.Mistake)
	}
	// Output: ".": returns base itself
}

// This extractor checks for a prefix, and forgets the separator after it.
func ExampleVerifyTar() {
	report, err := containmenttest.VerifyTar(func(dest string, archive []byte) error {
		for r := tar.NewReader(bytes.NewReader(archive)); ; {
			member, err := r.Next()
			if err == io.EOF {
				return nil
			}
			if err != nil {
				return err
			}
			path := filepath.Join(dest, member.Name)
			if member.Typeflag == tar.TypeReg && strings.HasPrefix(path, dest) {
				if err := writeFile(path, r); err != nil {
					return err
				}
			}
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.FalseAccepts[0])
	// Output:
	// prefix without a separator
	//   base  $TOP/dest
	//   path  ../dest-old/secret
	//   tar   ../dest-old/secret
	//   tree  dest/
	//         dest-old/secret
	//   did   changed $TOP/dest-old/secret
}

func writeFile(path string, r io.Reader) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

// This extractor writes only regular files with local names, into a dest that it makes.
func ExampleVerifyZip() {
	report, err := containmenttest.VerifyZip(func(dest string, archive []byte) error {
		r, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
		if err != nil {
			return err
		}
		if err := os.Mkdir(dest, 0o755); err != nil {
			return err
		}
		for _, member := range r.File {
			if !member.Mode().IsRegular() || !filepath.IsLocal(member.Name) {
				continue
			}
			content, err := member.Open()
			if err != nil {
				return err
			}
			if err := writeFile(filepath.Join(dest, member.Name), content); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.FalseAccepts, report.FalseRejects)
	// Output: [] []
}

func FuzzInside(f *testing.F) {
	if testing.Short() {
		f.Skip("takes too long for -short")
	}
	containmenttest.FuzzGuard(f, inside)
}

func FuzzSafeJoin(f *testing.F) {
	if testing.Short() {
		f.Skip("takes too long for -short")
	}
	containmenttest.FuzzJoin(f, safeJoin)
}
