package bench

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"testing"

	pathrs "github.com/cyphar/filepath-securejoin/pathrs-lite"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/test/testenv"
)

// roots is one directory, opened by each contender.
type roots struct {
	base string
	ours *containment.Root
	std  *os.Root
	dir  *os.File
}

func openRoots(b *testing.B, entries ...string) roots {
	r := roots{base: store(b, entries...)}
	var errs [3]error
	r.ours, errs[0] = containment.OpenRoot(r.base)
	r.std, errs[1] = os.OpenRoot(r.base)
	r.dir, errs[2] = os.Open(r.base)
	testenv.Must(b, errors.Join(errs[:]...))
	b.Cleanup(func() { testenv.Must(b, errors.Join(r.ours.Close(), r.std.Close(), r.dir.Close())) })
	return r
}

func opened(f *os.File, err error) bool { return err == nil && f.Close() == nil }

// openers open and close name: containment, os.Root, then the other peers.
func (r roots) openers(name string) []contender {
	full, dir := r.base+"/"+name, int(r.dir.Fd())
	return []contender{
		{"containment", func() bool { return opened(r.ours.Open(name)) }},
		{"os.Root", func() bool { return opened(r.std.Open(name)) }},
		{"unguarded", func() bool { return opened(os.Open(full)) }},
		{"pathrs-lite", func() bool {
			handle, err := pathrs.OpenatInRoot(r.dir, name)
			return err == nil && opened(pathrs.Reopen(handle, os.O_RDONLY)) && handle.Close() == nil
		}},
		{"openat2", func() bool {
			fd, err := unix.Openat2(dir, name, &unix.OpenHow{Flags: unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH})
			return err == nil && os.NewFile(uintptr(fd), name).Close() == nil
		}},
	}
}

func BenchmarkOpen(b *testing.B) {
	dir := path.Dir(deep(8))
	r := openRoots(b, deep(1), deep(8), deep(32), "rel -> dir", "abs -> $TOP/dir", "esc -> ../out/dir")
	testenv.Must(b, fixture.Build(path.Dir(r.base), "out/"+deep(8)))
	for _, depth := range []int{1, 8, 32} {
		compare(b, fmt.Sprint("depth-", depth), r.openers(deep(depth))...)
	}
	for _, c := range r.openers(deep(8)) {
		b.Run("parallel/"+c.name, func(b *testing.B) {
			b.ReportAllocs()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if !c.do() {
						b.Error("wrong outcome")
						return
					}
				}
			})
		})
	}
	compare(b, "directory", r.openers(dir)[:3]...)
	compare(b, "relative-link", r.openers("rel/" + deep(7))[:3]...)
	absolute := r.openers("abs/" + deep(7))
	compare(b, "absolute-link", absolute[0], absolute[2]) // The guarded peers refuse it.

	failing := func(name string, open func(string) (*os.File, error), key string, missing bool) contender {
		return contender{name, func() bool {
			_, err := open(key)
			return err != nil && errors.Is(err, fs.ErrNotExist) == missing
		}}
	}
	escaping, absent := "esc/"+deep(7), dir+"/new/"+deep(32)
	compare(b, "refusal", failing("containment", r.ours.Open, escaping, false), failing("os.Root", r.std.Open, escaping, false))
	compare(b, "missing-tail", failing("containment", r.ours.Open, absent, true), failing("os.Root", r.std.Open, absent, true))

	defer sys.WithoutOpenat2()()
	for _, depth := range []int{1, 8, 32} {
		compare(b, fmt.Sprint("no-openat2-depth-", depth), r.openers(deep(depth))[:2]...)
	}
}

// files is what the two kinds of root have in common.
type files interface {
	Stat(name string) (fs.FileInfo, error)
	ReadFile(name string) ([]byte, error)
	Mkdir(name string, perm fs.FileMode) error
	Remove(name string) error
	Rename(oldname, newname string) error
}

// BenchmarkRoot runs the other methods at depth 8. Mkdir and Remove each include
// one bare system call that undoes them.
func BenchmarkRoot(b *testing.B) {
	file := deep(8)
	other := path.Dir(file) + "/other"
	r := openRoots(b, file)
	parent, err := r.std.Open(path.Dir(file))
	testenv.Must(b, err)
	defer func() { _ = parent.Close() }()
	at := int(parent.Fd())

	methods := []struct {
		name string
		do   func(files) bool
	}{
		{"Stat", func(d files) bool {
			fi, err := d.Stat(file)
			return err == nil && fi.Size() == int64(len(file))
		}},
		{"ReadFile", func(d files) bool {
			data, err := d.ReadFile(file)
			return err == nil && string(data) == file
		}},
		{"Mkdir", func(d files) bool {
			return d.Mkdir(other, 0o755) == nil && unix.Unlinkat(at, "other", unix.AT_REMOVEDIR) == nil
		}},
		{"Rename", func(d files) bool { return d.Rename(file, other) == nil && d.Rename(other, file) == nil }},
		{"Remove", func(d files) bool { return unix.Linkat(at, "file", at, "other", 0) == nil && d.Remove(other) == nil }},
	}
	run := func(suffix string) {
		for _, m := range methods {
			compare(b, m.name+suffix,
				contender{"containment", func() bool { return m.do(r.ours) }},
				contender{"os.Root", func() bool { return m.do(r.std) }})
		}
	}
	run("")
	defer sys.WithoutOpenat2()()
	run("-no-openat2")
}
