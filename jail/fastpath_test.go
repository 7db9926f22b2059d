package jail_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// answers returns all that the reading methods say about path.
func answers(j *jail.Jail, path string) []string {
	describe := func(fi fs.FileInfo, err error) string {
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(fi.Name(), fi.Mode(), fi.Size())
	}
	data, readErr := j.ReadFile(path)
	entries, listErr := j.ReadDir(path)
	return list(fmt.Sprint(string(data), readErr), fmt.Sprint(names(entries), listErr), describe(j.Stat(path)), describe(j.Lstat(path)),
		fmt.Sprint(opening("", os.O_RDONLY|os.O_SYNC).do(j, path)))
}

// FuzzFastPath gives each path to two jails on one tree, one of which has no fast path.
func FuzzFastPath(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 3))
	top := testenv.Tree(f, append(randomTree(r), "proj/x~1/f", "proj/a.pub", "proj/b.pub", "proj/"+composed)...)
	config := randomConfig
	config.Root, config.Literal = top+"/proj", true
	config.Deny, config.DenyExcept = list("secret", "*.pub", "cafe*", "d/d/f", "ro/*/f", "**/d/new"), list("a.pub")
	config.IgnoreFiles = list("../ignore")
	require.NoError(f, os.WriteFile(top+"/ignore", []byte("later/\n/d/d/*\n!/d/d/m\nsp*\n!sp*/\n"), 0o644))
	var jails [2]*jail.Jail
	for i := range jails {
		j, err := jail.New(config)
		require.NoError(f, err)
		f.Cleanup(func() { _ = j.Close() })
		jails[i] = j
	}
	jails[1].WithoutFastPath()

	for _, path := range list("", ".", "f/", "f/.", "d//f", "d/./f", "new/.", "new/", "new/x/y", "f/x", "new/secret", "SECRET", "secret.", "new/secret.", "x~1/f", "a.pub", "b.pub",
		composed, "~", "~/f", "new/\x00", "new/\xff", "$TOP/proj/", "$TOP/proj//f", "$TOP/lib/new", "d/later/x", "new/"+strings.Repeat("n", 300), strings.Repeat("new/", 1100)) {
		f.Add(path)
	}
	for range 200 {
		f.Add(randomPath(r))
	}
	f.Fuzz(func(t *testing.T, path string) {
		path = strings.Replace(path, "$TOP", top, 1)
		require.Equal(t, answers(jails[1], path), answers(jails[0], path))
	})
}

func FuzzClearlyAllows(f *testing.F) {
	for _, pattern := range list(".env", "*.PEM", "id_*.key", "a?c", `\*x`, `x\]`, `x\\`, "[a-c]x", "x[]*-a]", `x[\]]y`, "paßwd", "\u212aey", "*", "*EN*", "*a*e*", "密*", "É?", "*[Cc]a[c]he") {
		for _, name := range list("", ".ENV", ".env.", ".env::$DATA", "ENV~1", "a.pem", "pem", "ID_.KEY", "ABC", "*X", "X]", `x\`, "Bx", "x]y", "passwd", "key", "main.go", "密钥", "e\u0301a", "\u212aEY", "ſ.Cache") {
			f.Add(pattern, name)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		quick, full := jail.QuickAndFullAnswers(pattern, name)
		require.True(t, full || !quick)
	})
}
