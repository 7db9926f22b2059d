package main

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sniff"
)

// unpack chooses the format by the content of in.
func unpack(ctx context.Context, root *containment.Root, dir string, in io.Reader, o *extract.Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if f, ok := restOfFile(in); !ok {
		// A read of a pipe or a terminal can block, and an interrupt must get through.
		blocking := in
		in = pipeFrom(ctx, func(w io.Writer) error {
			_, err := io.Copy(w, blocking)
			return err
		})
	} else if sniff.IsZip(f) {
		return extract.Zip(ctx, root, dir, f, f.Size(), o)
	}

	r := bufio.NewReader(in)
	head, err := r.Peek(sniff.HeadSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	d, ok := decompressors[sniff.Detect(head)]
	if !ok {
		return extract.Tar(ctx, root, dir, r, o)
	}
	return d.unpack(ctx, root, dir, r, o)
}

// restOfFile returns what is left to read of in, if that is a regular file. A script
// may have read a part of its standard input already.
func restOfFile(in io.Reader) (rest *io.SectionReader, ok bool) {
	if f, ok := in.(*os.File); ok {
		if fi, err := f.Stat(); err == nil && fi.Mode().IsRegular() {
			offset, err := f.Seek(0, io.SeekCurrent)
			return io.NewSectionReader(f, offset, max(fi.Size()-offset, 0)), err == nil
		}
	}
	return nil, false
}

// pipeFrom returns a reader of what write produces on another goroutine. The reader
// ends with the error of write, or with that of ctx as soon as ctx is done.
func pipeFrom(ctx context.Context, write func(io.Writer) error) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { _ = w.CloseWithError(ctx.Err()) })
	go func() { _ = w.CloseWithError(write(w)) }()
	return r
}

// A decompressor is a program for a format that the standard library cannot read.
type decompressor struct {
	program  string
	args     []string
	packages string // what to install
	feed     func(program io.Writer, archive io.Reader) (int64, error)
}

// A stream chooses how much memory it takes to read. Both limits admit a window of
// 128 MiB, which is enough for every numbered level of either program.
var decompressors = map[sniff.Format]decompressor{
	sniff.XZ:   {"xz", []string{"-dc", "--memlimit-decompress=130MiB"}, "the package xz-utils or xz", io.Copy},
	sniff.Zstd: {"zstd", []string{"-dc", "--memory=128MiB"}, "the package zstd", copyZstd},
}

// unpack runs the program on in, and unpacks its output as a tar.
func (d decompressor) unpack(ctx context.Context, root *containment.Root, dir string, in io.Reader, o *extract.Options) error {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	err := extract.Tar(ctx, root, dir, pipeFrom(ctx, func(w io.Writer) error {
		// Tar accepts an archive with no end marker only inside a stream whose end it can
		// verify. So the output is framed as gzip, and ended only if the program succeeds.
		framed, _ := gzip.NewWriterLevel(w, gzip.NoCompression)
		err := d.run(ctx, in, framed)
		if ended <- err; err != nil {
			return err
		}
		return framed.Close()
	}), o)
	cancel()
	if failed := <-ended; failed != nil && errors.Is(err, failed) {
		return failed // This leaves out the library's words about a failed reader.
	}
	return err
}

// run returns when the program has ended. Its failure is blamed on the archive.
func (d decompressor) run(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cmd := exec.CommandContext(ctx, d.program, d.args...)
	if cmd.Err != nil {
		return fmt.Errorf("this archive needs the program %s; install %s: %w", d.program, d.packages, cmd.Err)
	}
	var said firstBytes
	cmd.Stdout, cmd.Stderr, cmd.Env = out, &said, append(slices.DeleteFunc(os.Environ(), isOptionVariable), "LC_ALL=C")
	// With in as cmd.Stdin, Run would wait for a stalled input after the program ends.
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		var file *fs.PathError
		if _, err := d.feed(stdin, in); err != nil && (!errors.As(err, &file) || file.Op != "write") {
			cancel(err) // The program must not take a failed read for the end.
		}
		_ = stdin.Close()
	}()
	var exit *exec.ExitError
	if err = cmd.Run(); ctx.Err() != nil || !errors.As(err, &exit) {
		return cmp.Or(context.Cause(ctx), err)
	}
	why, _, _ := strings.Cut(strings.TrimSpace(string(said)), "\n")
	if text := strings.ToLower(string(said)); strings.Contains(text, "memory usage limit") || strings.Contains(text, "too much memory") {
		return fault.Because(extract.ErrLimit, d.program+" would need more than 128 MiB of memory; if you trust the archive, decompress it and pipe it in")
	}
	return fault.Because(extract.ErrFormat, d.program+" failed: "+fault.QuoteShort(cmp.Or(why, exit.Error())))
}

// isOptionVariable reports whether a decompressor would take options from a variable of
// the environment. With XZ_OPT=--single-stream, xz drops data and still succeeds.
func isOptionVariable(variable string) bool {
	variable = strings.ToUpper(variable) // Windows ignores the case.
	return strings.HasPrefix(variable, "XZ_") || strings.HasPrefix(variable, "ZSTD_")
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 1024-len(*b))]...)
	return len(p), nil
}
