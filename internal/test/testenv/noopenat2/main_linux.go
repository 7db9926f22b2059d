// Noopenat2 runs a program under a seccomp filter that refuses openat2 with
// EPERM, as some container runtimes do. It is for "go test -exec".
package main

import (
	"log"
	"os"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/test/testenv"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: noopenat2 PROGRAM [ARGUMENT...]")
	}
	if err := testenv.RefuseCall(unix.SYS_OPENAT2, unix.EPERM); err != nil {
		log.Fatal(err)
	}
	log.Fatal(unix.Exec(os.Args[1], os.Args[1:], os.Environ()))
}
