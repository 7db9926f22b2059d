package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/sys"
	"github.com/containment/containment/internal/test/testenv"
)

func BenchmarkContained(b *testing.B) {
	dir := filepath.Dir(deep(8))
	base := store(b, deep(8), "rel -> dir", "abs -> $TOP/dir", "esc -> ../out/dir",
		dir+"/esc -> "+strings.Repeat("../", 8)+"out/file")
	top := filepath.Dir(base)
	testenv.Must(b, fixture.Build(top, "out/"+deep(8), "out/file", "alias -> store"))
	file := base + "/" + deep(8)

	pair := func(base, path string, want bool) []contender {
		return []contender{
			{"containment", func() bool { return containment.Contained(base, path) == want }},
			{"idiom", func() bool { return idiom(base, path) == want }},
		}
	}
	// The idiom refuses what does not exist, after the same work.
	missing := func(path string) []contender {
		return []contender{pair(base, path, true)[0], pair(base, path, false)[1]}
	}

	compare(b, "existing", append(pair(base, file, true),
		contender{"SecureJoin", func() bool {
			path, err := securejoin.SecureJoin(base, file[len(base)+1:])
			return err == nil && path == file
		}},
		contender{"openat2", func() bool {
			fd, err := unix.Openat2(unix.AT_FDCWD, file, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
			return err == nil && unix.Close(fd) == nil
		}})...)
	compare(b, "missing-leaf", missing(base+"/"+dir+"/new")...)
	compare(b, "missing-tail", missing(base+"/"+dir+strings.Repeat("/new", 32))...)
	compare(b, "relative-link", pair(base, base+"/rel/"+deep(7), true)...)
	compare(b, "linked-base", pair(top+"/alias", top+"/alias/"+deep(8), true)...)
	compare(b, "absolute-link", pair(base, base+"/abs/"+deep(7), true)...)
	compare(b, "escape-first", pair(base, base+"/esc/"+deep(7), false)...)
	compare(b, "escape-last", pair(base, base+"/"+dir+"/esc", false)...)
	defer sys.WithoutOpenat2()()
	compare(b, "no-openat2", pair(base, file, true)...)
}

func BenchmarkJoin(b *testing.B) {
	base := store(b, deep(8), "rel -> dir")
	top := filepath.Dir(base)
	testenv.Must(b, fixture.Build(top, "alias -> store"))
	b.Chdir(top)
	for _, c := range []struct{ title, base, name string }{
		{"existing", base, deep(8)},
		{"relative-base", "./store", deep(8)},
		{"linked-base", top + "/alias", deep(8)},
		{"relative-link", base, "rel/" + deep(7)},
	} {
		with := func(join func(base, name string) (string, error)) func() bool {
			return func() bool {
				path, err := join(c.base, c.name)
				return err == nil && strings.HasSuffix(path, "/dir/file")
			}
		}
		compare(b, c.title, contender{"containment", with(containment.Join)}, contender{"SecureJoin", with(securejoin.SecureJoin)})
	}
}

// BenchmarkScale shows that cost is linear in the input.
func BenchmarkScale(b *testing.B) {
	for _, depth := range []int{12, 120, 960} {
		base := store(b, deep(depth-4))
		path := base + "/" + deep(depth-4)
		contained := contender{"containment", func() bool { return containment.Contained(base, path) }}
		compare(b, fmt.Sprint("depth-", depth), contained)
		restore := sys.WithoutOpenat2()
		compare(b, fmt.Sprint("no-openat2-depth-", depth), contained)
		restore()
	}
}

func BenchmarkSafeSegment(b *testing.B) {
	for _, n := range []int{16, 160} {
		name := strings.Repeat("n", n)
		compare(b, fmt.Sprint("bytes-", n),
			contender{"containment", func() bool { return containment.SafeSegment(name) }},
			contender{"filepath.IsLocal", func() bool { return filepath.IsLocal(name) }})
	}
}

// BenchmarkCostlyName uses links whose targets have as many components as fit.
func BenchmarkCostlyName(b *testing.B) {
	base := store(b, "a/", "l -> "+strings.Repeat("a/../", 818)+".")
	name := strings.Repeat("l/", 41)
	root, err := containment.OpenRoot(base)
	testenv.Must(b, err)
	defer root.Close()
	kernel := contender{"unguarded", func() bool { _, err := os.Stat(base + "/" + name); return err != nil }}
	compare(b, "Contained", contender{"containment", func() bool { return !containment.Contained(base, base+"/"+name) }}, kernel)
	compare(b, "Stat", contender{"containment", func() bool { _, err := root.Stat(name); return err != nil }}, kernel)
}
