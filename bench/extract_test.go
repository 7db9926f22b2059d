package bench

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

// sourceTree writes a tar in GNU format of small files, 20 to a directory at
// depth 3. It returns its path and the name of its last file.
func sourceTree(b *testing.B, files int) (archive, last string) {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	content, mtime := bytes.Repeat([]byte("x"), 700), time.Unix(1e9, 0)
	directory := func(name string) {
		testenv.Must(b, w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, ModTime: mtime, Format: tar.FormatGNU}))
	}
	directory("src/")
	for i := range files {
		group := fmt.Sprintf("src/group%d/", i/500)
		dir := fmt.Sprintf("%spackage%d/", group, i/20)
		if i%500 == 0 {
			directory(group)
		}
		if i%20 == 0 {
			directory(dir)
		}
		last = fmt.Sprintf("%sfile%d.go", dir, i)
		testenv.Must(b, w.WriteHeader(&tar.Header{Name: last, Mode: 0o644, ModTime: mtime, Format: tar.FormatGNU, Size: int64(len(content))}))
		_, err := w.Write(content)
		testenv.Must(b, err)
	}
	testenv.Must(b, w.Close())
	archive = filepath.Join(testenv.Dir(b), "tree.tar")
	testenv.Must(b, os.WriteFile(archive, buf.Bytes(), 0o644))
	return archive, last
}

// goSource writes the directory src of the Go distribution as a tar.gz, as sourceTree does.
func goSource(b *testing.B) (archive, last string) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	testenv.Must(b, err)
	archive = filepath.Join(testenv.Dir(b), "src.tar.gz")
	// A toolchain from the module cache is read-only, and could not be cleared away.
	testenv.Must(b, exec.Command("tar", "--mode=u+w", "-czhf", archive, "-C", strings.TrimSpace(string(goroot)), "src").Run())
	return archive, "src/unsafe/unsafe.go"
}

// An unpacker makes the directory "out" in base.
type unpacker func(b *testing.B, archive *os.File, base string) error

func withExtract(o *extract.Options) unpacker {
	return func(b *testing.B, archive *os.File, base string) error {
		root, err := containment.OpenRoot(base)
		if err != nil {
			return err
		}
		return errors.Join(extract.Tar(b.Context(), root, "out", archive, o), root.Close())
	}
}

// withPlainLoop is the usual loop. It keeps no times, and checks nothing.
func withPlainLoop(_ *testing.B, archive *os.File, base string) error {
	if err := os.Mkdir(base+"/out", 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(base + "/out")
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	r, buf := tar.NewReader(bufio.NewReaderSize(archive, 64<<10)), make([]byte, 64<<10)
	for {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = root.MkdirAll(path.Dir(h.Name), 0o755)
		}
		if err == nil && h.Typeflag == tar.TypeReg {
			var f *os.File
			if f, err = root.OpenFile(h.Name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, h.FileInfo().Mode()); err == nil {
				_, err = io.CopyBuffer(struct{ io.Writer }{f}, r, buf) // f's ReadFrom would allocate a buffer.
				err = errors.Join(err, f.Close())
			}
		}
		if err != nil {
			return err
		}
	}
}

func withGNUTar(flags ...string) unpacker {
	return func(_ *testing.B, archive *os.File, base string) error {
		cmd := exec.Command("tar", append(flags, "-xf", archive.Name(), "-C", base+"/out")...)
		return errors.Join(os.Mkdir(base+"/out", 0o755), cmd.Run())
	}
}

type namedUnpacker struct {
	name   string
	unpack unpacker
}

var unpackers = []namedUnpacker{
	{"containment", withExtract(nil)},
	{"os.Root", withPlainLoop},
	{"GNU-tar", withGNUTar()},
	// These flags turn off the chown and chmod that GNU tar does as root.
	{"GNU-tar-no-owner", withGNUTar("--no-same-owner", "--no-same-permissions")},
}

// BenchmarkExtract cannot use compare, since clearing up must not be timed. A
// tmpfs as TMPDIR gives steadier figures than a disk.
func BenchmarkExtract(b *testing.B) {
	for _, files := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("files-", files), func(b *testing.B) {
			archive, last := sourceTree(b, files)
			timeUnpackers(b, archive, last, unpackers, func() {})
		})
	}
	b.Run("go-src-gzip", func(b *testing.B) {
		needGNUTar(b)
		archive, last := goSource(b)
		timeUnpackers(b, archive, last, slices.DeleteFunc(slices.Clone(unpackers), func(c namedUnpacker) bool {
			return c.name == "os.Root" || c.name == "bare-calls" // These read only a plain tar.
		}), func() {})
	})
}

func needGNUTar(b *testing.B) {
	if version, _ := exec.Command("tar", "--version").Output(); !bytes.Contains(version, []byte("GNU tar")) {
		b.Skip("needs GNU tar")
	}
}

// timeUnpackers calls prepare before each run, and does not time that.
func timeUnpackers(b *testing.B, archive, last string, contenders []namedUnpacker, prepare func()) {
	for _, c := range contenders {
		b.Run(c.name, func(b *testing.B) {
			if strings.HasPrefix(c.name, "GNU-tar") {
				needGNUTar(b)
			}
			b.ReportAllocs()
			base := store(b)
			prepare()
			for b.Loop() {
				f, err := os.Open(archive)
				testenv.Must(b, err)
				testenv.Must(b, errors.Join(c.unpack(b, f, base), f.Close()))
				b.StopTimer()
				_, err = os.Stat(filepath.Join(base, "out", last))
				testenv.Must(b, errors.Join(err, os.RemoveAll(base+"/out")))
				prepare()
				b.StartTimer()
			}
		})
	}
}
