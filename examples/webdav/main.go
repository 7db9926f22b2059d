// Webdav is a WebDAV server with a directory for each user.
//
//	go -C examples/webdav run . [-port 8080] DIR
//	curl -u alice: -T report.txt http://127.0.0.1:8080/
//
// The user is the name given in HTTP Basic authentication, and sees DIR/name as "/".
// That directory is made on first use. The password is not checked, so the server
// listens on loopback only.
//
// The server checks no path itself. Root.OpenChild keeps a user's name from leading
// to another's files, and under Chroot a Root takes WebDAV's absolute names.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/containment/containment"
)

func main() {
	port := flag.Uint("port", 8080, "the port on 127.0.0.1, or 0 for any")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: webdav [-port PORT] DIR")
		os.Exit(2)
	}
	log.Fatal(run(flag.Arg(0), *port))
}

func run(dir string, port uint) error {
	users, err := containment.OpenRoot(dir, containment.Chroot())
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	log.Printf("serving WebDAV on http://%s", listener.Addr())
	return (&http.Server{Handler: newServer(users), ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
}
