// Store is a document store over HTTP, with a directory for each tenant.
//
//	go run ./examples/store [-port 8080] DIR
//
//	PUT    /{tenant}/{path...}   stores a document
//	POST   /{tenant}/{path...}   stores the files of a multipart form in a directory
//	GET    /{tenant}/{path...}   returns a document, or a directory as a JSON list
//	DELETE /{tenant}/{path...}   removes a document or a directory
//
// An upload replaces nothing. Each file's name is made safe, and numbered if it is
// taken. The reply is a JSON list of the names under which the files were stored.
//
//	curl -F file=@report.txt http://127.0.0.1:8080/alice/inbox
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
