package bench

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

func init() { unpackers = append(unpackers, namedUnpacker{"bare-calls", withBareCalls}) }

// BenchmarkDurableExtract needs a TMPDIR on a real disk. Each run starts with nothing
// left to write back, except for the 200 MB that another program has just written in the
// case that says so.
func BenchmarkDurableExtract(b *testing.B) {
	needGNUTar(b)
	contenders := []namedUnpacker{
		{"containment", withExtract(nil)},
		{"GNU-tar-and-sync", func(b *testing.B, archive *os.File, base string) error {
			return errors.Join(withGNUTar()(b, archive, base), exec.Command("sync", "-f", base).Run())
		}},
		{"NoSync", withExtract(&extract.Options{NoSync: true})},
	}
	run := func(b *testing.B, archive, last string, dirty []byte) {
		other := testenv.Dir(b) + "/other"
		timeUnpackers(b, archive, last, contenders, func() {
			testenv.Must(b, errors.Join(os.RemoveAll(other), exec.Command("sync", "-f", archive).Run(), os.WriteFile(other, dirty, 0o644)))
		})
	}
	small, last := sourceTree(b, 20)
	b.Run("files-20", func(b *testing.B) { run(b, small, last, nil) })
	b.Run("files-20-beside-200MB", func(b *testing.B) { run(b, small, last, make([]byte, 200<<20)) })
	b.Run("go-src-gzip", func(b *testing.B) {
		archive, last := goSource(b)
		run(b, archive, last, nil)
	})
}

// withBareCalls shows the floor for a program that uses archive/tar on one
// goroutine. For each file it makes the four system calls that no unpacker can do
// without, and it checks nothing. It relies on the order and sizes of sourceTree.
func withBareCalls(_ *testing.B, archive *os.File, base string) error {
	if err := os.Mkdir(base+"/out", 0o755); err != nil {
		return err
	}
	r, buf, dir := tar.NewReader(bufio.NewReaderSize(archive, 64<<10)), make([]byte, 64<<10), -1
	defer func() { _ = unix.Close(dir) }()
	for {
		h, err := r.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case h.Typeflag == tar.TypeDir:
			_ = unix.Close(dir)
			if dir, err = -1, os.Mkdir(base+"/out/"+h.Name, 0o755); err == nil {
				dir, err = unix.Open(base+"/out/"+h.Name, unix.O_PATH, 0)
			}
		default:
			if _, err = io.ReadFull(r, buf[:h.Size]); err == nil {
				err = writeBare(dir, h, buf[:h.Size])
			}
		}
		if err != nil {
			return err
		}
	}
}

func writeBare(dir int, h *tar.Header, content []byte) error {
	fd, err := unix.Openat(dir, path.Base(h.Name), unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = unix.Write(fd, content)
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(h.ModTime.UnixNano())}
	return errors.Join(err, unix.UtimesNanoAt(fd, "", times, unix.AT_EMPTY_PATH), unix.Close(fd))
}
