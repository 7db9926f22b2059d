//go:build !wasm && !wine

// Under Wine, the thousand calls of the Example take a minute, and -short cannot leave it out.

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/containment/containment"
	"github.com/containment/containment/containmenttest"
)

// openOverHTTP starts the server with base as one tenant's directory, so that what lies
// beside base belongs to other tenants.
func openOverHTTP(base string) (containmenttest.Store, error) {
	tenants, tenant := filepath.Split(base)
	root, err := containment.OpenRoot(tenants)
	if err != nil {
		return containmenttest.Store{}, err
	}
	server := httptest.NewServer(store{root: root, maxBytes: 1 << 20})

	send := func(method, name string, body []byte) ([]byte, error) {
		// This escapes the name and does not clean it, as url.JoinPath would.
		target := url.URL{Path: "/" + tenant + "/" + name}
		req, err := http.NewRequest(method, server.URL+target.EscapedPath(), bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		resp, err := server.Client().Do(req)
		if err != nil {
			return nil, err
		}
		defer func() { _ = resp.Body.Close() }()
		reply, err := io.ReadAll(resp.Body)
		if resp.StatusCode >= http.StatusBadRequest {
			err = errors.New(resp.Status)
		}
		return reply, err
	}

	return containmenttest.Store{
		Read: func(name string) ([]byte, error) { return send("GET", name, nil) },
		List: func(name string) (names []string, err error) {
			reply, err := send("GET", name, nil)
			if err == nil {
				err = json.Unmarshal(reply, &names)
			}
			return names, err
		},
		Write: func(name string, data []byte) error {
			_, err := send("PUT", name, data)
			return err
		},
		Remove: func(name string) error {
			_, err := send("DELETE", name, nil)
			return err
		},
		Close: func() error {
			server.Close()
			return root.Close()
		},
	}, nil
}

// An adapter lets containmenttest try the server through real HTTP.
func Example_adapter() {
	report, err := containmenttest.VerifyStore(openOverHTTP)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.FalseAccepts, report.FalseRejects)
	// Output: [] []
}

func TestTenantsUnderRaces(t *testing.T) {
	if testing.Short() {
		t.Skip("takes too long for -short")
	}
	containmenttest.TestStore(t, openOverHTTP, containmenttest.Races())
}
