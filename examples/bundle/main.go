// Bundle installs add-on bundles into a store, and lists them.
//
//	bundle STORE install FILE
//	bundle STORE list
//
// A bundle is a .zip, .tar, .tar.gz, .tgz or .tar.bz2 file with a manifest.json at
// its top. testdata/greeter has the content of one. A bundle is installed under the
// name of its file, less the extension.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bundle:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out, warnings io.Writer) error {
	installing := len(args) == 3 && args[1] == "install"
	if !installing && (len(args) != 2 || args[1] != "list") {
		return errors.New("usage: bundle STORE install FILE | bundle STORE list")
	}
	store, err := containment.OpenRoot(args[0])
	if err != nil {
		return err
	}
	defer func() { _ = store.Close() }()
	if installing {
		return install(ctx, store, args[2])
	}
	return list(store, out, warnings)
}

var extension = regexp.MustCompile(`(?i)\.(zip|tar|tar\.gz|tgz|tar\.bz2)$`)

func install(ctx context.Context, store *containment.Root, file string) error {
	dir := extension.ReplaceAllString(filepath.Base(file), "")
	if err := containment.CheckSegment(dir, containment.Portable); err != nil {
		return err
	}
	if strings.HasPrefix(dir, ".") {
		return fmt.Errorf("%q would be hidden: rename the file", dir)
	}
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()

	// Package extract judges the members' names. Those inside the manifest are ours
	// to judge, and Inspect is the last moment at which refusing costs nothing.
	options := &extract.Options{
		AllowLinks: true,
		PlainModes: true, // No bundle can make its files unreadable, or writable by all.
		MaxBytes:   100 << 20,
		Inspect: func(staged fs.FS) error {
			_, err := readManifest(staged)
			return err
		},
	}
	if !strings.EqualFold(filepath.Ext(file), ".zip") {
		return extract.Tar(ctx, store, dir, f, options)
	}
	fi, err := f.Stat()
	if err != nil {
		return err
	}
	return extract.Zip(ctx, store, dir, f, fi.Size(), options)
}

// list prints each id with its directory. A bundle may have been edited or copied
// in since, so each is checked again, and a bad one does not hide the others.
func list(store *containment.Root, out, warnings io.Writer) error {
	entries, err := store.ReadDir(".")
	if err != nil {
		return err
	}
	claims := map[string][]string{}
	for _, e := range entries {
		// Hidden entries include the staging directory of an install in progress.
		if strings.HasPrefix(e.Name(), ".") || e.Type().IsRegular() {
			continue
		}
		m, err := installed(store, e.Name())
		if err != nil {
			_, _ = fmt.Fprintf(warnings, "warning: skipping %q: %v\n", e.Name(), err)
			continue
		}
		claims[m.ID] = append(claims[m.ID], e.Name())
	}
	for _, id := range slices.Sorted(maps.Keys(claims)) {
		// A manifest can say anything of itself. Only its directory tells whose it is.
		if dirs := claims[id]; len(dirs) > 1 {
			_, _ = fmt.Fprintf(warnings, "conflict: the id %q is claimed by the directories %q\n", id, dirs)
		} else if _, err := fmt.Fprintf(out, "%s\t%q\n", id, dirs[0]); err != nil {
			return err
		}
	}
	return nil
}

// installed confines a bundle to its own directory, not merely to the store.
func installed(store *containment.Root, dir string) (manifest, error) {
	bundle, err := store.OpenChild(dir)
	if err != nil {
		return manifest{}, err
	}
	defer func() { _ = bundle.Close() }()
	return readManifest(bundle.FS())
}
