package extract_test

import (
	"archive/tar"
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing/fstest"

	"golang.org/x/text/encoding/charmap"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
)

// upload returns a tar archive of empty files, and of links written as "name -> target".
func upload(names ...string) io.Reader {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, name := range names {
		h := &tar.Header{Name: name, Mode: 0o644}
		if link, target, ok := strings.Cut(name, " -> "); ok {
			h.Name, h.Linkname, h.Typeflag = link, target, tar.TypeSymlink
		}
		must(w.WriteHeader(h))
	}
	must(w.Close())
	return &buf
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func tempStore() (root *containment.Root, remove func()) {
	dir, err := os.MkdirTemp("", "store")
	must(err)
	root, err = containment.OpenRoot(dir)
	must(err)
	return root, func() { must(errors.Join(root.Close(), os.RemoveAll(dir))) }
}

func ExampleTar() {
	root, remove := tempStore()
	defer remove()
	ctx := context.Background()

	fmt.Println(extract.Tar(ctx, root, "sites/blog", upload("index.html"), nil))

	err := extract.Tar(ctx, root, "sites/shop", upload("index.html", "../blog/index.html"), nil)
	fmt.Println(containment.HTTPStatus(err), err)
	fmt.Println(fs.Glob(root.FS(), "sites/*"))
	// Output:
	// <nil>
	// 403 extract ../blog/index.html: path escapes the root: the name has a ".." component
	// [sites/blog] <nil>
}

// Tar reads gzip and bzip2 by itself. For any other compression, wrap the reader.
// zlib stands here for a decoder of xz or zstd, which is used in the same way. The
// limits apply to what the decoder puts out, but not to the memory that it takes.
func ExampleTar_otherCompression() {
	root, remove := tempStore()
	defer remove()
	var body bytes.Buffer
	w := zlib.NewWriter(&body)
	_, err := io.Copy(w, upload("index.html"))
	must(errors.Join(err, w.Close()))

	decoded, err := zlib.NewReader(&body)
	must(err)
	fmt.Println(extract.Tar(context.Background(), root, "site", decoded, nil))
	fmt.Println(fs.Glob(root.FS(), "site/*"))
	// Output:
	// <nil>
	// [site/index.html] <nil>
}

func ExampleOptions_skip() {
	root, remove := tempStore()
	defer remove()
	ctx, body := context.Background(), upload("bin/activate", "bin/python -> /usr/bin/python3")

	err := extract.Tar(ctx, root, "venv", body, &extract.Options{
		AllowLinks: true,
		PlainModes: true,
		Skip: func(name string, refusal error) bool {
			fmt.Printf("left out %q\n", name)
			return errors.Is(refusal, containment.ErrEscapes)
		},
	})
	fmt.Println(err)
	fmt.Println(fs.Glob(root.FS(), "venv/bin/*"))
	// Output:
	// left out "bin/python"
	// <nil>
	// [venv/bin/activate] <nil>
}

func ExampleOptions() {
	root, remove := tempStore()
	defer remove()
	ctx, body := context.Background(), upload("blog-1.0/about.html")

	err := extract.Tar(ctx, root, "sites/blog", body, &extract.Options{
		MaxBytes:        100 << 20,
		StripComponents: 1,
		Inspect: func(staged fs.FS) error {
			_, err := fs.Stat(staged, "index.html")
			if errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%w: the site has no index.html", fs.ErrInvalid) // HTTPStatus gives 400.
			}
			return err
		},
	})
	fmt.Println(containment.HTTPStatus(err), err)
	fmt.Println(fs.Glob(root.FS(), "*"))
	// Output:
	// 400 inspect sites/blog: invalid argument: the site has no index.html
	// [] <nil>
}

func ExampleOptions_exclude() {
	root, remove := tempStore()
	defer remove()
	body := upload("blog/index.html", "blog/.git/config", "blog/drafts/a.html", "blog/posts/drafts")

	err := extract.Tar(context.Background(), root, "site", body, &extract.Options{
		StripComponents: 1,
		Exclude:         func(name string) bool { return path.Base(name) == ".git" || name == "blog/drafts" },
	})
	fmt.Println(err)
	fmt.Println(fs.Glob(root.FS(), "site/*"))
	// Output:
	// <nil>
	// [site/index.html site/posts] <nil>
}

func ExampleOptions_decodeName() {
	root, remove := tempStore()
	defer remove()
	body := upload("caf\x82.txt", "naïve.txt") // The first is in the code page of DOS.

	err := extract.Tar(context.Background(), root, "out", body, &extract.Options{
		DecodeName: charmap.CodePage437.NewDecoder().String,
	})
	fmt.Println(err)
	fmt.Println(fs.Glob(root.FS(), "out/*"))
	// Output:
	// <nil>
	// [out/café.txt out/naïve.txt] <nil>
}

func ExampleFS() {
	root, remove := tempStore()
	defer remove()
	ctx := context.Background()
	template := fstest.MapFS{"index.html": {}, "css/site.css": {}}

	// PlainModes is for sources that call their entries read-only, as embed.FS does.
	must(extract.FS(ctx, root, "sites/blog", template, &extract.Options{PlainModes: true}))

	blog, err := root.OpenRoot("sites/blog")
	must(err)
	defer blog.Close()
	err = extract.FS(ctx, root, "sites/shop", blog.FS(), nil)
	fmt.Println(err)
	fmt.Println(fs.Glob(root.FS(), "sites/shop/*"))
	// Output:
	// <nil>
	// [sites/shop/css sites/shop/index.html] <nil>
}
