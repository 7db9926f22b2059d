package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/fault"
)

// checkExisting fails if dir exists and the flags do not suit it. source is the path of
// the archive, or empty. It suggests no -replace that would be refused.
func checkExisting(dir, source string, o extract.Options) error {
	_, err := os.Lstat(filepath.FromSlash(strings.TrimRight(dir, "/")))
	if o.Merge || err != nil && !o.Replace {
		return nil // The extraction will say what is wrong.
	}
	fi, err := os.Stat(dir)
	switch {
	case err == nil && fi.IsDir():
		err = checkReplaceable(dir, source)
	case err == nil:
		err = fmt.Errorf("%s exists, and -replace replaces only a directory", dir)
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	}
	switch {
	case o.Replace:
		return err
	case err != nil:
		return fmt.Errorf("%s exists; -merge adds to a directory", dir)
	}
	return fmt.Errorf("%s exists; -merge adds to a directory, and -replace replaces one", dir)
}

// checkReplaceable fails if the directory dir holds the working directory or the source,
// which would be removed with the old tree.
func checkReplaceable(dir, source string) error {
	cwd, err := syscall.Getwd()
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // One that has been removed is in no directory.
		return fmt.Errorf("cannot find the working directory: %w", err)
	}
	for _, held := range [...]struct{ what, path string }{{"the working directory", cwd}, {"the source", source}} {
		if held.path == "" {
			continue
		}
		if err := containment.Check(dir, held.path); err == nil {
			return fmt.Errorf("%s holds %s, which -replace would remove", fault.QuoteShort(dir), held.what)
		} else if !errors.Is(err, containment.ErrEscapes) {
			return fmt.Errorf("cannot tell whether %s holds %s: %w", fault.QuoteShort(dir), held.what, err)
		}
	}
	return nil
}

// sourcePath returns the path of the archive. Linux also knows that of a file on standard input.
func sourcePath(archive string, in io.Reader) string {
	if archive != "-" {
		return archive
	}
	if f, ok := in.(*os.File); ok {
		if path, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", f.Fd())); filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}
