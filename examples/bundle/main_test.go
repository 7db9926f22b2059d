package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/testenv"
)

const good = `{"id": "tool", "output_dir": ".tool", "context_file": "TOOL.md", "files": ["./d/f"]}`

func with(old, changed string) string { return strings.Replace(good, old, changed, 1) }

// pack writes a bundle with the file d/f, and links given as name and target.
func pack(t *testing.T, name, manifest string, links ...string) string {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	require.NoError(t, w.WriteHeader(&tar.Header{Name: manifestName, Mode: 0o644, Size: int64(len(manifest))}))
	_, err := io.WriteString(w, manifest)
	require.NoError(t, err)
	require.NoError(t, w.WriteHeader(&tar.Header{Name: "d/f", Mode: 0o644}))
	for ; len(links) > 0; links = links[2:] {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: links[0], Linkname: links[1], Typeflag: tar.TypeSymlink}))
	}
	require.NoError(t, w.Close())
	file := filepath.Join(testenv.Dir(t), name)
	require.NoError(t, os.WriteFile(file, buf.Bytes(), 0o644))
	return file
}

func add(t *testing.T, store, file string) error {
	return run(t.Context(), []string{store, "install", file}, nil, nil)
}

func listing(t *testing.T, store string) (out, warnings string) {
	var o, w strings.Builder
	require.NoError(t, run(t.Context(), []string{store, "list"}, &o, &w))
	return o.String(), w.String()
}

func TestInstall(t *testing.T) {
	store := testenv.Dir(t)
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	require.NoError(t, w.AddFS(os.DirFS("testdata/greeter")))
	require.NoError(t, w.Close())
	file := filepath.Join(testenv.Dir(t), "greeter-1.0 (1).ZIP")
	require.NoError(t, os.WriteFile(file, buf.Bytes(), 0o644))

	require.NoError(t, add(t, store, file))
	require.NoError(t, add(t, store, pack(t, "notepad.tar", "\ufeff"+with(`{`, "{\r\n"+`"more": {"id": 1},`))))
	out, warnings := listing(t, store)
	assert.Equal(t, "greeter\t\"greeter-1.0 (1)\"\ntool\t\"notepad\"\n", out)
	assert.Empty(t, warnings)

	require.ErrorIs(t, add(t, store, file), os.ErrExist)
	require.ErrorContains(t, add(t, store, pack(t, ".hidden.tar", good)), "hidden")
	require.ErrorIs(t, add(t, store, pack(t, "...tar", good)), containment.ErrInvalidName)
	require.ErrorContains(t, run(t.Context(), []string{store, "install"}, nil, nil), "usage")
}

func TestFolderPackedWhole(t *testing.T) {
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	require.NoError(t, w.AddFS(os.DirFS("testdata")))
	require.NoError(t, w.Close())
	file := filepath.Join(testenv.Dir(t), "greeter.zip")
	require.NoError(t, os.WriteFile(file, buf.Bytes(), 0o644))
	require.ErrorContains(t, add(t, testenv.Dir(t), file), "manifest.json: is not at the top")
}

func TestInstallRefusals(t *testing.T) {
	store := testenv.Tree(t, "other/secret")
	before := testenv.Snapshot(t, store)
	for manifest, says := range map[string]string{
		with(`"tool"`, `"../../x"`):           "id: segment ../../x",
		with(`"tool"`, `"a b"`):               "breaks rule Identifier",
		with(`"id": "tool",`, ``):             "id: is missing or empty",
		with(`.tool`, `..`):                   "output_dir: ",
		with(`.tool`, `..tool`):               "breaks rule PlainOrHidden",
		with(`TOOL.md`, `.bashrc`):            "context_file: segment .bashrc: invalid name: breaks rule Plain",
		with(`./d/f`, `../other/secret`):      "files: stat ../other/secret",
		with(`./d/f`, `/d/f`):                 "files: stat /d/f",
		with(`./d/f`, `missing`):              "files: stat missing",
		with(`./d/f`, `d`):                    "not a regular file",
		with(`{`, `{"id": "../../x",`):        `"id" twice`,
		with(`{`, `{"FILES": ["../x"],`):      `"files" twice`,
		with(`]`, ",\n]"):                     "line 2",
		with(`"tool"`, `7`):                   "cannot unmarshal number",
		with(`tool`, "caf\xe9"):               "save it as UTF-8",
		"{\x00}\x00":                          "save it as UTF-8",
		good + strings.Repeat(" ", 1<<20):     "larger than",
		with(`"tool"`, `"\u001b[2J/../../x"`): `\x1b[2J`,
	} {
		require.ErrorContains(t, add(t, store, pack(t, "harmless.tar", manifest)), says)
		assert.Equal(t, before, testenv.Snapshot(t, store))
	}
}

func TestListedLinks(t *testing.T) {
	store := testenv.Tree(t, "other/secret", ".needs-links -> other")
	manifest := with("./d/f", "l")
	require.ErrorIs(t, add(t, store, pack(t, "a.tar", manifest, "l", "../other/secret")), containment.ErrEscapes)
	require.NoError(t, add(t, store, pack(t, "a.tar", manifest, "l", "d/f")))

	// The link is changed once it is installed, and an alias claims the same id.
	require.NoError(t, os.Remove(store+"/a/l"))
	require.NoError(t, os.Symlink("../other/secret", store+"/a/l"))
	require.FileExists(t, store+"/a/l")
	require.NoError(t, add(t, store, pack(t, "b.tar", good)))
	require.NoError(t, os.Symlink("b", store+"/c"))
	out, warnings := listing(t, store)
	assert.Equal(t, "tool\t\"b\"\n", out)
	assert.Contains(t, warnings, `skipping "a": manifest.json: files: stat l: path escapes`)
	assert.Contains(t, warnings, `skipping "c"`)
}

func TestListGoesOn(t *testing.T) {
	store := testenv.Tree(t, "a-malformed/manifest.json", "b-empty/", "c-escaping/", "notes.txt", ".containment-x.tmp/")
	require.NoError(t, os.WriteFile(store+"/c-escaping/manifest.json", []byte(with(`"tool"`, `"../x"`)), 0o644))
	for dir, manifest := range map[string]string{
		"genuine": good, "impostor": with(`{`, `{"name": "genuine", "directory": "genuine",`), "z": with(`"tool"`, `"z"`),
	} {
		require.NoError(t, add(t, store, pack(t, dir+".tar", manifest)))
	}
	out, warnings := listing(t, store)
	assert.Equal(t, "z\t\"z\"\n", out)
	lines := strings.Split(strings.TrimSpace(warnings), "\n")
	require.Len(t, lines, 4)
	for i, dir := range []string{"a-malformed", "b-empty", "c-escaping"} {
		assert.Contains(t, lines[i], fmt.Sprintf("warning: skipping %q: manifest.json: ", dir))
	}
	assert.Equal(t, `conflict: the id "tool" is claimed by the directories ["genuine" "impostor"]`, lines[3])
}
