// Deploy hosts static sites, which clients upload as archives.
//
//	go run ./examples/deploy [-port 8080] DIR
//
//	PUT /sites/{site}[?strip=N]   deploys the zip or tar in the body, in place of the old site
//	PUT /sites/{site}?from=OTHER  deploys a copy of another site
//	GET /sites/{site}             returns the site as a zip
//	GET /sites/{site}/{path...}   returns a file of the site
//
//	tar -cz public | curl -T - 'http://127.0.0.1:8080/sites/blog?strip=1'
//
// A redeploy needs a file system on which extract.Options.Replace works. The service has
// no authentication, and so listens on loopback only.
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
		fmt.Fprintln(os.Stderr, "usage: deploy [-port PORT] DIR")
		os.Exit(2)
	}
	log.Fatal(serve(flag.Arg(0), *port))
}

func serve(dir string, port uint) error {
	root, err := containment.OpenRoot(dir)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return err
	}
	log.Print("deploying at http://", listener.Addr(), "/sites/")
	return (&http.Server{Handler: service{root, 100 << 20}.handler(), ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
}
