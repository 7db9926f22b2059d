package containment_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/containment/containment"
)

// A content-addressed store learns the name of a blob only when it has all of it.
func ExamplePending() {
	root, remove := openStore()
	defer remove()

	storeBlob := func(src io.Reader) (name string, err error) {
		blob, err := root.CreatePending("", 0o644)
		if err != nil {
			return "", err
		}
		defer func() { _ = blob.Close() }() // This removes the file, unless it was committed.
		hash := sha256.New()
		if _, err := io.Copy(io.MultiWriter(blob, hash), src); err != nil {
			return "", err
		}
		sum := fmt.Sprintf("%x", hash.Sum(nil))
		name = sum[:2] + "/" + sum[2:]
		if err := root.MkdirParents(name, 0o755); err != nil {
			return "", err
		}
		return name, blob.Commit(name) // An earlier blob of that name has the same content.
	}
	fmt.Println(storeBlob(strings.NewReader("hello")))
	// Output: 2c/f24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824 <nil>
}

func ExampleIsTemporary() {
	root, remove := openStore()
	defer remove()
	upload, err := root.CreatePending("alice", 0o644)
	if err != nil {
		panic(err)
	}
	defer func() { _ = upload.Close() }()

	entries, _ := fs.ReadDir(root.FS(), "alice")
	for _, entry := range entries {
		if !containment.IsTemporary(entry.Name()) {
			fmt.Println(entry.Name(), "is the one finished entry of", len(entries))
		}
	}
	// Output: notes.txt is the one finished entry of 2
}
