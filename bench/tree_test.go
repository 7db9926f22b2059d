package bench

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/test/testenv"
)

// store makes a base that is 4 components deep when the temporary directory is
// /tmp, with entries as fixture.Build takes them. $TOP is the base.
func store(b *testing.B, entries ...string) string {
	base := filepath.Join(testenv.Dir(b), "store")
	testenv.Must(b, os.Mkdir(base, 0o755))
	testenv.Must(b, fixture.Build(base, entries...))
	return base
}

// deep returns a name of depth components, the last of which is "file".
func deep(depth int) string { return strings.Repeat("dir/", depth-1) + "file" }

// contender is one way to do a job. It reports whether the outcome was right.
type contender struct {
	name string
	do   func() bool
}

// compare runs the contenders one after another on one case.
func compare(b *testing.B, name string, contenders ...contender) {
	for _, c := range contenders {
		b.Run(name+"/"+c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if !c.do() {
					b.Fatal("wrong outcome")
				}
			}
		})
	}
}

// idiom is the usual guard: EvalSymlinks on both, and a prefix test.
func idiom(base, path string) bool {
	base, err := filepath.EvalSymlinks(base)
	if err != nil {
		return false
	}
	path, err = filepath.EvalSymlinks(path)
	return err == nil && strings.HasPrefix(path+string(filepath.Separator), base+string(filepath.Separator))
}
