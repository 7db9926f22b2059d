package extract_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/containment/containment"
)

// sweep removes the temporary entries that killed processes have left.
func sweep(root *containment.Root) (failed error) {
	_ = root.WalkDir(".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || !containment.IsTemporary(name) {
			failed = errors.Join(failed, err)
			return nil
		}
		if fi, err := e.Info(); err == nil && time.Since(fi.ModTime()) > 24*time.Hour {
			failed = errors.Join(failed, root.RemoveAll(name))
		}
		if e.IsDir() {
			return fs.SkipDir // The files of a running extraction have the archive's old times.
		}
		return nil
	})
	return failed
}

func Example_sweep() {
	root, remove := tempStore()
	defer remove()
	for name, age := range map[string]time.Duration{".containment-oldoldoldoldoldo.tmp": 48 * time.Hour, ".containment-newnewnewnewnewn.tmp": 0} {
		path := filepath.Join(root.Name(), name)
		must(os.MkdirAll(filepath.Join(path, "docs"), 0o700))
		must(os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
	}

	fmt.Println(sweep(root))
	fmt.Println(fs.Glob(root.FS(), "*"))
	// Output:
	// <nil>
	// [.containment-newnewnewnewnewn.tmp] <nil>
}
