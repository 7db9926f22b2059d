package bench

import (
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// Each benchmark here compares a request that a client could make costly with an
// ordinary one of the same size, at one size and at ten times that.

func openRoot(b *testing.B, base string) *containment.Root {
	root, err := containment.OpenRoot(base)
	testenv.Must(b, err)
	b.Cleanup(func() { _ = root.Close() })
	return root
}

// BenchmarkGrowthMkdirAll makes a chain of directories whose names look like short
// names. Making them takes most of the time, so after the first call they exist.
func BenchmarkGrowthMkdirAll(b *testing.B) {
	for _, depth := range []int{200, 2000} {
		j := denyingJail(b, store(b))
		mkdir := func(name string) func() bool {
			path := strings.Repeat(name, depth)
			testenv.Must(b, j.MkdirAll(path, 0o755))
			return func() bool { return j.MkdirAll(path, 0o755) == nil }
		}
		compare(b, fmt.Sprint("depth-", depth), contender{"containment", mkdir("a~1/")}, contender{"plain-name", mkdir("a-1/")})
	}
}

// BenchmarkGrowthDoubtfulName uses a name that DenyExcept lets through, and one that
// differs from a read-only file by its letter case, in a directory of many files.
func BenchmarkGrowthDoubtfulName(b *testing.B) {
	for _, files := range []int{3000, 30000} {
		base := store(b, ".env.example", "Makefile", "makefile", "plain")
		for i := range files {
			testenv.Must(b, os.WriteFile(fmt.Sprint(base, "/file", i), nil, 0o644))
		}
		j, err := jail.New(jail.Config{Root: base, Literal: true, Deny: []string{".env*"}, DenyExcept: []string{".env.example"}, ReadOnly: []string{"Makefile"}})
		testenv.Must(b, err)
		b.Cleanup(func() { _ = j.Close() })
		open := func(name string, flag int) func() bool {
			return func() bool {
				f, err := j.OpenFile(name, flag, 0)
				return err == nil && f.Close() == nil
			}
		}
		for _, c := range []struct {
			what, name string
			flag       int
		}{{"read-excepted", ".env.example", os.O_RDONLY}, {"write-excepted", ".env.example", os.O_WRONLY}, {"write-other-case", "makefile", os.O_WRONLY}} {
			compare(b, fmt.Sprint(c.what, "-", files), contender{"containment", open(c.name, c.flag)}, contender{"plain-name", open("plain", c.flag)})
		}
	}
}

// BenchmarkGrowthWalkDir walks a chain of directories, with and without Info.
func BenchmarkGrowthWalkDir(b *testing.B) {
	for _, depth := range []int{300, 3000} {
		base := store(b)
		root := openRoot(b, base)
		testenv.Must(b, root.MkdirAll(strings.Repeat("d/", depth), 0o755))
		for name, walkDir := range map[string]func(string, fs.WalkDirFunc) error{"root": root.WalkDir, "jail": denyingJail(b, base).WalkDir} {
			walk := func(info bool) func() bool {
				return func() bool {
					return walkDir(".", func(_ string, entry fs.DirEntry, err error) error {
						if err == nil && info {
							_, err = entry.Info()
						}
						return err
					}) == nil
				}
			}
			compare(b, fmt.Sprint(name, "-depth-", depth), contender{"containment", walk(true)}, contender{"without-Info", walk(false)})
		}
	}
}

// BenchmarkDeepWalkMemory reports the heap and the stack that are in use at the end of
// a chain of directories.
func BenchmarkDeepWalkMemory(b *testing.B) {
	for _, depth := range []int{1600, 16000} {
		root := openRoot(b, store(b))
		testenv.Must(b, root.MkdirAll(strings.Repeat("d/", depth), 0o755))
		b.Cleanup(func() { testenv.Must(b, root.RemoveAll("d")) }) // os.RemoveAll would hold every level open.
		b.Run(fmt.Sprint("depth-", depth), func(b *testing.B) {
			var memory runtime.MemStats
			for b.Loop() {
				testenv.Must(b, root.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
					if len(path) == 2*depth-1 {
						runtime.GC()
						runtime.ReadMemStats(&memory)
					}
					return err
				}))
			}
			b.ReportMetric(float64(memory.HeapAlloc), "live-B")
			b.ReportMetric(float64(memory.StackInuse), "stack-B")
		})
	}
}
