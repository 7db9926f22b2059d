package bench

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// thirtyPatterns is a deny list of every common form.
var thirtyPatterns = []string{
	".env", ".env.*", "*.env", "*.{pem,key}", "*.p12", "*.pfx", "*.jks", "*.keystore", "id_rsa*", "id_ed25519*",
	"*secret*", "*credentials*.json", ".netrc", ".npmrc", ".pypirc", "*.tfstate*", "*.tfvars", ".aws/", "**/.ssh/**", ".env[._-]*",
	"service-account*.json", "*.sqlite?", "**/.docker/config.json", "secrets/**", "/.token", "config/prod.yml", ".git/config", "sites/*/settings.php", "dir/**/*.gpg", "~/.gnupg/**",
}

// BenchmarkJailRead reads a file at depth 8. The idiom is told which root holds
// the file, and has no patterns to match.
func BenchmarkJailRead(b *testing.B) {
	for _, roots := range []int{1, 100} {
		base := store(b, deep(8), "rel -> dir")
		config := jail.Config{Root: base, Deny: thirtyPatterns}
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

// denyingJail returns a jail on base with two deny patterns and a read-only root.
func denyingJail(b *testing.B, base string) *jail.Jail {
	j, err := jail.New(jail.Config{Root: base, Literal: true, ReadOnly: []string{".git"}, Deny: []string{".env", "*.pem"}})
	testenv.Must(b, err)
	b.Cleanup(func() { _ = j.Close() })
	return j
}

// BenchmarkJailStat describes a file at depth 8, and fails to.
func BenchmarkJailStat(b *testing.B) {
	base := store(b, deep(8))
	j := denyingJail(b, base)
	for _, c := range []struct {
		name, typed string
		want        error
	}{{"found", deep(8), nil}, {"missing", deep(8) + "2", fs.ErrNotExist}} {
		path := base + "/" + c.typed
		stat := func(stat func(string) (fs.FileInfo, error), path string) bool {
			_, err := stat(path)
			return errors.Is(err, c.want)
		}
		compare(b, c.name,
			contender{"containment", func() bool { return stat(j.Stat, c.typed) }},
			// The idiom fails on a missing file, and so saves the Stat.
			contender{"idiom", func() bool { return idiom(base, path) == (c.want == nil) && (c.want != nil || stat(os.Stat, path)) }},
			contender{"os.Stat", func() bool { return stat(os.Stat, path) }})
	}
}

// BenchmarkJailWalkDir walks src/cmd/go of the Go distribution.
func BenchmarkJailWalkDir(b *testing.B) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	testenv.Must(b, err)
	base := filepath.Join(strings.TrimSpace(string(goroot)), "src", "cmd", "go")
	j := denyingJail(b, base)
	count := func(walk func(string, fs.WalkDirFunc) error, top string) (n int) {
		testenv.Must(b, walk(top, func(_ string, _ fs.DirEntry, err error) error {
			n++
			return err
		}))
		return n
	}
	want := count(filepath.WalkDir, base)
	compare(b, "cmd-go",
		contender{"containment", func() bool { return count(j.WalkDir, ".") == want }},
		contender{"filepath.WalkDir", func() bool { return count(filepath.WalkDir, base) == want }})
}

// BenchmarkJailWrite changes the tree at depth 8. The idiom checks the directory,
// since it cannot check a file that does not exist.
func BenchmarkJailWrite(b *testing.B) {
	base := store(b, deep(8))
	j := denyingJail(b, base)
	name, path := deep(8), base+"/"+deep(8)
	guard := func() bool { return idiom(base, filepath.Dir(path)) }
	open := func(open func(string, int, fs.FileMode) (*os.File, error), path string) bool {
		f, err := open(path, os.O_WRONLY|os.O_CREATE, 0o644)
		return err == nil && f.Close() == nil
	}
	compare(b, "OpenFile",
		contender{"containment", func() bool { return open(j.OpenFile, name) }},
		contender{"idiom", func() bool { return guard() && open(os.OpenFile, path) }})
	compare(b, "MkdirParents",
		contender{"containment", func() bool { return j.MkdirParents(name, 0o755) == nil }},
		contender{"idiom", func() bool { return guard() && os.MkdirAll(filepath.Dir(path), 0o755) == nil }})
	compare(b, "Rename",
		contender{"containment", func() bool { return j.Rename(name, name+"2") == nil && j.Rename(name+"2", name) == nil }},
		contender{"idiom", func() bool {
			rename := func(from, to string) bool {
				return idiom(base, filepath.Dir(from)) && idiom(base, filepath.Dir(to)) && os.Rename(from, to) == nil
			}
			return rename(path, path+"2") && rename(path+"2", path)
		}})

	root, err := containment.OpenRoot(base)
	testenv.Must(b, err)
	b.Cleanup(func() { _ = root.Close() })
	compare(b, "Put",
		contender{"containment", func() bool { return j.Put(name, strings.NewReader("new"), 0o644) == nil }},
		contender{"Root.Put", func() bool { return root.Put(name, strings.NewReader("new"), 0o644) == nil }})
}
