package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/testenv"
	"github.com/containment/containment/jail"
)

// BenchmarkJailRead reads a file at depth 8. The idiom is told which root holds
// the file, and has no patterns to match.
func BenchmarkJailRead(b *testing.B) {
	for _, roots := range []int{1, 100} {
		base := store(b, deep(8), "rel -> dir")
		config := jail.Config{Root: base, Deny: []string{".env", "*.pem"}}
		last := base
		for i := 1; i < roots; i++ {
			last = filepath.Join(filepath.Dir(base), fmt.Sprint("root", i))
			testenv.Must(b, fixture.Build(last, deep(8)))
			config.ReadOnly = append(config.ReadOnly, last)
		}
		j, err := jail.New(config)
		testenv.Must(b, err)
		b.Cleanup(func() { _ = j.Close() })

		read := func(read func(string) ([]byte, error), path string) bool {
			data, err := read(path)
			return err == nil && string(data) == deep(8)
		}
		for _, c := range []struct{ name, root, typed, path string }{
			{"relative", base, deep(8), base + "/" + deep(8)},
			{"absolute", last, last + "/" + deep(8), last + "/" + deep(8)},
			{"link", base, "rel/" + deep(7), base + "/rel/" + deep(7)},
		} {
			compare(b, fmt.Sprintf("%s-roots-%d", c.name, roots),
				contender{"containment", func() bool { return read(j.ReadFile, c.typed) }},
				contender{"idiom", func() bool { return idiom(c.root, c.path) && read(os.ReadFile, c.path) }},
				contender{"os.ReadFile", func() bool { return read(os.ReadFile, c.path) }})
		}
	}
}
