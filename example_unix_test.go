//go:build unix

package containment_test

import (
	"fmt"
	"io"
)

// Put would keep the mode of a key that everybody can read. A Pending has its own.
func ExampleRoot_CreatePending() {
	root, remove := openStore()
	defer remove()
	if err := root.WriteFile("alice/key", []byte("old"), 0o644); err != nil {
		panic(err)
	}

	key, err := root.CreatePending("alice", 0o600)
	if err != nil {
		panic(err)
	}
	defer func() { _ = key.Close() }()
	_, _ = io.WriteString(key, "new") // Commit reports a failure.
	if err := key.Commit("alice/key"); err != nil {
		panic(err)
	}

	fi, _ := root.Stat("alice/key")
	fmt.Println(fi.Mode())
	// Output: -rw-------
}
