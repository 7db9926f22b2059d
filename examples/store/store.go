package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/containment/containment"
)

// store is not behind a ServeMux, which would redirect /alice/../bob/f to bob.
type store struct {
	root     *containment.Root
	maxBytes int64 // of one request
}

// An action serves one method on a name in a tenant's directory.
type action func(w http.ResponseWriter, r *http.Request, tenant *containment.Root, name string) error

var actions = map[string]action{
	http.MethodGet:    get,
	http.MethodHead:   get,
	http.MethodPut:    put,
	http.MethodPost:   upload,
	http.MethodDelete: remove,
}

func (s store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A browser must not run what one tenant stored with access to the others.
	w.Header().Set("Content-Security-Policy", "sandbox")
	act, ok := actions[r.Method]
	if !ok {
		w.Header().Set("Allow", "GET, HEAD, PUT, POST, DELETE")
		http.Error(w, "method not allowed", http.StatusMethodNotAllowed)
		return
	}
	r.Body = clientBody{http.MaxBytesReader(w, r.Body, s.maxBytes)}

	err := s.serve(w, r, act)
	status := containment.HTTPStatus(err)
	if r.Method == http.MethodPut || r.Method == http.MethodPost {
		status = uploadStatus(err)
	}
	switch {
	case err == nil:
	case status == http.StatusRequestEntityTooLarge:
		http.Error(w, "the document is too large", status)
	case errors.Is(err, errBadForm):
		http.Error(w, errBadForm.Error(), http.StatusBadRequest)
	case errors.Is(err, errCutOff):
		http.Error(w, errCutOff.Error(), status)
	case status == http.StatusInternalServerError:
		log.Print(err)
		http.Error(w, "internal error", status)
	default:
		http.Error(w, err.Error(), status) // It holds the client's spelling, and no host path.
	}
}

func (s store) serve(w http.ResponseWriter, r *http.Request, act action) error {
	// URL.Path is decoded already, and cannot tell "%2f" from "/".
	first, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
	id, _ := url.PathUnescape(first) // EscapedPath has no bad escape, and "" is refused.
	if err := containment.CheckSegment(id, containment.Plain, containment.Portable); err != nil {
		return err
	}
	name, err := containment.FromURLPath(rest)
	if err != nil {
		return err
	}
	if r.Method == http.MethodPut || r.Method == http.MethodPost {
		if err := s.root.Mkdir(id, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	tenant, err := s.root.OpenChild(id)
	if err != nil {
		return err
	}
	defer func() { _ = tenant.Close() }()
	return act(w, r, tenant, name)
}

func put(w http.ResponseWriter, r *http.Request, tenant *containment.Root, name string) error {
	if err := tenant.MkdirParents(name, 0o750); err != nil {
		return err
	}
	if err := tenant.Put(name, r.Body, 0o640); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func get(w http.ResponseWriter, r *http.Request, tenant *containment.Root, name string) error {
	f, err := tenant.OpenRegular(name)
	if errors.Is(err, containment.ErrNotRegular) {
		return list(w, tenant, name)
	}
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	fi, err := f.Stat()
	if err != nil {
		return err
	}
	http.ServeContent(w, r, name, fi.ModTime(), f)
	return nil
}

// list marks each directory with a final slash, and leaves out unfinished uploads.
func list(w http.ResponseWriter, tenant *containment.Root, name string) error {
	entries, err := tenant.ReadDir(name)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return containment.IsTemporary(e.Name()) })
	names := make([]string, len(entries))
	for i, entry := range entries {
		if names[i] = entry.Name(); entry.IsDir() {
			names[i] += "/"
		}
	}
	return sendNames(w, http.StatusOK, names)
}

func sendNames(w http.ResponseWriter, status int, names []string) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	return json.NewEncoder(w).Encode(names)
}

func remove(w http.ResponseWriter, _ *http.Request, tenant *containment.Root, name string) error {
	if _, err := tenant.Lstat(name); err != nil {
		return err
	}
	if err := tenant.RemoveAll(name); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
