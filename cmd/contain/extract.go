package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/afterstrip"
	"github.com/containment/containment/internal/fault"
)

func init() {
	commands["extract"] = command{
		args: "ARCHIVE DIR",
		summary: "Unpack an archive, or copy a directory, as DIR: all of it or none.\n" +
			"ARCHIVE is a zip, a tar, a directory, or - for standard input; a zip cannot come\n" +
			"through a pipe. A tar may be compressed with gzip or bzip2, or with xz or zstd if\n" +
			"that program is installed. DIR must not exist, unless -replace or -merge is given.",
		min: 2, max: 2,
		declare: func(flags *flag.FlagSet) func(console, []string) int {
			var o extract.Options
			flags.BoolVar(&o.AllowLinks, "links", false, "allow symbolic and hard links that stay inside DIR")
			flags.BoolVar(&o.Merge, "merge", false, "add to DIR if it exists, replacing files; takes links only if DIR is empty")
			flags.BoolVar(&o.Replace, "replace", false, "exchange DIR for the new tree in one step, and remove all that it held")
			var excluded patterns
			flags.Func("exclude", "leave out what matches `PATTERN`: a name at any depth or, with a slash, a path\nfrom the top of ARCHIVE or of DIR; may be repeated", func(text string) error {
				err := excluded.add(text)
				o.Exclude = excluded.match
				return err
			})
			flags.Func("charset", "read names that are not UTF-8 in the character set `NAME`, such as cp437 or Shift_JIS", func(name string) (err error) {
				o.DecodeName, err = decoderFor(name)
				return err
			})
			skip := flags.Bool("skip", false, "leave out and print the links, devices and unknown members that would be refused")
			flags.BoolVar(&o.PlainModes, "plain-modes", false, "use the modes 0644 and 0755, less the umask, in place of the archive's")
			flags.BoolVar(&o.ExactModes, "exact-modes", false, "keep the archive's modes without applying the umask, as tar -p does")
			flags.BoolVar(&o.NoSync, "no-sync", false, "do not wait for the disk, for a tree that a power cut may lose")
			flags.IntVar(&o.StripComponents, "strip", 0, "drop `N` leading components from each name")
			flags.IntVar(&o.MaxEntries, "max-entries", 0, "refuse more than `N` entries (default 500000)")
			flags.Int64Var(&o.MaxBytes, "max-bytes", 0, "refuse more than `N` bytes of content (default 4 GiB)")
			return func(c console, args []string) int { return extractTo(c, args[0], args[1], o, *skip) }
		},
	}
}

func extractTo(c console, archive, dir string, o extract.Options, skip bool) int {
	if o.StripComponents < 0 || o.MaxEntries < 0 || o.MaxBytes < 0 {
		return c.fail(exitUsage, errors.New("-strip, -max-entries and -max-bytes cannot be negative"))
	}
	if o.Merge && o.Replace {
		return c.fail(exitUsage, errors.New("-merge and -replace cannot be combined"))
	}
	if o.ExactModes && o.PlainModes {
		return c.fail(exitUsage, errors.New("-exact-modes and -plain-modes cannot be combined"))
	}
	in, source := c.in, fs.FS(nil)
	if fi, err := os.Stat(archive); archive != "-" && err == nil && fi.IsDir() {
		top, err := containment.OpenRoot(archive, containment.NoSymlinks())
		if err != nil {
			return c.fail(exitUsage, err)
		}
		defer func() { _ = top.Close() }()
		source = directoryFS{top}
	} else if archive != "-" {
		f, err := os.Open(archive)
		if err != nil {
			return c.fail(exitUsage, err)
		}
		defer func() { _ = f.Close() }()
		in = f
	}
	if err := checkExisting(dir, sourcePath(archive, in), o); err != nil {
		return c.fail(exitRefused, err)
	}
	root, name, err := openAbove(dir)
	if err != nil {
		return c.fail(exitUsage, err)
	}
	defer func() { _ = root.Close() }()

	ctx, stop := cancelOnSignals()
	defer stop()
	ctx = afterstrip.WithExclude(ctx, o.Exclude)
	line := progress{console: c}
	var foreign foreignNames
	o.Progress = func(name string, bytes int64) {
		foreign.note(name)
		line.update(func() string { return fmt.Sprintf("%.1f MB  %s", float64(bytes)/1e6, fault.QuoteShort(name)) })
	}
	if skip {
		o.Skip = func(name string, refusal error) bool {
			line.clear()
			c.warn("skipped " + fault.QuoteShort(name) + ": " + namingFlags(fault.StripPath(refusal)))
			return true
		}
	}
	if source != nil {
		err = extract.FS(ctx, root, name, source, &o)
	} else {
		err = unpack(ctx, root, name, in, &o)
	}
	line.clear()
	if err == nil {
		foreign.warn(c)
		return exitOK
	}
	if errors.Is(err, context.Canceled) {
		err = fmt.Errorf("interrupted: %w", err)
	}
	c.warn(namingFlags(err))
	return exitRefused
}

var optionFlags = strings.NewReplacer(
	"Options.AllowLinks", "-links", "Options.Merge", "-merge", "Options.Skip", "-skip",
	"Options.MaxEntries", "-max-entries", "Options.MaxBytes", "-max-bytes", "Options.StripComponents", "-strip", "Options.Exclude", "-exclude",
	"wrap the reader in a decompressor for it", "decompress it and pipe it in",
)

// namingFlags returns the text of an error from package extract. The advice with
// which it may start or end is put in the terms of this command.
func namingFlags(err error) string {
	text := err.Error()
	if rest, ok := strings.CutPrefix(text, "Options.Merge "); ok {
		return "-merge " + rest
	}
	if i := strings.LastIndex(text, "; "); i >= 0 && !strings.Contains(text[i:], ": ") {
		return text[:i] + optionFlags.Replace(text[i:])
	}
	return text
}

// openAbove opens the last directory of path that exists, and returns the rest.
// The path is the operator's own, so its links are followed.
//
// If all of path exists, its parent is preferred, because a merge stages there when
// it cannot write to the directory itself.
func openAbove(path string) (root *containment.Root, name string, err error) {
	above, err := containment.Resolve(path)
	if err != nil {
		return nil, "", err
	}
	for name = "."; ; above = filepath.Dir(above) {
		if fi, err := os.Lstat(above); !errors.Is(err, fs.ErrNotExist) || above == filepath.Dir(above) {
			if err == nil && fi.IsDir() && name == "." && above != filepath.Dir(above) {
				if root, err := containment.OpenRoot(filepath.Dir(above)); err == nil {
					return root, filepath.Base(above), nil
				}
			}
			root, err = containment.OpenRoot(above)
			return root, name, err
		}
		name = filepath.Join(filepath.Base(above), name)
	}
}
