//go:build linux

package extract_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
)

// Replace needs a file system that can exchange two directories. For one that cannot,
// see the example of a link.
func ExampleOptions_replace() {
	root, remove := tempStore()
	defer remove()
	ctx := context.Background()
	must(extract.Tar(ctx, root, "sites/blog", upload("index.html", "old.html"), nil))

	body := upload("index.html", "new.html")
	err := extract.Tar(ctx, root, "sites/blog", body, &extract.Options{Replace: true})
	fmt.Println(err)
	fmt.Println(fs.Glob(root.FS(), "sites/blog/*"))
	// Output:
	// <nil>
	// [sites/blog/index.html sites/blog/new.html] <nil>
}

// Where Replace is errors.ErrUnsupported, give each release a directory of its own, and
// rename a link into place. Remove the old release once nothing reads it.
func ExampleOptions_replaceByLink() {
	root, remove := tempStore()
	defer remove()
	ctx := context.Background()

	for _, release := range []string{"v1", "v2"} {
		body := upload(release + ".html")
		must(containment.CheckSegment(release, containment.Plain))
		must(extract.Tar(ctx, root, "releases/"+release, body, nil))
		must(root.Symlink("releases/"+release, "next-"+release))
		must(root.Rename("next-"+release, "current"))
		top, err := root.Open(".")
		must(err)
		must(errors.Join(top.Sync(), top.Close())) // The link must be on the disk before the old release goes.
	}
	must(root.RemoveAll("releases/v1"))
	fmt.Println(fs.Glob(root.FS(), "current/*"))
	// Output:
	// [current/v2.html] <nil>
}
