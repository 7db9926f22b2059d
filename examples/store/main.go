// Store is a document store over HTTP, with a directory for each tenant.
//
//	go run ./examples/store [-port 8080] DIR
//
//	PUT    /{tenant}/{path...}   stores a document
//	GET    /{tenant}/{path...}   returns a document, or a directory as a JSON list
//	DELETE /{tenant}/{path...}   removes a document or a directory
//
// It has no authentication, and so listens on loopback only.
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
		fmt.Fprintln(os.Stderr, "usage: store [-port PORT] DIR")
		os.Exit(2)
	}
	root, err := containment.OpenRoot(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", *port))
	if err != nil {
		log.Fatal(err)
	}
	log.Print("serving on http://", listener.Addr())
	server := http.Server{Handler: store{root: root, maxBytes: 64 << 20}, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}
