package bench

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
)

// BenchmarkEveryday has the calls that a service makes beside opening files.
func BenchmarkEveryday(b *testing.B) {
	file, dir := deep(8), path.Dir(deep(8))
	entries := []string{"file", file, "tenant/" + file}
	for i := range 99 {
		entries = append(entries, fmt.Sprint(dir, "/", i))
	}
	r := openRoots(b, entries...)

	statted := func(fi fs.FileInfo, err error) bool { return err == nil && fi.Name() == "file" }
	compare(b, "Stat-depth-1",
		contender{"containment", func() bool { return statted(r.ours.Stat("file")) }},
		contender{"os.Root", func() bool { return statted(r.std.Stat("file")) }})
	compare(b, "OpenInRoot",
		contender{"containment", func() bool { return opened(containment.OpenInRoot(r.base, file)) }},
		contender{"os.Root", func() bool { return opened(os.OpenInRoot(r.base, file)) }})
	fullDir := r.base + "/" + dir
	compare(b, "MkdirAll-existing",
		contender{"containment", func() bool { return r.ours.MkdirAll(dir, 0o755) == nil }},
		contender{"unguarded", func() bool { return os.MkdirAll(fullDir, 0o755) == nil }})
	fullFile := r.base + "/" + file
	compare(b, "MkdirParents-existing",
		contender{"containment", func() bool { return r.ours.MkdirParents(file, 0o755) == nil }},
		contender{"Stat", func() bool { return statted(r.ours.Stat(file)) }},
		contender{"unguarded", func() bool { return os.MkdirAll(filepath.Dir(fullFile), 0o755) == nil }})
	listed := func(entries []fs.DirEntry, err error) bool { return err == nil && len(entries) == 100 }
	compare(b, "ReadDir",
		contender{"containment", func() bool { return listed(r.ours.ReadDir(dir)) }},
		contender{"os.Root", func() bool { return listed(fs.ReadDir(r.std.FS(), dir)) }},
		contender{"unguarded", func() bool { return listed(os.ReadDir(fullDir)) }})
	compare(b, "OpenChild-ReadFile",
		contender{"containment", func() bool {
			child, err := r.ours.OpenChild("tenant")
			testenv.Must(b, err)
			data, err := child.ReadFile(file)
			return err == nil && len(data) > 0 && child.Close() == nil
		}},
		contender{"os.Root", func() bool {
			child, err := r.std.OpenRoot("tenant")
			testenv.Must(b, err)
			data, err := child.ReadFile(file)
			return err == nil && len(data) > 0 && child.Close() == nil
		}})
}

// walkers returns Root.WalkDir and filepath.WalkDir on dir, each of which calls
// visit with the number of entries so far.
func walkers(b *testing.B, dir string, visit func(n int)) []contender {
	root, err := containment.OpenRoot(dir)
	testenv.Must(b, err)
	b.Cleanup(func() { testenv.Must(b, root.Close()) })
	with := func(walk func(string, fs.WalkDirFunc) error, start string) func() bool {
		return func() bool {
			n := 0
			return walk(start, func(_ string, _ fs.DirEntry, err error) error {
				n++
				visit(n)
				return err
			}) == nil && n > 1000
		}
	}
	return []contender{{"containment", with(root.WalkDir, ".")}, {"filepath.WalkDir", with(filepath.WalkDir, dir)}}
}

func BenchmarkWalkDir(b *testing.B) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	testenv.Must(b, err)
	compare(b, "cmd-go", walkers(b, filepath.Join(strings.TrimSpace(string(goroot)), "src/cmd/go"), func(int) {})...)
}

// BenchmarkWalkDirMemory reports the heap that is in use halfway through a
// directory of a million entries, or of 10,000 with -short.
func BenchmarkWalkDirMemory(b *testing.B) {
	size, dir := 1_000_000, testenv.Dir(b)
	if testing.Short() {
		size = 10_000
	}
	for i := range size {
		testenv.Must(b, unix.Mknod(fmt.Sprintf("%s/entry-%07d", dir, i), unix.S_IFREG|0o644, 0))
	}
	var heap runtime.MemStats
	for _, c := range walkers(b, dir, func(n int) {
		if n == size/2 {
			runtime.GC()
			runtime.ReadMemStats(&heap)
		}
	}) {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if !c.do() {
					b.Fatal("wrong outcome")
				}
			}
			b.ReportMetric(float64(heap.HeapAlloc), "live-B")
		})
	}
}
