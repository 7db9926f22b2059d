package bench

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// ignoreFile returns n different lines, in the forms that large .gitignore files have.
func ignoreFile(n int) string {
	forms := []string{
		"[Bb]in%s/", "*.log%s", "[Dd]ebug%s*/", "*.[Cc]ache%s", "**/[Pp]ackages%s/*", "!**/[Pp]ackages%s/build/", "/out%s", "*.py[cod]%s", "[Tt]est[Rr]esult%s*/",
		"docs/_build%s/", ".env%s.*", "!.env%s.example", "*_i%s.c", "node_modules%s/", "*.sw?%s", "dir/**/gen%s/", "*~%s", "[Oo]bj%s/", "*.user%s", "缓存%s/",
	}
	var b strings.Builder
	for i := range n {
		suffix := ""
		for k := i / len(forms); k > 0; k /= 26 {
			suffix += string(rune('a' + k%26))
		}
		fmt.Fprintf(&b, forms[i%len(forms)]+"\n", suffix)
	}
	return b.String()
}

// BenchmarkJailIgnoreFile uses files at depth 8 under an ignore file. The idiom has no
// lines to match. In "chinese" and "russian", all eight names are in that language.
func BenchmarkJailIgnoreFile(b *testing.B) {
	ascii, chinese, russian := "dir/internal/service/billing/export/format/report/summary.txt",
		"项目/内部资料/服务/账单/导出/格式说明/年度报告/摘要.txt", "проект/Внутренний/служба/счета/выгрузка/формат/отчёт/Итоги.txt"
	for _, lines := range []int{300, 3000} {
		base := store(b, ascii, chinese, russian, "rel -> dir")
		testenv.Must(b, os.WriteFile(base+"/.gitignore", []byte(ignoreFile(lines)), 0o644))
		config := jail.Config{Root: base, Literal: true, IgnoreFiles: []string{".gitignore"}}
		j, err := jail.New(config)
		testenv.Must(b, err)
		b.Cleanup(func() { _ = j.Close() })

		read := func(read func(string) ([]byte, error), path, want string) bool {
			data, err := read(path)
			return err == nil && string(data) == want
		}
		for _, c := range []struct{ name, typed, file string }{
			{"ascii", ascii, ascii}, {"chinese", chinese, chinese}, {"russian", russian, russian}, {"link", "rel" + ascii[len("dir"):], ascii},
		} {
			path := base + "/" + c.typed
			compare(b, fmt.Sprintf("read-%s-lines-%d", c.name, lines),
				contender{"containment", func() bool { return read(j.ReadFile, c.typed, c.file) }},
				contender{"idiom", func() bool { return idiom(base, path) && read(os.ReadFile, path, c.file) }})
		}
		compare(b, fmt.Sprint("lines-", lines),
			contender{"New", func() bool {
				j, err := jail.New(config)
				return err == nil && j.Close() == nil
			}},
			contender{"OpenFile", func() bool {
				f, err := j.OpenFile(ascii, os.O_WRONLY, 0)
				return err == nil && f.Close() == nil
			}},
			contender{"ReadDir", func() bool {
				entries, err := j.ReadDir(filepath.Dir(ascii))
				return err == nil && len(entries) == 1
			}},
			contender{"Rename", func() bool {
				return j.Rename("dir/internal", "dir/other") == nil && j.Rename("dir/other", "dir/internal") == nil
			}},
			contender{"WalkDir", func() bool {
				return j.WalkDir(".", func(_ string, _ fs.DirEntry, err error) error { return err }) == nil
			}})
	}
}
