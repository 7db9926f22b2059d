package extract_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
)

// upload returns a tar archive of empty files.
func upload(names ...string) io.Reader {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, name := range names {
		must(w.WriteHeader(&tar.Header{Name: name, Mode: 0o644}))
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

func ExampleOptions() {
	root, remove := tempStore()
	defer remove()
	ctx, body := context.Background(), upload("blog-1.0/about.html")

	err := extract.Tar(ctx, root, "sites/blog", body, &extract.Options{
		MaxBytes:        100 << 20,
		StripComponents: 1,
		Inspect: func(staged fs.FS) error {
			_, err := fs.Stat(staged, "index.html")
			return err
		},
	})
	fmt.Println(errors.Is(err, fs.ErrNotExist))
	fmt.Println(fs.Glob(root.FS(), "*"))
	// Output:
	// true
	// [] <nil>
}
