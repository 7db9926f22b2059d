package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/fault"
)

func init() {
	commands["extract"] = command{
		args: "ARCHIVE DIR",
		summary: "Unpack an archive as DIR, all of it or none.\n" +
			"ARCHIVE is a tar, a gzipped tar or a zip, or - for standard input; a zip cannot\n" +
			"come through a pipe. DIR must not exist, unless -merge is given.",
		min: 2, max: 2,
		declare: func(flags *flag.FlagSet) func(console, []string) int {
			var o extract.Options
			flags.BoolVar(&o.AllowLinks, "links", false, "allow symbolic and hard links that stay inside DIR")
			flags.BoolVar(&o.Merge, "merge", false, "add to DIR if it exists, replacing files; takes no links")
			flags.IntVar(&o.StripComponents, "strip", 0, "drop `N` leading components from each name")
			flags.IntVar(&o.MaxEntries, "max-entries", 0, "refuse more than `N` entries (default 500000)")
			flags.Int64Var(&o.MaxBytes, "max-bytes", 0, "refuse more than `N` bytes of content (default 4 GiB)")
			return func(c console, args []string) int { return extractTo(c, args[0], args[1], o) }
		},
	}
}

func extractTo(c console, archive, dir string, o extract.Options) int {
	if o.StripComponents < 0 || o.MaxEntries < 0 || o.MaxBytes < 0 {
		return c.fail(exitUsage, errors.New("-strip, -max-entries and -max-bytes cannot be negative"))
	}
	in := c.in
	if archive != "-" {
		f, err := os.Open(archive)
		if err != nil {
			return c.fail(exitUsage, err)
		}
		defer func() { _ = f.Close() }()
		in = f
	}
	if _, err := os.Lstat(filepath.FromSlash(strings.TrimRight(dir, "/"))); err == nil && !o.Merge {
		return c.fail(exitRefused, fmt.Errorf("%s exists; -merge adds to a directory", dir))
	}
	root, name, err := openAbove(dir)
	if err != nil {
		return c.fail(exitUsage, err)
	}
	defer func() { _ = root.Close() }()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	line := progress{console: c}
	o.Progress = func(name string, bytes int64) {
		line.update(func() string { return fmt.Sprintf("%.1f MB  %s", float64(bytes)/1e6, fault.QuoteShort(name)) })
	}
	err = unpack(ctx, root, name, in, &o)
	line.clear()
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, context.Canceled):
		err = fmt.Errorf("interrupted: %w", err)
	case errors.Is(err, containment.ErrSymlink) && !o.AllowLinks && !o.Merge:
		err = fmt.Errorf("%w; see -links", err)
	}
	return c.fail(exitRefused, err)
}

// openAbove opens the last directory of path that exists, and returns the rest.
// The path is the operator's own, so its links are followed.
func openAbove(path string) (root *containment.Root, name string, err error) {
	above, err := containment.Resolve(path)
	if err != nil {
		return nil, "", err
	}
	for name = "."; ; above = filepath.Dir(above) {
		if _, err := os.Lstat(above); !errors.Is(err, fs.ErrNotExist) || above == filepath.Dir(above) {
			root, err = containment.OpenRoot(above)
			return root, name, err
		}
		name = filepath.Join(filepath.Base(above), name)
	}
}

// unpack chooses the format by content.
func unpack(ctx context.Context, root *containment.Root, dir string, in io.Reader, o *extract.Options) error {
	if f, ok := in.(*os.File); ok {
		if fi, err := f.Stat(); err == nil && fi.Mode().IsRegular() {
			var magic [4]byte
			_, _ = f.ReadAt(magic[:], 0) // Tar reports what is wrong.
			if m := string(magic[:]); m == "PK\x03\x04" || m == "PK\x05\x06" {
				return extract.Zip(ctx, root, dir, f, fi.Size(), o)
			}
			return extract.Tar(ctx, root, dir, f, o)
		}
	}

	// A read of a pipe or a terminal can block, and an interrupt must get through.
	r, w := io.Pipe()
	defer func() { _ = r.Close() }()
	defer context.AfterFunc(ctx, func() { _ = w.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(w, in)
		_ = w.CloseWithError(err)
	}()
	return extract.Tar(ctx, root, dir, r, o)
}
